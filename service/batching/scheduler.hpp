#pragma once

#include <algorithm>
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
  void use(std::unique_ptr<BatchGraphs> graphs, std::uint64_t generation) {
    graphs_ = std::move(graphs);
    generation_ = generation;
    uploaded_ = 0;
  }
  [[nodiscard]] bool has_graphs_of(std::uint64_t generation) const {
    return graphs_ && generation_ == generation;
  }

  /// Takes in what has happened: new inputs, withdrawn ones, and finished batches.
  Phase catch_up() {
    const Phase phase = queue_->take(waiting_);
    drop_withdrawn();
    while (!running_.empty() && Futures::is_ready(running_.front().run.downloaded)) {
      finish_oldest(outcome_of(running_.front().run));
    }
    return phase;
  }

  /// Sends the batches that are due, and uploads what it can of the next. Gives the time at which
  /// one becomes due by the clock alone.
  Clock::time_point launch(bool is_closing) {
    while (running_.size() < BatchGraphs::depth) {
      std::size_t filled = 0;
      Clock::time_point due = Clock::time_point::max();
      for (auto next = waiting_.begin(); next != waiting_.end() && filled < max_batch_; ++next) {
        if ((*next)->is_filled()) {
          ++filled;
          due = std::min(due, (*next)->due());
        }
      }
      // A part of a batch could only wait on a busy device, and callers that it had split up would
      // come back split up.
      const bool may_cut = filled > 0 && running_.empty();
      if (filled < max_batch_ && !(may_cut && (is_closing || Clock::now() >= due))) {
        upload_full_blocks();
        return may_cut ? due : Clock::time_point::max();
      }
      launch_one();
    }
    return Clock::time_point::max();
  }

  /// Each answer may have a thread to wake, so the actor gives few at a time.
  void answer(std::size_t most) {
    for (; most > 0 && !answers_.empty(); --most) {
      queue_->leave();  // First, so that whoever sees the future settle finds the room free.
      answers_.front().input->answer(answers_.front().outcome);
      answers_.pop_front();
    }
  }

  void fail_waiting(const Error& error) {
    for (const auto& input : std::exchange(waiting_, {})) {
      queue_->leave();
      input->withdraw(error);
    }
    uploaded_ = 0;
  }
  void fail_running(const Error& error) {
    while (!running_.empty()) {
      finish_oldest(error);
    }
  }

  [[nodiscard]] BatcherStatistics statistics() const {
    return {.batches = batches_,
            .inputs = inputs_,
            .unused_rows = unused_rows_,
            .overlapped_batches = overlapped_,
            .overloaded = queue_->overloaded(),
            .load = queue_->load()};
  }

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
  void drop_withdrawn() {
    std::size_t kept = 0;
    for (std::shared_ptr<BatchInput>& input : waiting_) {
      if (input->is_closed()) {
        uploaded_ = std::min(uploaded_, kept);
        queue_->leave();
      } else {
        waiting_[kept++].swap(input);
      }
    }
    waiting_.resize(kept);
  }

  /// Uploads `inputs` up to `end` to the rows of the same numbers, neighbours in one copy.
  void upload(const BatchInputs& inputs, std::size_t end) {
    while (uploaded_ < end) {
      const std::size_t begin = uploaded_++;
      while (uploaded_ < end && queue_->rows().are_neighbours(inputs[uploaded_ - 1]->row(),
                                                              inputs[uploaded_]->row())) {
        ++uploaded_;
      }
      graphs_->upload(inputs[begin]->row(), begin, uploaded_);
    }
  }

  void upload_full_blocks() {
    const std::size_t most = std::min(waiting_.size(), max_batch_);
    std::size_t end = uploaded_;
    for (std::size_t next = uploaded_; next < most && waiting_[next]->is_filled(); ++next) {
      end = queue_->rows().ends_block(waiting_[next]->row()) ? next + 1 : end;
    }
    upload(waiting_, end);
  }

  /// An input whose caller is still copying it is passed over.
  void launch_one() {
    BatchInputs inputs;
    for (auto next = waiting_.begin(); next != waiting_.end() && inputs.size() < max_batch_;
         ++next) {
      if (!(*next)->is_filled()) {
        continue;
      }
      std::shared_ptr<BatchInput> input = std::move(*next);
      if (const Result<void> claimed = input->claim()) {
        inputs.push_back(std::move(input));
      } else {
        input->withdraw(claimed.error());
        uploaded_ = std::min(uploaded_, inputs.size());
        queue_->leave();
      }
    }
    std::erase(waiting_, nullptr);
    if (inputs.empty()) {
      return;
    }
    upload(inputs, inputs.size());
    uploaded_ = 0;
    BatchGraphs::Run run = graphs_->launch(inputs.size());
    Futures::observe(run.downloaded,
                     [wakeup = wakeup_](const Result<void>& /*done*/) { wakeup->notify(); });
    for (const auto& input : inputs) {
      input->row() = {};
    }
    ++batches_;
    inputs_ += inputs.size();
    unused_rows_ += run.bucket - inputs.size();
    overlapped_ += running_.empty() ? 0 : 1;
    running_.push_back({std::move(inputs), std::move(run)});
  }

  [[nodiscard]] Result<void> outcome_of(const BatchGraphs::Run& run) const {
    // The graph's error is the nearer to the cause. Only a refused download settles before it.
    Result<void> outcome = Futures::is_ready(run.replayed) && !run.replayed.get()
                               ? run.replayed.get().error()
                               : run.downloaded.get();
    if (!outcome && outcome.error().code != ErrorCode::device_lost &&
        device_->generation() != generation_) {
      return caused_by(ErrorCode::device_lost, "the device failed under the input's batch",
                       std::make_shared<const Error>(outcome.error()));
    }
    return outcome;
  }

  void finish_oldest(const Result<void>& outcome) {
    const std::byte* values = running_.front().run.outputs.data();
    for (std::shared_ptr<BatchInput>& input : running_.front().inputs) {
      const Result<void> stored = guarded([&] {
        if (outcome) {
          input->store(values, graphs_->output_count());
        }
        return outcome;
      });
      values += graphs_->output_bytes();
      answers_.push_back({std::move(input), stored});
    }
    running_.pop_front();
  }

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
