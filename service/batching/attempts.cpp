#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/attempts.hpp>

namespace cuactor::detail {

BatchAttempts::Launched BatchAttempts::launch(BatchInputs inputs, bool overlaps) const {
  const bool claims = inputs.size() > 1 || !policy_->runner_takes_singles;
  auto batch = std::make_shared<Batch>();
  batch->generation = device_->generation();
  batch->overlaps = overlaps;
  for (std::shared_ptr<BatchInput>& input : inputs) {
    if (const Result<void> wanted = claims ? input->claim() : input->status(); !wanted) {
      input->withdraw(wanted.error());
    }
    if (input->is_closed()) {
      input->leave();
    } else {
      batch->rows += input->traits().rows;
      batch->inputs.push_back(std::move(input));
    }
  }
  if (batch->inputs.empty()) {
    return {};
  }
  Result<Future<void>> done = guarded([&] { return Result<Future<void>>(runner_->launch(batch)); });
  return {std::move(batch), done ? std::move(*done) : Futures::settled<void>(done.error())};
}

BatchAttempts::Verdict BatchAttempts::finish(const Batch& batch,
                                             const Result<void>& outcome) const {
  Verdict verdict{.outcome = guarded([&] { return runner_->finish(batch, outcome); })};
  counters_->count_end(batch);
  if (verdict.outcome) {
    verdict.answered = batch.inputs;
  } else if (const Result<void> open = device_->status(); !open) {
    // It is too late to find the input to blame, and the batch's error may quote that one's values.
    if (policy_->splits_failures && batch.inputs.size() > 1) {
      verdict.outcome = open;
    }
    verdict.answered = batch.inputs;
  } else if (verdict.outcome.error().code == ErrorCode::device_lost) {
    sort_out_loss(batch, verdict);
  } else {
    sort_out_failure(batch, verdict);
  }
  for (const BatchInputs& repeat : verdict.repeats) {
    for (const auto& input : repeat) {
      BatchInput::History& history = input->history();
      history.was_put_back = true;
      history.was_sent = history.was_sent || batch.has_reached_device;
      history.waiting_since = batch.started ? Clock::now() : history.waiting_since;
      input->unclaim();
    }
  }
  return verdict;
}

// Halving finds one bad input among n in about 2 log n batches, and suits a lack of memory too.
void BatchAttempts::sort_out_failure(const Batch& batch, Verdict& verdict) const {
  const BatchInputs& inputs = batch.inputs;
  if (inputs.size() == 1 || !policy_->splits_failures) {
    verdict.answered = inputs;
  } else if (batch.must_go_singly) {
    for (const auto& input : inputs) {
      verdict.repeats.push_back({input});
    }
  } else {
    const auto middle = inputs.begin() + (std::ssize(inputs) / 2);
    verdict.repeats.emplace_back(inputs.begin(), middle);
    verdict.repeats.emplace_back(middle, inputs.end());
  }
}

// Here each halving would cost a restart, and each restart would cost the innocent a retry. So the
// inputs go one at a time.
void BatchAttempts::sort_out_loss(const Batch& batch, Verdict& verdict) const {
  // Only an input that goes alone may fail to survive.
  if (!batch.inputs.front()->traits().survives_restarts) {
    verdict.answered = batch.inputs;
    return;
  }
  if (!batch.has_reached_device && device_->generation() != batch.generation) {
    verdict.repeats.push_back(batch.inputs);
    return;
  }
  for (const auto& input : batch.inputs) {
    if (++input->history().losses <= policy_->most_retries) {
      verdict.repeats.push_back({input});
    } else {
      verdict.answered.push_back(input);
    }
  }
}

}  // namespace cuactor::detail
