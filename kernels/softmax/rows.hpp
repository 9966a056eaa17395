#pragma once

// The arithmetic of softmax, for the host and CUDA alike. Each function does `thread_group`'s share
// of one row. A member writes only what it alone reads, so the output may be an input.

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

/// One row of each tensor, as a number of `AlignedVector`.
template <class T, int width>
class SoftmaxRow {
 public:
  CUACTOR_HOST_DEVICE SoftmaxRow(const SoftmaxRows& rows, const OffsetCalculator<3>::Offsets& at)
      : rows_(&rows), at_(at) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return rows_->length / width; }
  [[nodiscard]] CUACTOR_HOST_DEVICE bool log() const { return rows_->log; }

  template <std::size_t tensor>
  [[nodiscard]] CUACTOR_HOST_DEVICE AlignedVector<T, width> read(std::int64_t index) const {
    return AlignedVector<T, width>::load(address<tensor>(index));
  }
  template <class Function>
  CUACTOR_HOST_DEVICE void write(std::int64_t index, const Function& result) const {
    blend_into<width>(address<0>(index), rows_->blend, result);
  }

 private:
  template <std::size_t tensor>
  [[nodiscard]] CUACTOR_HOST_DEVICE T* address(std::int64_t index) const {
    const std::int64_t step = width > 1 ? width : rows_->strides[tensor];
    return static_cast<T*>(rows_->data[tensor]) + at_[tensor] + (index * step);
  }

  const SoftmaxRows* rows_;
  OffsetCalculator<3>::Offsets at_;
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
  template <class Real, class T, int width, class ThreadGroup>
  CUACTOR_HOST_DEVICE static void run(const SoftmaxRow<T, width>& row,
                                      const ThreadGroup& thread_group) {
    const auto for_each_x = [&](const auto& function) {
      thread_group.share(row.count(), [&](std::int64_t index) {
        const auto x = row.template read<1>(index);
        static_for<width>([&](int component) { function(convert<Real>(x.values[component])); });
      });
    };

    Real largest = Maximum::identity<Real>();
    for_each_x([&](Real x) { largest = Maximum{}(largest, x); });
    largest = thread_group.reduce(largest, Maximum{});

    Real norm = 0;
    if (row.log()) {
      LogSumExp<Real> log_sum;
      for_each_x([&](Real x) { log_sum.add(x - largest, std::exp(x - largest)); });
      norm = log_sum.over(thread_group);
    } else {
      Real sum = 0;
      for_each_x([&](Real x) { sum += std::exp(x - largest); });
      norm = 1 / thread_group.reduce(sum, Sum{});
    }

    thread_group.share(row.count(), [&](std::int64_t index) {
      const auto x = row.template read<1>(index);
      row.write(index, [&](int component) {
        const Real shifted = convert<Real>(x.values[component]) - largest;
        return row.log() ? shifted - norm : std::exp(shifted) * norm;
      });
    });
  }
};

struct BackwardSoftmax {
  template <class Real, class T, int width, class ThreadGroup>
  CUACTOR_HOST_DEVICE static void run(const SoftmaxRow<T, width>& row,
                                      const ThreadGroup& thread_group) {
    const auto for_each_y_and_dy = [&](const auto& function) {
      thread_group.share(row.count(), [&](std::int64_t index) {
        const auto y = row.template read<1>(index);
        const auto dy = row.template read<2>(index);
        static_for<width>([&](int component) {
          function(convert<Real>(y.values[component]), convert<Real>(dy.values[component]));
        });
      });
    };
    const auto write_dx = [&](const auto& function) {
      thread_group.share(row.count(), [&](std::int64_t index) {
        const auto y = row.template read<1>(index);
        const auto dy = row.template read<2>(index);
        row.write(index, [&](int component) {
          return function(convert<Real>(y.values[component]), convert<Real>(dy.values[component]));
        });
      });
    };

    if (!row.log()) {
      Real sum = 0;
      for_each_y_and_dy([&](Real y, Real dy) { sum += dy * y; });
      sum = thread_group.reduce(sum, Sum{});
      write_dx([&](Real y, Real dy) { return y * (dy - sum); });
      return;
    }

    // dx = dy - exp(y) sum(dy). Where one element has nearly all the probability, exp(y) rounds to
    // 1 and its dy cancels itself. So that dy is summed apart, and its 1 - exp(y) is left to
    // `expm1`.
    const auto is_dominant = [](Real y) { return std::abs(y) < Real{0.5}; };
    Real dominant = 0;
    Real rest = 0;
    for_each_y_and_dy([&](Real y, Real dy) {
      dominant += is_dominant(y) ? dy : 0;
      rest += is_dominant(y) ? 0 : dy;
    });
    dominant = thread_group.reduce(dominant, Sum{});
    rest = thread_group.reduce(rest, Sum{});
    write_dx([&](Real y, Real dy) {
      const Real probability = std::exp(y);
      return is_dominant(y) ? (-dy * std::expm1(y)) - (probability * ((dominant - dy) + rest))
                            : dy - (probability * (dominant + rest));
    });
  }
};

}  // namespace cuactor::detail
