#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/dropout/dropout.hpp>
#include <cuactor/kernels/dropout/masking.hpp>

namespace cuactor::detail {
namespace {

void dropout_on_host(const Arguments& arguments) {
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const auto masking = Masking<T>::of(arguments);
    masking.offset_calc.for_each([&](const auto& at) { masking.template apply<1>(at); });
  });
}

}  // namespace

const Kernel dropout_kernel{.mock = {.launch = launch_on_host<dropout_on_host>},
                            .cuda = {.launch = CUACTOR_IF_CUDA(dropout_on_cuda)},
                            .name = "dropout"};

}  // namespace cuactor::detail
