#pragma once

// Dropout in both directions, for the host and CUDA alike.

#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/kernels/dropout/parameters.hpp>

namespace cuactor::detail {

template <class T>
struct Masking {
  using Real = Accumulator<T>;
  template <int width>
  using Flags = AlignedVector<std::uint8_t, width>;

  static Masking of(const Arguments& arguments) {
    const TensorView& input = arguments.tensors[0];
    const TensorView& output = arguments.tensors[1];
    const TensorView& flags = arguments.tensors[2];
    const auto given = arguments.parameters<DropoutParameters>();
    const Layout logical = Layout::packed(output.shape);
    return {.offset_calc =
                OffsetCalculator<4>({&output, &input, flags.present ? &flags : &output, &logical}),
            .to = static_cast<T*>(output.data),
            .from = static_cast<const T*>(input.data),
            .mask = flags.present ? static_cast<std::uint8_t*>(flags.data) : nullptr,
            .parameters = given,
            .reseeding = arguments.reseeding,
            .threshold = dropout_threshold(given.probability),
            .scale = static_cast<Real>(dropout_scale(given.probability))};
  }

  /// The mask of `width` elements along a row of the offset calculator, from this row-major index
  /// on.
  template <int width>
  [[nodiscard]] CUACTOR_HOST_DEVICE Flags<width> draw(std::int64_t first) const {
    Flags<width> kept{};
    PhiloxWords words{};
    // As a rule the elements take whole blocks of random words, which needs no test for each.
    if (width % 4 == 0 && first % 4 == 0 && offset_calc.row_strides()[3] == 1) {
      static_for<width>([&](int component) {
        if (component % 4 == 0) {
          words = philox(parameters.seed, (static_cast<std::uint64_t>(first) / 4) + (component / 4),
                         parameters.offset, reseeding);
        }
        kept.values[component] = words[component % 4] >= threshold ? 1 : 0;
      });
      return kept;
    }
    std::uint64_t block = UINT64_MAX;
    static_for<width>([&](int component) {
      const auto index =
          static_cast<std::uint64_t>(first + (component * offset_calc.row_strides()[3]));
      if (index / 4 != block) {
        block = index / 4;
        words = philox(parameters.seed, block, parameters.offset, reseeding);
      }
      // A computed subscript would take the words out of a GPU's registers.
      const std::uint32_t even = index % 4 < 2 ? words[0] : words[2];
      const std::uint32_t odd = index % 4 < 2 ? words[1] : words[3];
      kept.values[component] = (index % 2 == 0 ? even : odd) >= threshold ? 1 : 0;
    });
    return kept;
  }

  /// Computes `width` elements from `at` on.
  template <int width>
  CUACTOR_HOST_DEVICE void apply(const OffsetCalculator<4>::Offsets& at) const {
    auto loaded = AlignedVector<T, width>::load(from + at[1]);
    const Flags<width> kept =
        parameters.draws != 0 ? draw<width>(at[3]) : Flags<width>::load(mask + at[2]);
    static_for<width>([&](int component) {
      const Real factor = kept.values[component] != 0 ? scale : Real{0};
      loaded.values[component] = convert<T>(widen(loaded.values[component]) * factor);
    });
    loaded.store(to + at[0]);
    if (parameters.draws != 0 && mask != nullptr) {
      kept.store(mask + at[2]);
    }
  }

  /// The output, the input, the mask, and the row-major index.
  OffsetCalculator<4> offset_calc;
  T* to;
  const T* from;
  std::uint8_t* mask;
  DropoutParameters parameters;
  const Reseeding* reseeding;
  /// The least random word that keeps its element.
  std::uint64_t threshold;
  Real scale;
};

}  // namespace cuactor::detail
