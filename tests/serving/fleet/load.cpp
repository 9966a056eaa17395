// Keeps a model on other machines busy, and checks every answer. load_options.cpp has the usage.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include "samples.hpp"

namespace cuactor::test::fleet {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

std::atomic<bool> is_told_to_stop{false};

/// How the runs have ended. Thread-safe.
class Tally {
 public:
  void add(const Result<ModelOutputs>& outputs, bool is_right, Milliseconds time) {
    const std::scoped_lock lock(mutex_);
    if (outputs) {
      wrong_ += is_right ? 0 : 1;
      answered_ms_.push_back(time.count());
      return;
    }
    Failures& failures = failures_[outputs.error().code];
    failures.ms.push_back(time.count());
    failures.example = outputs.error().message;
  }

  /// Says whether all went well.
  bool print(std::chrono::duration<double> time) {
    const std::scoped_lock lock(mutex_);
    const double rate = static_cast<double>(answered_ms_.size()) / time.count();
    fmt::print("answered {} in {:.1f} s, {:.0f} a second; {}\nwrong {}\n", answered_ms_.size(),
               time.count(), rate, percentiles(answered_ms_), wrong_);
    for (auto& [code, failures] : failures_) {
      fmt::print("{} {}; {}; such as: {}\n", to_string(code), failures.ms.size(),
                 percentiles(failures.ms), failures.example);
    }
    return !answered_ms_.empty() && wrong_ == 0 && failures_.empty();
  }

 private:
  struct Failures {
    std::vector<double> ms;
    std::string example;
  };

  static std::string percentiles(std::vector<double>& ms) {
    std::ranges::sort(ms);
    const auto at = [&](std::size_t in_1000) {
      return ms.empty() ? 0 : ms[(ms.size() - 1) * in_1000 / 1000];
    };
    return fmt::format("ms: p50 {:.2f}, p90 {:.2f}, p99 {:.2f}, p99.9 {:.2f}, most {:.2f}", at(500),
                       at(900), at(990), at(999), at(1000));
  }

  std::mutex mutex_;
  std::vector<double> answered_ms_;
  std::size_t wrong_ = 0;
  std::map<ErrorCode, Failures> failures_;
};

void run_once(const RemoteModel& model, const Sample& sample, const LoadOptions& options,
              Tally& tally) {
  const Clock::time_point sent = Clock::now();
  SendOptions send;
  if (options.deadline_ms) {
    send.deadline = sent + std::chrono::round<Clock::duration>(Milliseconds(*options.deadline_ms));
  }
  const Result<ModelOutputs> outputs = model.run(sample.inputs, send).get();
  const Milliseconds time = Clock::now() - sent;
  tally.add(outputs, outputs && sample.matches(*outputs, options.tolerance), time);
}

bool run_load(const LoadOptions& options) {
  const RemoteModel model =
      RemoteModel::connect(options.addresses, {options.model}, options.remote).get().value();
  const std::vector<Sample> samples = make_samples(model, options);
  std::signal(SIGTERM, [](int) { is_told_to_stop = true; });

  Tally tally;
  std::atomic<std::size_t> sent{0};
  const Clock::time_point began = Clock::now();
  const auto call = [&] {
    while (!is_told_to_stop && Clock::now() - began < Milliseconds(1000 * options.seconds)) {
      run_once(model, samples[sent++ % samples.size()], options, tally);
    }
  };
  std::vector<std::jthread> callers(options.callers);
  std::ranges::generate(callers, [&] { return std::jthread(call); });
  callers.clear();
  const bool is_good = tally.print(Clock::now() - began);

  for (std::size_t index = 0; options.abandons && index < samples.size(); ++index) {
    static_cast<void>(model.run(samples[index].inputs));
  }
  return is_good;
}

}  // namespace
}  // namespace cuactor::test::fleet

int main(int count, char** arguments) {
  using namespace cuactor::test::fleet;
  if (count < 3) {
    std::fputs(usage, stderr);
    return 2;
  }
  try {
    return run_load(parse_load_options({arguments + 1, arguments + count})) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "fleet-load: {}\n", error.what());
    return 2;
  }
}
