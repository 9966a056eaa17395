#pragma once

// The arithmetic of softmax, for the host and CUDA alike. Each pass does one thread's share of one
// row. A thread writes only what it alone reads, so the output may be an input.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// A softmax as independent rows along its axis, in three tensors: y, x and x again going forward,
/// and dx, y and dy going backward.
struct SoftmaxRows {
  static SoftmaxRows of(const Arguments& arguments);

  OffsetCalculator<3> starts;
  OffsetCalculator<3>::Offsets strides;
  std::array<void*, 3> data;
  std::size_t axis;
  std::int64_t length;
  bool log;
  Blend blend;
};

/// A thread's share of one row of each tensor, with any strides. Its functions are called with an
/// element of each of the `inputs`, as `Real`.
template <class T, class Real, int inputs, class Group>
class StridedSoftmaxRow {
 public:
  CUACTOR_HOST_DEVICE StridedSoftmaxRow(const SoftmaxRows& rows,
                                        const OffsetCalculator<3>::Offsets& at, const Group& group)
      : rows_(&rows), at_(at), group_(group) {}

  template <class Function>
  CUACTOR_HOST_DEVICE void for_each(const Function& function) const {
    visit([&](std::int64_t /*index*/, auto... values) { function(values...); });
  }

  /// Makes each element of the output what `function` gives.
  template <class Function>
  CUACTOR_HOST_DEVICE void write(const Function& function) const {
    visit([&](std::int64_t index, auto... values) {
      const Real result = function(values...);
      blend_into<1>(address(0, index), rows_->blend, [&](int /*component*/) { return result; });
    });
  }

 private:
  [[nodiscard]] CUACTOR_HOST_DEVICE T* address(std::size_t tensor, std::int64_t index) const {
    return static_cast<T*>(rows_->data[tensor]) + at_[tensor] + (index * rows_->strides[tensor]);
  }

  template <class Function>
  CUACTOR_HOST_DEVICE void visit(const Function& function) const {
    using Elements = std::array<T, inputs>;
    constexpr int batch = sizeof(Elements) > sizeof(double) ? 2 : 4;
    group_.template share_loads<batch>(
        rows_->length,
        [&](std::int64_t index) {
          Elements elements;
          static_for<inputs>([&](int input) { elements[input] = *address(input + 1, index); });
          return elements;
        },
        [&](std::int64_t index, const Elements& elements) {
          if constexpr (inputs == 1) {
            function(index, convert<Real>(elements[0]));
          } else {
            function(index, convert<Real>(elements[0]), convert<Real>(elements[1]));
          }
        });
  }

  const SoftmaxRows* rows_;
  OffsetCalculator<3>::Offsets at_;
  Group group_;
};

/// The exponential for a softmax of `T`. A GPU's own is exact to the rounding of f16 and bf16.
template <class T, class Real>
CUACTOR_HOST_DEVICE Real softmax_exp(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == sizeof(Half)) {
    return __expf(x);
  }
#endif
  return std::exp(x);
}

/// Cheaper than `Maximum`. A NaN that it passes over still spoils the row's sum.
struct LargerNumber {
  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(Real left, Real right) const {
    return std::fmax(left, right);
  }
};

/// The logarithm of a row's sum of exp(x - largest). The largest x adds exactly 1, beside which
/// tiny terms would be rounded away: the log softmax of [0, -40, -40] would begin with 0, and not
/// with -8.5e-18. So the ones are counted apart, and the first of them is left to `log1p`.
template <class Real>
struct LogSumExp {
  /// `term` is exp(`shifted`), and `shifted` is x - largest.
  CUACTOR_HOST_DEVICE void add(Real shifted, Real term) {
    ones += shifted == 0 ? 1 : 0;
    rest += shifted == 0 ? 0 : term;
  }
  /// Over all of `group`'s members, each of which must call it.
  template <class Group>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real over(const Group& group) const {
    const Real ties = group.reduce(ones, Sum{}) - 1;
    return std::log1p(ties + group.reduce(rest, Sum{}));
  }

  Real ones = 0;
  Real rest = 0;
};

struct ForwardSoftmax {
  static constexpr int inputs = 1;

  template <class T, class Real, class Row, class Group>
  CUACTOR_HOST_DEVICE static void run(const Row& row, const Group& group, bool log) {
    Real largest = Maximum::identity<Real>();
    row.for_each([&](Real x) { largest = LargerNumber{}(largest, x); });
    largest = group.reduce(largest, LargerNumber{});

    if (log) {
      LogSumExp<Real> log_sum;
      row.for_each([&](Real x) { log_sum.add(x - largest, softmax_exp<T>(x - largest)); });
      const Real shift = log_sum.over(group);
      row.write([&](Real x) { return (x - largest) - shift; });
    } else {
      Real sum = 0;
      row.for_each([&](Real x) { sum += softmax_exp<T>(x - largest); });
      const Real gain = 1 / group.reduce(sum, Sum{});
      row.write([&](Real x) { return softmax_exp<T>(x - largest) * gain; });
    }
  }
};

struct BackwardSoftmax {
  static constexpr int inputs = 2;

  template <class T, class Real, class Row, class Group>
  CUACTOR_HOST_DEVICE static void run(const Row& row, const Group& group, bool log) {
    if (!log) {
      Real sum = 0;
      row.for_each([&](Real y, Real dy) { sum += dy * y; });
      sum = group.reduce(sum, Sum{});
      row.write([&](Real y, Real dy) { return y * (dy - sum); });
      return;
    }

    // dx = dy - exp(y) sum(dy). Where one element has nearly all the probability, exp(y) rounds to
    // 1 and its dy cancels itself. So that dy is summed apart, and its 1 - exp(y) is left to
    // `expm1`.
    const auto is_dominant = [](Real y) { return std::abs(y) < Real{0.5}; };
    Real dominant = 0;
    Real rest = 0;
    row.for_each([&](Real y, Real dy) {
      dominant += is_dominant(y) ? dy : 0;
      rest += is_dominant(y) ? 0 : dy;
    });
    dominant = group.reduce(dominant, Sum{});
    rest = group.reduce(rest, Sum{});
    row.write([&](Real y, Real dy) {
      const Real probability = softmax_exp<T>(y);
      return is_dominant(y) ? (-dy * std::expm1(y)) - (probability * ((dominant - dy) + rest))
                            : dy - (probability * (dominant + rest));
    });
  }
};

}  // namespace cuactor::detail
