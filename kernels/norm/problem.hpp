#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/norm/parameters.hpp>

namespace cuactor::detail {

/// Any norm, with x seen as [samples, groups, depth, positions]. A *set* is the elements that share
/// statistics: one group of one sample, or of all samples. Scale and bias have one figure per
/// *channel*, which is a group and a depth. A layer norm has one group and one position.
struct NormProblem {
  static NormProblem of(const Arguments& arguments);

  std::int64_t samples = 1;
  std::int64_t groups = 1;
  std::int64_t depth = 1;
  std::int64_t positions = 1;
  bool spans_batch = false;
  /// Whether this is a layer or RMS norm.
  bool trailing = false;
  /// False where the mean is taken to be zero.
  bool centred = true;
  /// Whether the running statistics stand in for x's own.
  bool frozen = false;
  double epsilon = 0;
  double momentum = 0;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t set_of(std::int64_t sample,
                                                        std::int64_t group) const {
    return spans_batch ? group : (sample * groups) + group;
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t channels() const { return groups * depth; }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t sets() const {
    return spans_batch ? groups : samples * groups;
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t set_size() const {
    return (spans_batch ? samples : 1) * depth * positions;
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE double next_running_mean(double old, double mean) const {
    return ((1 - momentum) * old) + (momentum * mean);
  }
  /// `variance` is the biased one.
  [[nodiscard]] CUACTOR_HOST_DEVICE double next_running_variance(double old,
                                                                 double variance) const {
    const auto size = static_cast<double>(set_size());
    return next_running_mean(old, variance * size / (size - 1));
  }
};

/// What to fill an output with when x has no elements.
struct EmptyNormOutput {
  std::size_t slot;
  double value;
};

std::vector<EmptyNormOutput> outputs_of_empty_norm(const Arguments& arguments);

}  // namespace cuactor::detail
