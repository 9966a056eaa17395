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

    Real sum = 0;
    for_each_x([&](Real x) { sum += std::exp(x - largest); });
    sum = thread_group.reduce(sum, Sum{});

    const Real norm = row.log() ? std::log(sum) : 1 / sum;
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
    Real sum = 0;
    thread_group.share(row.count(), [&](std::int64_t index) {
      const auto y = row.template read<1>(index);
      const auto dy = row.template read<2>(index);
      static_for<width>([&](int component) {
        sum += convert<Real>(dy.values[component]) *
               (row.log() ? 1 : convert<Real>(y.values[component]));
      });
    });
    sum = thread_group.reduce(sum, Sum{});

    thread_group.share(row.count(), [&](std::int64_t index) {
      const auto outputs = row.template read<1>(index);
      const auto gradients = row.template read<2>(index);
      row.write(index, [&](int component) {
        const auto y = convert<Real>(outputs.values[component]);
        const auto dy = convert<Real>(gradients.values[component]);
        return row.log() ? dy - (std::exp(y) * sum) : y * (dy - sum);
      });
    });
  }
};

}  // namespace cuactor::detail
