#pragma once

// The GPU's kernel for the usual `Add`. Its arguments are a tenth the size of the others', which
// makes its launch cheaper.

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/elementwise/apply.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>

namespace cuactor::detail::elementwise {

/// Whether it is a light binary operation on floating tensors that are laid out alike, in whole
/// vectors without gaps.
inline bool is_plain(const RowInfo& row, std::span<const TensorView> tensors) {
  const TensorView& y = tensors.back();
  return row.op.signature == Signature::binary && row.cost == Cost::light &&
         dtypes::floating.contains(y.dtype) &&
         std::ranges::all_of(tensors,
                             [&](const TensorView& tensor) {
                               return tensor.present && tensor.alignment() == vector_bytes &&
                                      tensor.shape == y.shape && tensor.strides == y.strides;
                             }) &&
         y.bytes() % vector_bytes == 0 && y.extent() == y.count();
}

template <class T>
struct PlainJob {
  static constexpr int width = full_width<T>;
  using Vector = AlignedVector<T, width>;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const Vector left = Vector::load(a + (index * width));
    const Vector right = Vector::load(b + (index * width));
    Accumulator<T> inputs[2][width];
    static_for<width>([&](int component) {
      inputs[0][component] = widen(left.values[component]);
      inputs[1][component] = widen(right.values[component]);
    });
    Accumulator<T> results[width]{};
    Formula{key}.apply_unrolled<RowsOf<Signature::binary, Cost::light>>(inputs, results);
    Vector rounded;
    static_for<width>(
        [&](int component) { rounded.values[component] = convert<T>(results[component]); });
    rounded.store(y + (index * width));
  }

  const T* a;
  const T* b;
  T* y;
  int key;
};

}  // namespace cuactor::detail::elementwise
