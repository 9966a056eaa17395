#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/kernels/common/stored_type.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/random/parameters.hpp>

namespace cuactor::detail {

/// Tensors: y.
extern const Kernel random_fill_kernel;

Result<void> random_fill_on_cuda(DeviceStream& stream, const Arguments& arguments);

/// Philox gives four words at a time, so a job fills four elements: a quad. They are neighbours in
/// row-major order. `Real` is `double` for f64, and otherwise `float`.
template <class Real>
struct RandomQuads {
  static constexpr int width = 4;
  using Quad = std::array<Real, width>;

  static RandomQuads of(const Arguments& arguments);

  [[nodiscard]] std::int64_t count() const { return divide_up(offset_calc.count(), width); }

  CUACTOR_HOST_DEVICE void operator()(std::int64_t quad) const {
    Quad values = draw(static_cast<std::uint64_t>(quad));
    const std::int64_t first = quad * width;
    const std::int64_t end = std::min(first + width, offset_calc.count());
    if (vectorized && end - first == width) {
      visit_stored<Real>(dtype, y, [&]<class T>(T* elements) {
        AlignedVector<T, width> rounded;
        static_for<width>([&](int index) { rounded.values[index] = convert<T>(values[index]); });
        rounded.store(elements + first);
      });
      return;
    }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (std::int64_t index = first; index < end; ++index) {
      const std::int64_t at = offset_calc.at(index)[1];
      visit_stored<Real>(dtype, y,
                         [&](auto* elements) { store_wrapped(elements + at, values[0]); });
      // A computed subscript would take the values out of a GPU's registers.
      values = {values[1], values[2], values[3], 0};
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Quad draw(std::uint64_t quad) const {
    Quad values = fractions(quad);
    if (normal) {
      // The Box-Muller transform.
      static_for<width / 2>([&](int pair) {
        const Real radius = std::sqrt(-2 * std::log(values[2 * pair]));
        const Real half_turns = 2 * values[(2 * pair) + 1];
        Real sine = 0;
        Real cosine = 0;
#ifdef __CUDA_ARCH__
        sincospi(half_turns, &sine, &cosine);
#else
        sine = static_cast<Real>(std::sin(std::numbers::pi * half_turns));
        cosine = static_cast<Real>(std::cos(std::numbers::pi * half_turns));
#endif
        values[2 * pair] = radius * cosine;
        values[(2 * pair) + 1] = radius * sine;
      });
    }
    for (Real& value : values) {
      value = std::fma(value, scale, shift);
      value = value < least ? least : (value > most ? most : value);
    }
    return values;
  }

  /// Uniform in (0, 1]. A `double` has the `float`'s 32 bits, and more from a second block.
  [[nodiscard]] CUACTOR_HOST_DEVICE Quad fractions(std::uint64_t quad) const {
    const PhiloxWords words = philox(seed, quad, offset, reseeding);
    Quad values{};
    if constexpr (std::is_same_v<Real, double>) {
      const PhiloxWords more = philox(seed, quad | (std::uint64_t{1} << 63U), offset, reseeding);
      static_for<width>([&](int index) {
        const std::uint64_t bits = (std::uint64_t{words[index]} << 32U) | more[index] | 1U;
        values[index] = static_cast<double>(bits) * 0x1p-64;
      });
    } else {
      static_for<width>(
          [&](int index) { values[index] = (static_cast<float>(words[index]) + 0.5F) * 0x1p-32F; });
    }
    return values;
  }

  /// The row-major index, and y.
  OffsetCalculator<2> offset_calc;
  void* y;
  DType dtype;
  /// Whether a whole quad is stored at once.
  bool vectorized;
  bool normal;
  Real scale;
  Real shift;
  /// Values of y's dtype. They keep rounding from carrying a draw out of its range.
  Real least;
  Real most;
  std::uint64_t seed;
  std::uint64_t offset;
  const Reseeding* reseeding;
};

}  // namespace cuactor::detail
