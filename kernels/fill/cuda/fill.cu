#include <array>
#include <bit>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/fill/fill.hpp>

namespace cuactor::detail {
namespace {

template <class T>
__global__ void fill_flat(T* to, T value, std::int64_t count) {
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    to[index] = value;
  }
}

template <class T>
__global__ void fill_strided(T* to, T value,
                             const __grid_constant__ OffsetCalculator<1> offset_calc) {
  for (std::int64_t index = grid_index(); index < offset_calc.count(); index += grid_step()) {
    to[offset_calc.at(index)[0]] = value;
  }
}

}  // namespace

Result<void> fill_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& destination = arguments.tensors[0];
  const OffsetCalculator<1> offset_calc({&destination});
  const unsigned blocks = blocks_for(offset_calc.count());
  visit_width(destination.dtype, [&]<class T>() {
    auto* to = static_cast<T*>(destination.data);
    if (offset_calc.is_flat() && destination.alignment() == vector_bytes &&
        offset_calc.count() % full_width<T> == 0) {
      std::array<T, full_width<T>> values;
      values.fill(fill_value<T>(arguments));
      const std::int64_t packs = offset_calc.count() / full_width<T>;
      launch_kernel(stream, fill_flat<uint4>, {blocks_for(packs)},
                    static_cast<uint4*>(destination.data), std::bit_cast<uint4>(values), packs);
    } else if (offset_calc.is_flat()) {
      launch_kernel(stream, fill_flat<T>, {blocks}, to, fill_value<T>(arguments),
                    offset_calc.count());
    } else {
      launch_kernel(stream, fill_strided<T>, {blocks}, to, fill_value<T>(arguments), offset_calc);
    }
  });
  return check_launch("the fill kernel");
}

}  // namespace cuactor::detail
