#pragma once

// A norm's tensors as its kernels read and write them.

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/norm/cuda/passes.hpp>

namespace cuactor::detail {

template <class T>
struct NormOperands {
  using Real = Accumulator<T>;
  using Widened = typename Pack<T>::Widened;

  NormProblem problem;
  std::int64_t group_distance;
  NormAddresses addresses;

  [[nodiscard]] __device__ T* tensor(std::size_t slot) const {
    return static_cast<T*>(addresses.tensors[slot]);
  }
  [[nodiscard]] __device__ Real* statistic(std::size_t slot) const {
    return static_cast<Real*>(addresses.tensors[slot]);
  }
  [[nodiscard]] __device__ SetFigures<Real>& figures(std::int64_t set) const {
    return static_cast<SetFigures<Real>*>(addresses.figures)[set];
  }

  [[nodiscard]] __device__ Real scale(std::int64_t channel) const {
    return tensor(NormSlot::scale) != nullptr ? widen(tensor(NormSlot::scale)[channel]) : 1;
  }
  [[nodiscard]] __device__ Real bias(std::int64_t channel) const {
    return tensor(NormSlot::bias) != nullptr ? widen(tensor(NormSlot::bias)[channel]) : 0;
  }

  /// Multiplies the components by the scales of the channels from `first` on.
  __device__ void scale_across(Widened& values, std::int64_t first, bool vector,
                               int components) const {
    if (const T* scales = tensor(NormSlot::scale)) {
      const Widened factors = Pack<T>::load(scales + first, vector, components).widened();
      static_for<full_width<T>>([&](int component) { values[component] *= factors[component]; });
    }
  }
  __device__ void bias_across(Widened& values, std::int64_t first, bool vector,
                              int components) const {
    if (const T* biases = tensor(NormSlot::bias)) {
      const Widened terms = Pack<T>::load(biases + first, vector, components).widened();
      static_for<full_width<T>>([&](int component) { values[component] += terms[component]; });
    }
  }

  /// What the forward pass normalises.
  [[nodiscard]] __device__ Widened input(const Pack<T>& x, const Pack<T>& residual) const {
    return (tensor(NormSlot::residual) != nullptr ? x + residual : x).widened();
  }

  /// A set's first input. Sums are taken of the distances from it, so a large mean costs no digits.
  [[nodiscard]] __device__ Real pivot_at(std::int64_t offset) const {
    if (!problem.centred) {
      return 0;
    }
    const Real value = widen(tensor(NormSlot::x)[offset]);
    const T* residual = tensor(NormSlot::residual);
    return residual != nullptr ? added(value, widen(residual[offset])) : value;
  }
  [[nodiscard]] __device__ Real pivot(std::int64_t sample, std::int64_t group) const {
    const std::int64_t start =
        problem.spans_batch ? 0 : sample * problem.channels() * problem.positions;
    return pivot_at(start + (group * group_distance));
  }

  /// The statistics that the request reads: the running ones, or those saved for a backward pass.
  [[nodiscard]] __device__ Real given_mean(std::int64_t set) const {
    const Real* means =
        problem.frozen ? statistic(NormSlot::running_mean) : statistic(NormSlot::mean);
    return problem.centred ? means[set] : 0;
  }
  [[nodiscard]] __device__ Real given_inverse_deviation(std::int64_t set) const {
    return problem.frozen ? inverse_deviation(statistic(NormSlot::running_variance)[set])
                          : statistic(NormSlot::inverse_deviation)[set];
  }

  [[nodiscard]] __device__ Real inverse_deviation(Real variance) const {
    return rsqrt(variance + static_cast<Real>(problem.epsilon));
  }
  __device__ void save(std::int64_t set, Real mean, Real inverse) const {
    if (Real* means = statistic(NormSlot::mean)) {
      means[set] = mean;
    }
    if (Real* inverses = statistic(NormSlot::inverse_deviation)) {
      inverses[set] = inverse;
    }
  }

  /// From a set's sums about `pivot`. With `record`, it writes the saved and running statistics.
  [[nodiscard]] __device__ SetFigures<Real> finish_statistics(std::int64_t set, double pivot,
                                                              const PartialSums& sums,
                                                              bool record) const {
    const auto size = static_cast<double>(problem.set_size());
    const double remainder = sums.first / size;
    const double mean = pivot + remainder;
    const double difference = (sums.second / size) - (remainder * remainder);
    const double variance = difference < 0 ? 0 : difference;
    const auto centre = static_cast<Real>(mean);
    const Real inverse = inverse_deviation(static_cast<Real>(variance));
    if (record) {
      // Both are loaded before the first store, so that they arrive together.
      Real* means = statistic(NormSlot::running_mean);
      Real* variances = statistic(NormSlot::running_variance);
      const Real old_mean = means != nullptr ? means[set] : 0;
      const Real old_variance = variances != nullptr ? variances[set] : 0;
      save(set, centre, inverse);
      if (means != nullptr) {
        means[set] = static_cast<Real>(problem.next_running_mean(old_mean, mean));
      }
      if (variances != nullptr) {
        variances[set] = static_cast<Real>(problem.next_running_variance(old_variance, variance));
      }
    }
    return {centre, static_cast<Real>((pivot - centre) + remainder), inverse};
  }

  __device__ void save_gradients(std::int64_t channel, const PartialSums& sums) const {
    if (T* dbias = tensor(NormSlot::dbias)) {
      dbias[channel] = convert<T>(sums.first);
    }
    if (T* dscale = tensor(NormSlot::dscale)) {
      dscale[channel] = convert<T>(sums.second);
    }
  }

  __device__ static Real added(Real x, Real residual) { return widen(convert<T>(x + residual)); }
};

}  // namespace cuactor::detail
