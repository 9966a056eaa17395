#include <algorithm>
#include <utility>

#include <cuactor/service/batching/scheduler.hpp>

namespace cuactor::detail {

void BatchScheduler::use(std::unique_ptr<BatchGraphs> graphs, std::uint64_t generation) {
  graphs_ = std::move(graphs);
  generation_ = generation;
  uploaded_ = 0;
}

Phase BatchScheduler::catch_up() {
  const Phase phase = queue_->take(waiting_);
  drop_withdrawn();
  while (!running_.empty() && Futures::is_ready(running_.front().run.downloaded)) {
    finish_oldest(outcome_of(running_.front().run));
  }
  return phase;
}

Clock::time_point BatchScheduler::launch(bool is_closing) {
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

void BatchScheduler::answer(std::size_t most) {
  for (; most > 0 && !answers_.empty(); --most) {
    queue_->leave();  // First, so that whoever sees the future settle finds the room free.
    answers_.front().input->answer(answers_.front().outcome);
    answers_.pop_front();
  }
}

void BatchScheduler::fail_waiting(const Error& error) {
  for (const auto& input : std::exchange(waiting_, {})) {
    queue_->leave();
    input->withdraw(error);
  }
  uploaded_ = 0;
}

void BatchScheduler::fail_running(const Error& error) {
  while (!running_.empty()) {
    finish_oldest(error);
  }
}

BatcherStatistics BatchScheduler::statistics() const {
  return {.batches = batches_,
          .inputs = inputs_,
          .unused_rows = unused_rows_,
          .overlapped_batches = overlapped_,
          .overloaded = queue_->overloaded(),
          .load = queue_->load()};
}

void BatchScheduler::drop_withdrawn() {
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

void BatchScheduler::upload(const BatchInputs& inputs, std::size_t end) {
  while (uploaded_ < end) {
    const std::size_t begin = uploaded_++;
    while (uploaded_ < end &&
           queue_->rows().are_neighbours(inputs[uploaded_ - 1]->row(), inputs[uploaded_]->row())) {
      ++uploaded_;
    }
    graphs_->upload(inputs[begin]->row(), begin, uploaded_);
  }
}

void BatchScheduler::upload_full_blocks() {
  const std::size_t most = std::min(waiting_.size(), max_batch_);
  std::size_t end = uploaded_;
  for (std::size_t next = uploaded_; next < most && waiting_[next]->is_filled(); ++next) {
    end = queue_->rows().ends_block(waiting_[next]->row()) ? next + 1 : end;
  }
  upload(waiting_, end);
}

void BatchScheduler::launch_one() {
  BatchInputs inputs;
  for (auto next = waiting_.begin(); next != waiting_.end() && inputs.size() < max_batch_; ++next) {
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

Result<void> BatchScheduler::outcome_of(const BatchGraphs::Run& run) const {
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

void BatchScheduler::finish_oldest(const Result<void>& outcome) {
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

}  // namespace cuactor::detail
