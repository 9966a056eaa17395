#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/copy/copy.hpp>

namespace cuactor::detail {
namespace {

template <class To, class From>
__global__ void copy_elements(To* to, const From* from,
                              const __grid_constant__ OffsetCalculator<2> offset_calc) {
  for (std::int64_t index = grid_index(); index < offset_calc.count(); index += grid_step()) {
    const auto at = offset_calc.at(index);
    to[at[0]] = convert<To>(from[at[1]]);
  }
}

__global__ void copy_packs(uint4* to, const uint4* from,
                           const __grid_constant__ OffsetCalculator<2> offset_calc) {
  for (std::int64_t index = grid_index(); index < offset_calc.count(); index += grid_step()) {
    const auto at = offset_calc.at(index);
    to[at[0]] = from[at[1]];
  }
}

}  // namespace

Result<void> copy_on_cuda(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination) {
  if (const auto axis = vector_axis(destination);
      axis && axis == vector_axis(source) && source.dtype == destination.dtype) {
    const auto width = static_cast<std::int64_t>(vector_bytes / size_of(source.dtype));
    const Layout to = in_packs(destination, *axis, width);
    const Layout from = in_packs(source, *axis, width);
    launch_kernel(stream, copy_packs, {blocks_for(to.count())},
                  static_cast<uint4*>(destination.data), static_cast<const uint4*>(source.data),
                  OffsetCalculator<2>({&to, &from}));
    return check_launch("the copy kernel");
  }
  const OffsetCalculator<2> offset_calc({&destination, &source});
  visit_element(source.dtype, [&]<class From>() {
    visit_element(destination.dtype, [&]<class To>() {
      launch_kernel(stream, copy_elements<To, From>, {blocks_for(offset_calc.count())},
                    static_cast<To*>(destination.data), static_cast<const From*>(source.data),
                    offset_calc);
    });
  });
  return check_launch("the copy kernel");
}

}  // namespace cuactor::detail
