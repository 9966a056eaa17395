#pragma once

// A vector is a run of `width` elements in the order of y's memory, which one GPU thread computes.
// Each operand finds its share of a vector in the cheapest way that its own layout allows, so one
// awkward input does not slow the others.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/divisor.hpp>

namespace cuactor::detail::elementwise {

/// Elements as they were loaded. Unpacking them would wait for the load, so a thread first starts
/// the loads of all its inputs. More than `vector_bytes` take several loads.
template <class T, int width>
struct alignas(std::min(width * sizeof(T), vector_bytes)) PackedVector {
  std::uint32_t words[width * sizeof(T) / sizeof(std::uint32_t)];
};

class VectorOperand {
 public:
  enum class Reach : std::uint8_t {
    number,    ///< It has no tensor.
    whole,     ///< One aligned load or store.
    repeated,  ///< One element, which is broadcast along the vector.
    gathered,  ///< A load for each element.
  };

  VectorOperand() = default;
  explicit VectorOperand(const Scalar& number)
      : number_(convert_scalar<float>(number)),
        wide_number_(convert_scalar<double>(number)),
        integer_(convert_scalar<std::int64_t>(number)) {}

  /// For a tensor that broadcasts to `y`, or is `y`. None if it needs more than four axes, or
  /// offsets of more than 31 bits.
  static std::optional<VectorOperand> of(const TensorView& tensor, const Layout& y, int width);

  [[nodiscard]] Reach reach() const { return reach_; }

  /// Loads the vector that starts with element number `first`.
  template <class T, int width>
  [[nodiscard]] CUACTOR_HOST_DEVICE PackedVector<T, width> load(std::uint32_t first) const {
    const T* data = static_cast<const T*>(data_);
    if (is_flat_) {
      return *reinterpret_cast<const PackedVector<T, width>*>(data + first);
    }
    PackedVector<T, width> packed{};
    T elements[width];
    if (reach_ == Reach::gathered) {
      const auto at = offsets<width>(first);
      static_for<width>([&](int component) { elements[component] = data[at[component]]; });
      memcpy(&packed, elements, sizeof packed);
    } else if (reach_ != Reach::number) {
      const T* from = data + offsets<1>(first)[0];
      if (reach_ == Reach::whole) {
        return *reinterpret_cast<const PackedVector<T, width>*>(from);
      }
      static_for<width>([&](int component) { elements[component] = *from; });
      memcpy(&packed, elements, sizeof packed);
    }
    return packed;
  }

  template <class T, int width, class Real>
  CUACTOR_HOST_DEVICE void unpack(const PackedVector<T, width>& packed, Real* values) const {
    if (reach_ == Reach::number) {
      static_for<width>([&](int component) { values[component] = number<Real>(); });
      return;
    }
    T elements[width];
    memcpy(static_cast<void*>(elements), &packed, sizeof packed);
    static_for<width>(
        [&](int component) { values[component] = convert<Real>(elements[component]); });
  }

  /// Only if its reach is `whole`.
  template <class T, int width, class Real>
  CUACTOR_HOST_DEVICE void store(std::uint32_t first, const Real* values) const {
    AlignedVector<T, width> vector;
    static_for<width>(
        [&](int component) { vector.values[component] = convert<T>(values[component]); });
    T* to = static_cast<T*>(data_) + (is_flat_ ? first : offsets<1>(first)[0]);
    if constexpr (sizeof vector <= vector_bytes) {
      vector.store(to);
    } else {
      PackedVector<T, width> packed;
      memcpy(&packed, &vector, sizeof packed);
      *reinterpret_cast<PackedVector<T, width>*>(to) = packed;
    }
  }

 private:
  static constexpr int most_axes = 4;

  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real number() const {
    if constexpr (std::is_integral_v<Real>) {
      return integer_;
    } else {
      return std::is_same_v<Real, double> ? static_cast<Real>(wide_number_) : number_;
    }
  }

  /// Those of `count` elements, from number `first` on.
  template <int count>
  [[nodiscard]] CUACTOR_HOST_DEVICE std::array<std::uint32_t, count> offsets(
      std::uint32_t first) const {
    std::array<std::uint32_t, count> found{};
    std::uint32_t rest[count];
    static_for<count>([&](int which) { rest[which] = first + which; });
    const auto split_off = [&](int axis) {
      static_for<count>([&](int which) {
        const auto [quotient, position] = sizes_[axis].divide(rest[which]);
        found[which] += position * strides_[axis];
        rest[which] = quotient;
      });
    };
    // Most broadcasts have one inner axis, and so skip the loop. A missing axis has size one.
    split_off(0);
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = 1; axis < inner_axes_; ++axis) {
      split_off(axis);
    }
    static_for<count>([&](int which) { found[which] += rest[which] * outer_stride_; });
    return found;
  }

  void* data_ = nullptr;
  float number_ = 0;
  Reach reach_ = Reach::number;
  /// Whether its reach is `whole`, and each element's offset is its number.
  bool is_flat_ = false;
  double wide_number_ = 0;
  std::int64_t integer_ = 0;
  // The merged axes, innermost first. The outermost needs no size.
  int inner_axes_ = 0;
  std::array<Divisor, most_axes - 1> sizes_{};
  std::array<std::uint32_t, most_axes - 1> strides_{};
  std::uint32_t outer_stride_ = 0;
};

}  // namespace cuactor::detail::elementwise
