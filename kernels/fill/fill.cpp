#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/fill/fill.hpp>

namespace cuactor::detail {
namespace {

void fill_on_host(const Arguments& arguments) {
  const TensorView& destination = arguments.tensors[0];
  visit_width(destination.dtype, [&]<class T>() {
    auto* to = static_cast<T*>(destination.data);
    const T value = fill_value<T>(arguments);
    OffsetCalculator<1>({&destination}).for_each([=](const OffsetCalculator<1>::Offsets& at) {
      to[at[0]] = value;
    });
  });
}

}  // namespace

const Kernel fill_kernel{.mock = {.launch = launch_on_host<fill_on_host>},
                         .cuda = {.launch = CUACTOR_IF_CUDA(fill_on_cuda)},
                         .name = "fill"};

}  // namespace cuactor::detail
