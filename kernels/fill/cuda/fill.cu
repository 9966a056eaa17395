#include <algorithm>
#include <cstdint>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/fill/fill.hpp>

namespace cuactor::detail {
namespace {

/// Stores whole packs, and the few elements before the first and after the last one by one.
template <class T>
__global__ void fill_flat(T* to, T value, std::int64_t count) {
  constexpr int width = full_width<T>;
  const std::int64_t head = std::min(count, std::int64_t{elements_to_boundary(to)});
  const std::int64_t packs = (count - head) / width;
  AlignedVector<T, width> pack;
  static_for<width>([&](int component) { pack.values[component] = value; });
#pragma unroll 1
  for (std::int64_t index = grid_index(); index < packs; index += grid_step()) {
    pack.store(to + head + (index * width));
  }
  if (grid_index() < head) {
    to[grid_index()] = value;
  }
  if (const std::int64_t in_tail = head + (packs * width) + grid_index(); in_tail < count) {
    to[in_tail] = value;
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
  const std::int64_t count = offset_calc.count();
  visit_width(destination.dtype, [&]<class T>() {
    auto* to = static_cast<T*>(destination.data);
    const T value = fill_value<T>(arguments);
    if (offset_calc.is_flat()) {
      launch_kernel(stream, fill_flat<T>, {blocks_for(count / full_width<T>)}, to, value, count);
    } else {
      launch_kernel(stream, fill_strided<T>, {blocks_for(count)}, to, value, offset_calc);
    }
  });
  return check_launch("the fill kernel");
}

}  // namespace cuactor::detail
