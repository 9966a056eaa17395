#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "row.hpp"

namespace cuactor::bench {

using Clock = std::chrono::steady_clock;

/// The two sides take turns, so that a drift in clocks affects both. The first turn warms up.
inline constexpr int turns = 11;

inline double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

/// Gathers `per_turn` samples of each side in each turn.
template <class Ours, class Baseline>
Samples alternate(int per_turn, const Ours& ours, const Baseline& baseline,
                  int turn_count = turns) {
  Samples samples;
  for (int turn = 0; turn < turn_count; ++turn) {
    if (turn == 1) {
      samples = {};
    }
    std::generate_n(std::back_inserter(samples.ours), per_turn, ours);
    // The owner falls asleep, and leaves the driver to the baseline.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::generate_n(std::back_inserter(samples.baseline), per_turn, baseline);
  }
  return samples;
}

/// A function that waits for `pause`, then gives the time that `work` takes.
template <class Work>
auto timed(Clock::duration pause, const Work& work) {
  return [=] {
    for (const Clock::time_point end = Clock::now() + pause; Clock::now() < end;) {
    }
    const Clock::time_point start = Clock::now();
    work();
    return microseconds_since(start);
  };
}

/// A function that gives the time per call of `calls` calls of `enqueue` and then one of `finish`.
template <class Enqueue, class Finish>
auto pipelined(int calls, const Enqueue& enqueue, const Finish& finish) {
  return [=] {
    const Clock::time_point start = Clock::now();
    for (int call = 0; call < calls; ++call) {
      enqueue();
    }
    finish();
    return microseconds_since(start) / calls;
  };
}

/// The same after five calls that are not timed, as pytorch.py does it.
template <class Enqueue, class Finish>
auto warm_pipelined(int calls, const Enqueue& enqueue, const Finish& finish) {
  return [=] {
    pipelined(5, enqueue, finish)();
    return pipelined(calls, enqueue, finish)();
  };
}

inline auto synchronizing(const Device& gpu) {
  return [stream = gpu.default_stream()] { stream.synchronize().get().value(); };
}

inline double percentile(std::vector<double> samples, std::size_t percent) {
  std::ranges::sort(samples);
  return samples.at(samples.size() * percent / 100);
}

/// In the L2 norm, over as many values as `expected` has.
template <class T>
double relative_error(std::span<const T> actual, std::span<const float> expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    error += std::pow(static_cast<float>(actual[index]) - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  return std::sqrt(error / norm);
}

inline void require_right(bool is_right, const std::string& what) {
  if (!is_right) {
    throw std::runtime_error(what + " gave the wrong result");
  }
}

}  // namespace cuactor::bench
