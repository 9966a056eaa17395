#include <algorithm>
#include <iterator>
#include <utility>

#include <cuactor/service/batching/scheduler.hpp>

namespace cuactor::detail {

Phase BatchScheduler::catch_up() {
  InputQueue::News news = queue_->take();
  lone_kind_ = std::move(news.lone_kind);
  for (std::shared_ptr<BatchInput>& input : news.arrivals) {
    BatchInputs& list =
        input->history().was_put_back ? repeats_.emplace_back() : waiting_[input->traits().kind];
    list.push_back(std::move(input));
  }
  finish_ready_batches();
  if (news.has_withdrawals) {
    drop_withdrawn();
  }
  return news.phase;
}

void BatchScheduler::finish_ready_batches() {
  // It looks at the newest first. If two end meanwhile, it then cannot see only the later one.
  std::vector<BatchAttempts::Launched> ended;
  for (auto next = running_.end(); next != running_.begin();) {
    if (Futures::is_ready((--next)->done)) {
      ended.insert(ended.begin(), std::move(*next));
      next = running_.erase(next);
    }
  }
  for (const BatchAttempts::Launched& launched : ended) {
    BatchAttempts::Verdict verdict = attempts_->finish(*launched.batch, launched.done.get());
    for (std::shared_ptr<BatchInput>& input : verdict.answered) {
      answers_.push_back({std::move(input), verdict.outcome});
    }
    std::ranges::move(verdict.repeats, std::back_inserter(repeats_));
  }
}

void BatchScheduler::drop_withdrawn() {
  const auto is_withdrawn = [](const std::shared_ptr<BatchInput>& input) {
    const bool is_closed = input->is_closed();
    if (is_closed) {
      input->leave();
    }
    return is_closed;
  };
  for (auto& [kind, inputs] : waiting_) {
    std::erase_if(inputs, is_withdrawn);
  }
  for (BatchInputs& inputs : repeats_) {
    std::erase_if(inputs, is_withdrawn);
  }
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
  std::erase_if(repeats_, [](const BatchInputs& inputs) { return inputs.empty(); });
}

Clock::time_point BatchScheduler::launch(bool is_closing) {
  for (;;) {
    Clock::time_point due = Clock::time_point::max();
    if (!(repeats_.empty() ? launch_oldest(is_closing, due) : launch_repeat())) {
      return due;
    }
  }
}

BatchScheduler::Candidate BatchScheduler::candidate_among(BatchInputs& inputs, BatchInputs* taken) {
  Candidate found;
  std::size_t rows = 0;
  auto next = inputs.begin();
  for (; next != inputs.end() && !found.is_full; ++next) {
    if (!(*next)->is_filled()) {
      continue;
    }
    const bool is_first = found.oldest == nullptr;
    found.oldest = is_first ? next->get() : found.oldest;
    const BatchInput::Traits& first = found.oldest->traits();
    rows += (*next)->traits().rows;
    found.is_full = first.kind.empty() || rows >= first.most_rows;
    if (taken != nullptr && (is_first || rows <= first.most_rows)) {
      taken->push_back(std::move(*next));
    }
  }
  if (taken != nullptr) {
    inputs.erase(std::remove(inputs.begin(), next, nullptr), next);
  }
  return found;
}

template <class Matches>
std::size_t BatchScheduler::count_running(const Matches& matches) const {
  std::size_t count = lone_kind_ && matches(*lone_kind_) ? 1 : 0;
  for (const BatchAttempts::Launched& launched : running_) {
    count += matches(launched.batch->inputs.front()->traits().kind) ? 1 : 0;
  }
  return count;
}

bool BatchScheduler::has_room_for(const BatchInput& input) const {
  // A suspect has the batcher to itself, so that it takes no other input down with it.
  if (!running_.empty() && running_.front().batch->inputs.front()->is_suspect()) {
    return false;
  }
  if (running() >= (input.is_suspect() ? 1 : policy_->most_running)) {
    return false;
  }
  return input.traits().kind.empty() ||
         count_running([](const std::string& kind) { return !kind.empty(); }) < batch_depth;
}

bool BatchScheduler::launch_repeat() {
  if (!has_room_for(*repeats_.front().front())) {
    return false;
  }
  BatchInputs inputs = std::move(repeats_.front());
  repeats_.pop_front();
  send(std::move(inputs));
  return true;
}

// Of the batches that could go, that with the oldest input does. So no kind starves.
bool BatchScheduler::launch_oldest(bool is_closing, Clock::time_point& due) {
  const Clock::time_point now = Clock::now();
  Candidate best;
  for (auto& [kind, inputs] : waiting_) {
    const Candidate next = has_room_for(*inputs.front()) ? candidate_among(inputs) : Candidate{};
    if (next.oldest == nullptr) {
      continue;
    }
    // Behind one of its kind, a part of a batch could only wait on the device, and callers that it
    // had split up would come back split up.
    const BatchInput& oldest = *next.oldest;
    const bool may_cut =
        count_running([&](const std::string& other) { return other == oldest.traits().kind; }) == 0;
    if (!next.is_full && !(may_cut && (is_closing || now >= oldest.ticket().due))) {
      due = may_cut ? std::min(due, oldest.ticket().due) : due;
      runner_->stage(inputs);
    } else if (best.oldest == nullptr || oldest.ticket().number < best.oldest->ticket().number) {
      best = next;
    }
  }
  if (best.oldest == nullptr) {
    return false;
  }
  const auto entry = waiting_.find(best.oldest->traits().kind);
  BatchInputs taken;
  candidate_among(entry->second, &taken);
  if (entry->second.empty()) {
    waiting_.erase(entry);
  }
  send(std::move(taken));
  return true;
}

void BatchScheduler::send(BatchInputs inputs) {
  BatchAttempts::Launched launched = attempts_->launch(std::move(inputs), running() > 0);
  if (launched.batch) {
    Futures::observe(launched.done,
                     [wakeup = wakeup_](const Result<void>& /*done*/) { wakeup->notify(); });
    running_.push_back(std::move(launched));
  }
}

void BatchScheduler::answer(std::size_t most) {
  for (; most > 0 && !answers_.empty(); --most) {
    answers_.front().input->answer(answers_.front().outcome);
    answers_.pop_front();
  }
}

void BatchScheduler::fail_waiting(const Error& error) {
  for (auto& [kind, inputs] : std::exchange(waiting_, {})) {
    repeats_.push_back(std::move(inputs));
  }
  for (const BatchInputs& inputs : std::exchange(repeats_, {})) {
    for (const auto& input : inputs) {
      input->leave();
      input->withdraw(error);
    }
  }
}

void BatchScheduler::fail_running(const Error& error) {
  for (const BatchAttempts::Launched& launched : std::exchange(running_, {})) {
    for (const auto& input : launched.batch->inputs) {
      answers_.push_back({input, error});
    }
  }
}

}  // namespace cuactor::detail
