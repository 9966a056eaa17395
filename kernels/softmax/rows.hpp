#pragma once

// The arithmetic of softmax, for the host and CUDA alike. Each function does `team`'s share of one
// row. A member writes only what it alone reads, so the output may be an input.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/lanes.hpp>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/common/walk.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// A softmax as independent rows along its axis, in three tensors: y, x and x again going forward,
/// and dx, y and dy going backward.
struct SoftmaxRows {
  static SoftmaxRows of(const Arguments& arguments);

  Walk<3> starts;
  Walk<3>::Offsets strides;
  std::array<void*, 3> data;
  std::size_t axis;
  std::int64_t length;
  bool log;
  Blend blend;
};

/// One row of each tensor, as a number of `Lanes`.
template <class T, int width>
class SoftmaxRow {
 public:
  CUACTOR_HOST_DEVICE SoftmaxRow(const SoftmaxRows& rows, const Walk<3>::Offsets& at)
      : rows_(&rows), at_(at) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return rows_->length / width; }
  [[nodiscard]] CUACTOR_HOST_DEVICE bool log() const { return rows_->log; }

  template <std::size_t tensor>
  [[nodiscard]] CUACTOR_HOST_DEVICE Lanes<T, width> read(std::int64_t index) const {
    return Lanes<T, width>::load(address<tensor>(index));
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
  Walk<3>::Offsets at_;
};

struct ForwardSoftmax {
  template <class Real, class T, int width, class Team>
  CUACTOR_HOST_DEVICE static void run(const SoftmaxRow<T, width>& row, const Team& team) {
    const auto for_each_x = [&](const auto& function) {
      team.share(row.count(), [&](std::int64_t index) {
        const auto x = row.template read<1>(index);
        for_each_lane<width>([&](int lane) { function(convert<Real>(x.values[lane])); });
      });
    };

    Real largest = Maximum::identity<Real>();
    for_each_x([&](Real x) { largest = Maximum{}(largest, x); });
    largest = team.reduce(largest, Maximum{});

    Real sum = 0;
    for_each_x([&](Real x) { sum += std::exp(x - largest); });
    sum = team.reduce(sum, Sum{});

    const Real norm = row.log() ? std::log(sum) : 1 / sum;
    team.share(row.count(), [&](std::int64_t index) {
      const auto x = row.template read<1>(index);
      row.write(index, [&](int lane) {
        const Real shifted = convert<Real>(x.values[lane]) - largest;
        return row.log() ? shifted - norm : std::exp(shifted) * norm;
      });
    });
  }
};

struct BackwardSoftmax {
  template <class Real, class T, int width, class Team>
  CUACTOR_HOST_DEVICE static void run(const SoftmaxRow<T, width>& row, const Team& team) {
    Real sum = 0;
    team.share(row.count(), [&](std::int64_t index) {
      const auto y = row.template read<1>(index);
      const auto dy = row.template read<2>(index);
      for_each_lane<width>([&](int lane) {
        sum += convert<Real>(dy.values[lane]) * (row.log() ? 1 : convert<Real>(y.values[lane]));
      });
    });
    sum = team.reduce(sum, Sum{});

    team.share(row.count(), [&](std::int64_t index) {
      const auto outputs = row.template read<1>(index);
      const auto gradients = row.template read<2>(index);
      row.write(index, [&](int lane) {
        const auto y = convert<Real>(outputs.values[lane]);
        const auto dy = convert<Real>(gradients.values[lane]);
        return row.log() ? dy - (std::exp(y) * sum) : y * (dy - sum);
      });
    });
  }
};

}  // namespace cuactor::detail
