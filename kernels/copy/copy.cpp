#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/copy/conversions.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/host.hpp>

namespace cuactor::detail {
namespace {

void run_on_host(const Arguments& arguments) {
  copy_on_host(arguments.tensors[0], arguments.tensors[1]);
}

Result<void> launch(DeviceStream& stream, const Arguments& arguments) {
  return enqueue_copy(stream, arguments.tensors[0], arguments.tensors[1]);
}

}  // namespace

void copy_on_host(const TensorView& source, const TensorView& destination) {
  const OffsetCalculator<2> offset_calc({&destination, &source});
  visit_conversion(source, destination, [&](const auto copy) {
    copy.with_load([&](const auto load) {
      offset_calc.for_each(
          [=](const OffsetCalculator<2>::Offsets& at) { copy.store(at[0], load(at[1])); });
    });
  });
}

Result<void> enqueue_copy(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination) {
  if (destination.count() == 0) {
    return {};
  }
  if (source.dtype == destination.dtype && OffsetCalculator<2>({&destination, &source}).is_flat()) {
    return source.data == destination.data
               ? Result<void>{}
               : stream.copy(destination.data, source.data, destination.bytes());
  }
#if CUACTOR_WITH_CUDA
  if (stream.backend() == Backend::cuda) {
    return copy_on_cuda(stream, source, destination);
  }
#endif
  return enqueue_on_host(stream, run_on_host, {{source, destination}, {}});
}

const Kernel copy_kernel{.mock = {.launch = launch}, .cuda = {.launch = launch}, .name = "copy"};

}  // namespace cuactor::detail
