#pragma once

// Operations in which each element of the output follows from one element of each input. A formula
// has an `arity`, and is called with an array of that many values.

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>

namespace cuactor::detail {

/// The tensor, repeated along the axes of `shape` that it lacks or has with size one.
inline Layout broadcast_layout(const Layout& tensor, const Dims& shape) {
  Layout view{shape, Dims::filled(shape.size(), 0)};
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] != 1) {
      view.strides[axis + shape.size() - tensor.rank()] = tensor.strides[axis];
    }
  }
  return view;
}

/// A formula and the tensors that it is applied to. It can be passed to a CUDA kernel.
template <class T, class Formula>
struct Map {
  static constexpr std::size_t arity = Formula::arity;
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

  /// `tensors` are the inputs and then the output.
  static Map of(std::span<const TensorView> tensors, const Formula& formula, const Blend& blend) {
    const TensorView& output = tensors[arity];
    std::array<Layout, arity> spread;
    std::array<const Layout*, arity + 1> layouts{&output};
    std::array<const T*, arity> inputs{};
    for (std::size_t input = 0; input < arity; ++input) {
      spread[input] = broadcast_layout(tensors[input], output.shape);
      layouts[input + 1] = &spread[input];
      inputs[input] = static_cast<const T*>(tensors[input].data);
    }
    return {OffsetCalculator<arity + 1>(layouts), static_cast<T*>(output.data), inputs, formula,
            blend};
  }

  /// Computes `width` elements from `at` on. All are read first, so an input may be the output.
  template <int width>
  CUACTOR_HOST_DEVICE void apply(const typename OffsetCalculator<arity + 1>::Offsets& at) const {
    std::array<Real, arity> values[width];
    static_for<arity>([&](int input) {
      const T* from = inputs[input] + at[input + 1];
      if (offset_calc.row_strides()[input + 1] == 0) {
        static_for<width>([&](int component) { values[component][input] = convert<Real>(*from); });
      } else {
        const auto loaded = AlignedVector<T, width>::load(from);
        static_for<width>([&](int component) {
          values[component][input] = convert<Real>(loaded.values[component]);
        });
      }
    });
    blend_into<width>(output + at[0], blend,
                      [&](int component) { return formula(values[component]); });
  }

  /// The output, then the inputs.
  OffsetCalculator<arity + 1> offset_calc;
  T* output;
  std::array<const T*, arity> inputs;
  Formula formula;
  Blend blend;
};

template <class T, class Formula>
void map_on_host(std::span<const TensorView> tensors, const Formula& formula,
                 const Blend& blend = {}) {
  const auto map = Map<T, Formula>::of(tensors, formula, blend);
  map.offset_calc.for_each([&](const auto& at) { map.template apply<1>(at); });
}

}  // namespace cuactor::detail
