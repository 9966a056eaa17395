#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/copy/conversions.hpp>
#include <cuactor/kernels/copy/copy.hpp>

namespace cuactor::detail {
namespace {

template <class Conversion>
__global__ void copy_elements(Conversion copy,
                              const __grid_constant__ OffsetCalculator<2> offset_calc) {
  for (std::int64_t index = grid_index(); index < offset_calc.count(); index += grid_step()) {
    const auto at = offset_calc.at(index);
    copy(at[0], at[1]);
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
  visit_conversion(source, destination, [&]<class Conversion>(const Conversion& copy) {
    launch_kernel(stream, copy_elements<Conversion>, {blocks_for(offset_calc.count())}, copy,
                  offset_calc);
  });
  return check_launch("the copy kernel");
}

}  // namespace cuactor::detail
