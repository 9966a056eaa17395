#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include <cuactor/service/batching/graphs.hpp>
#include <cuactor/service/batching/input_queue.hpp>

namespace cuactor::detail {

/// Takes inputs from the queue through batches to their answers. It never waits. All calls but
/// `statistics` are the actor's.
class BatchScheduler {
 public:
  BatchScheduler(DeviceRecord& device, InputQueue& queue, std::size_t max_batch,
                 std::shared_ptr<Wakeup> wakeup)
      : device_(&device), queue_(&queue), max_batch_(max_batch), wakeup_(std::move(wakeup)) {}

  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] std::size_t running() const { return running_.size(); }
  [[nodiscard]] bool has_answers() const { return !answers_.empty(); }
  [[nodiscard]] bool is_idle() const { return !has_waiting() && running() == 0 && !has_answers(); }

  /// Only while no batch is running. `graphs` may be null.
  void use(std::unique_ptr<BatchGraphs> graphs, std::uint64_t generation);
  [[nodiscard]] bool has_graphs_of(std::uint64_t generation) const {
    return graphs_ && generation_ == generation;
  }

  /// Takes in what has happened: new inputs, withdrawn ones, and finished batches.
  Phase catch_up();

  /// Sends the batches that are due, and uploads what it can of the next. Gives the time at which
  /// one becomes due by the clock alone.
  Clock::time_point launch(bool is_closing);

  /// Each answer may have a thread to wake, so the actor gives few at a time.
  void answer(std::size_t most);
  void fail_waiting(const Error& error);
  void fail_running(const Error& error);
  [[nodiscard]] BatcherStatistics statistics() const;

 private:
  struct Batch {
    BatchInputs inputs;
    BatchGraphs::Run run;
  };
  struct Answer {
    std::shared_ptr<BatchInput> input;
    Result<void> outcome;
  };

  /// Those behind a withdrawn input move up a row, and so are uploaded again.
  void drop_withdrawn();

  /// Uploads `inputs` up to `end` to the rows of the same numbers, neighbours in one copy.
  void upload(const BatchInputs& inputs, std::size_t end);
  void upload_full_blocks();

  /// An input whose caller is still copying it is passed over.
  void launch_one();
  [[nodiscard]] Result<void> outcome_of(const BatchGraphs::Run& run) const;
  void finish_oldest(const Result<void>& outcome);

  DeviceRecord* device_;
  InputQueue* queue_;
  std::size_t max_batch_;
  std::shared_ptr<Wakeup> wakeup_;
  std::unique_ptr<BatchGraphs> graphs_;
  std::uint64_t generation_ = 0;

  /// In the order of their coming. The first `uploaded_` are in those rows of the staging tensor.
  BatchInputs waiting_;
  std::size_t uploaded_ = 0;
  std::deque<Batch> running_;
  std::deque<Answer> answers_;

  std::atomic<std::uint64_t> batches_{0};
  std::atomic<std::uint64_t> inputs_{0};
  std::atomic<std::uint64_t> unused_rows_{0};
  std::atomic<std::uint64_t> overlapped_{0};
};

}  // namespace cuactor::detail
