#pragma once

// A `Batcher` and a `Model` share the queue, the scheduler and the actor of this folder. This file
// has what differs between them: a few figures, and how a batch is staged, run and split.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/base/async/future.hpp>
#include <cuactor/service/batching/input.hpp>

namespace cuactor::detail {

/// How many shared batches may be unfinished: one that runs, and one that starts when it ends.
inline constexpr std::size_t batch_depth = 2;

struct BatchPolicy {
  QueueLimits queue{};
  /// The message of `overloaded`. By default, it gives the queue's figures.
  std::string when_full{};
  std::chrono::microseconds max_delay{};
  /// The most unfinished batches, with the inputs that go alone.
  std::size_t most_running = batch_depth;
  /// How often an input is sent again after the device has failed under it.
  std::size_t most_retries = 0;
  /// Whether the halves of a batch that has failed are sent again, to find the input to blame.
  bool splits_failures = false;
  /// Whether the runner takes care of a batch of one input: any thread may launch and finish it,
  /// and the runner claims the input itself, as late as it can.
  bool runner_takes_singles = false;
};

struct Batch {
  // These are set before its launch, and never change.
  BatchInputs inputs{};
  std::size_t rows = 0;
  std::uint64_t generation = 0;
  /// Whether another was unfinished.
  bool overlaps = false;

  // The runner sets these, before the future of its launch settles.
  bool has_reached_device = false;
  /// For one that has failed because its inputs turn out to need a batch each.
  bool must_go_singly = false;
  /// When `BatchCounters` counted it, if they have.
  std::optional<Clock::time_point> started{};
};

/// Takes batches to the device and back. The calls are the actor's, unless the policy says
/// otherwise. Only `rebuild` may wait.
class BatchRunner {
 public:
  virtual ~BatchRunner() = default;

  /// Whether it can launch batches in that generation of the device.
  virtual bool is_ready(std::uint64_t generation) = 0;
  /// If not: when to call `rebuild`, though no input waits.
  [[nodiscard]] virtual Clock::time_point rebuild_due(std::uint64_t /*generation*/) const {
    return Clock::time_point::max();
  }
  /// After a restart, while no batch is unfinished. The inputs that wait fail with its error.
  virtual Result<void> rebuild(std::uint64_t /*generation*/) { return {}; }

  /// A chance to upload ahead. The next batch is likely to start with these inputs.
  virtual void stage(const BatchInputs& /*waiting*/) {}
  virtual Future<void> launch(const std::shared_ptr<Batch>& batch) = 0;
  /// After that future has settled. With a success, each input then holds its outputs.
  virtual Result<void> finish(const Batch& /*batch*/, const Result<void>& outcome) {
    return outcome;
  }

  /// When the actor ends.
  virtual void end() {}
};

}  // namespace cuactor::detail
