#pragma once

#include <cstdint>
#include <span>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/map.hpp>

namespace cuactor::detail {

template <int width, class T, class Formula>
__global__ void map_elements(const __grid_constant__ Map<T, Formula> map, std::int64_t begin,
                             std::int64_t end) {
  follow_earlier_kernels();
  for (std::int64_t index = begin + (grid_index() * width); index < end;
       index += grid_step() * width) {
    map.template apply<width>(map.offset_calc.at(index));
  }
}

/// How many elements, from the first on, can be taken in `AlignedVector` of
/// full width.
template <class T, class Formula>
std::int64_t count_vectorized(const Map<T, Formula>& map, std::span<const TensorView> tensors) {
  const TensorView& output = tensors[Formula::arity];
  const bool one_row = map.offset_calc.row_length() == map.offset_calc.count();
  const auto strides = map.offset_calc.row_strides();
  const auto fits = [&](const TensorView& tensor, std::int64_t stride) {
    if (stride != 1) {
      return stride == 0;
    }
    // A tensor with such an axis has no other whose stride is one, so its rows run along that one.
    return one_row ? tensor.alignment() == vector_bytes : vector_axis(tensor).has_value();
  };
  bool all_fit = fits(output, strides[0]);
  for (std::size_t input = 0; input < Formula::arity; ++input) {
    all_fit = all_fit && fits(tensors[input], strides[input + 1]);
  }
  return all_fit ? map.offset_calc.count() / full_width<T> * full_width<T> : 0;
}

/// As `map_on_host`. The caller checks the launch.
template <class T, class Formula>
void map_on_cuda(DeviceStream& stream, std::span<const TensorView> tensors, const Formula& formula,
                 const Blend& blend = {}) {
  constexpr int width = full_width<T>;
  const auto map = Map<T, Formula>::of(tensors, formula, blend);
  const std::int64_t count = map.offset_calc.count();
  const std::int64_t wide = count_vectorized(map, tensors);
  if (wide > 0) {
    launch_kernel(stream, map_elements<width, T, Formula>,
                  {.blocks = blocks_for(wide / width), .early = true}, map, 0, wide);
  }
  if (wide < count) {
    launch_kernel(stream, map_elements<1, T, Formula>,
                  {.blocks = blocks_for(count - wide), .early = true}, map, wide, count);
  }
}

}  // namespace cuactor::detail
