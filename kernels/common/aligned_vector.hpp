#pragma once

// Neighbouring elements that a GPU thread loads or stores at once. Code that is written for any
// `width` serves the host, and layouts that allow no such access, with a width of one.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/blend.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

inline constexpr std::size_t vector_bytes = 16;

template <class T>
inline constexpr int full_width = vector_bytes / sizeof(T);

CUACTOR_HOST_DEVICE constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

/// How many elements lie between `first` and the next multiple of `vector_bytes`.
template <class T>
CUACTOR_HOST_DEVICE int elements_to_boundary(const T* first) {
  return static_cast<int>((0 - reinterpret_cast<std::uintptr_t>(first)) % vector_bytes / sizeof(T));
}

template <class T, int width>
struct alignas(sizeof(T) * width) AlignedVector {
  T values[width];

  CUACTOR_HOST_DEVICE static AlignedVector load(const T* from) {
    if constexpr (width == 1) {
      return {{*from}};
    } else {
      return *reinterpret_cast<const AlignedVector*>(from);
    }
  }
  CUACTOR_HOST_DEVICE void store(T* to) const {
    if constexpr (width == 1) {
      *to = values[0];
    } else {
      *reinterpret_cast<AlignedVector*>(to) = *this;
    }
  }
};

/// Calls `function(component)` for each component, unrolled so that components stay in registers.
template <int width, class Function>
CUACTOR_HOST_DEVICE void static_for(const Function& function) {
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int component = 0; component < width; ++component) {
    function(component);
  }
}

/// Blends `result(component)` into `width` elements. Integers round to nearest, and saturate.
template <int width, class T, class Result>
CUACTOR_HOST_DEVICE void blend_into(T* to, const Blend& blend, const Result& result) {
  using Real = decltype(result(0));
  const auto alpha = static_cast<Real>(blend.alpha);
  const auto beta = static_cast<Real>(blend.beta);
  Real values[width];
  static_for<width>([&](int component) { values[component] = alpha * result(component); });
  if (beta != 0) {
    const auto old = AlignedVector<T, width>::load(to);
    static_for<width>(
        [&](int component) { values[component] += beta * convert<Real>(old.values[component]); });
  }
  AlignedVector<T, width> blended;
  static_for<width>([&](int component) {
    blended.values[component] =
        convert<T>(Floating<T> ? values[component] : std::rint(values[component]));
  });
  blended.store(to);
}

/// The axis along which the whole tensor divides into aligned `AlignedVector` of full width, if
/// any.
inline std::optional<std::size_t> vector_axis(const TensorView& tensor) {
  const auto width = static_cast<std::int64_t>(vector_bytes / size_of(tensor.dtype));
  std::optional<std::size_t> found;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] % width != 0) {
      if (found || tensor.strides[axis] != 1 || tensor.shape[axis] % width != 0) {
        return std::nullopt;
      }
      found = axis;
    }
  }
  return tensor.alignment() == vector_bytes ? found : std::nullopt;
}

/// The layout, counted in `AlignedVector` of `width` along that axis.
inline Layout in_packs(const Layout& elements, std::size_t along, std::int64_t width) {
  Layout layout = elements;
  layout.shape[along] /= width;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    layout.strides[axis] /= axis == along ? 1 : width;
  }
  return layout;
}

}  // namespace cuactor::detail
