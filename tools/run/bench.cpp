#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include <fmt/format.h>

#include "bench.hpp"
#include "progress.hpp"
#include "steps.hpp"

namespace run {
namespace {

using Clock = std::chrono::steady_clock;

/// At least `least` runs, and at most `most`, as many as start within `time`.
struct Repeats {
  std::size_t least = 0;
  std::size_t most = 0;
  std::chrono::milliseconds time{};
};

/// A shape gets its graph only once it has recurred, so the first repeats do not count.
constexpr Repeats warm_up{.least = 1, .most = 200, .time = std::chrono::milliseconds(500)};
constexpr Repeats measured{.least = 3, .most = 1000, .time = std::chrono::seconds(2)};

/// The times of the runs, from the fastest to the slowest.
std::vector<Clock::duration> repeat(const cuactor::Model& model, const Inputs& inputs,
                                    const Repeats& repeats) {
  const Progress progress("timing the model");
  std::vector<Clock::duration> times;
  const Clock::time_point end = Clock::now() + repeats.time;
  while (times.size() < repeats.least || (times.size() < repeats.most && Clock::now() < end)) {
    const Clock::time_point start = Clock::now();
    const cuactor::ModelOutputs outputs = model.run(inputs).get().value();
    times.push_back(Clock::now() - start);
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

cuactor::ModelOutputs time_runs(const cuactor::Model& model, const Inputs& inputs) {
  const Clock::time_point start = Clock::now();
  cuactor::ModelOutputs outputs = await("running the model", model.run(inputs));
  fmt::print("\nTime of a run, from host arrays to host arrays\n  first   {}\n",
             format_time(Clock::now() - start));

  repeat(model, inputs, warm_up);
  const std::vector<Clock::duration> times = repeat(model, inputs, measured);
  const auto percentile = [&](std::size_t percent) {
    return format_time(times[((times.size() - 1) * percent + 50) / 100]);
  };
  fmt::print("  median  {}, of {} later runs\n", percentile(50), times.size());
  fmt::print("  spread  {} to {} for the middle 80%, and {} to {} for all\n", percentile(10),
             percentile(90), percentile(0), percentile(100));
  return outputs;
}

}  // namespace run
