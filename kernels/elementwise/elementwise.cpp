#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>

namespace cuactor::detail {
namespace {

void arithmetic_on_host(const Arguments& arguments) {
  const ApplyArithmetic formula{arguments.parameters<ArithmeticParameters>().arithmetic};
  visit_floating(arguments.tensors[0].dtype,
                 [&]<class T>() { map_on_host<T>(arguments.tensors, formula); });
}

}  // namespace

const Kernel arithmetic_kernel{.mock = {.launch = launch_on_host<arithmetic_on_host>},
                               .cuda = {.launch = CUACTOR_IF_CUDA(arithmetic_on_cuda)},
                               .name = "arithmetic"};

}  // namespace cuactor::detail
