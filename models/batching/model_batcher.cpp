#include <algorithm>
#include <functional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/models/batching/model_batcher.hpp>
#include <cuactor/models/batching/model_runner.hpp>
#include <cuactor/models/batching/probe.hpp>
#include <cuactor/service/batching/buckets.hpp>

namespace cuactor::detail::ir {
namespace {

std::size_t most_unanswered(const ModelOptions& options) {
  return options.most_running + std::min(options.most_waiting, SIZE_MAX - options.most_running);
}

std::string full_queue_message(const ModelOptions& options) {
  return fmt::format(
      "its queue is full, with {} runs that have no answer (most_running + most_waiting)",
      most_unanswered(options));
}

BatchPolicy batch_policy_of(const ModelOptions& options) {
  return {.queue = {.requests = most_unanswered(options), .bytes = SIZE_MAX},
          .when_full = full_queue_message(options),
          .max_delay = options.batching.max_delay,
          .most_running = options.most_running,
          .most_retries = options.batching.most_retries,
          .splits_failures = true,
          .runner_takes_singles = true};
}

/// That of its client, if its stream is one.
std::string name_in_metrics(const Session& session) {
  const std::shared_ptr<Budget> client = Senders::queue(session.stream()).budget();
  return client ? client->owner() : session.file().name;
}

}  // namespace

void check_batching(const Program& program) {
  const BatchingOptions& options = program.options().batching;
  const Result<void> checked = guarded([&] {
    static_cast<void>(InputPadding(program.file(), options));
    return check_batch_options(options.max_batch, options.max_delay, options.buckets);
  });
  if (!checked) {
    throw Exception(within(program.file().name, checked.error()));
  }
}

Future<std::shared_ptr<ModelBatcher>> ModelBatcher::start(std::shared_ptr<Session> session) {
  using Started = Result<std::shared_ptr<ModelBatcher>>;
  auto batcher = std::make_shared<ModelBatcher>(std::move(session));
  if (!batcher->rules().proofs().has_rows()) {
    return Futures::settled(Started(std::move(batcher)));
  }
  Future<void> turn = batcher->session()->new_strand_turn();
  return std::move(turn).then([held = std::move(batcher)](const Result<void>&) mutable -> Started {
    std::shared_ptr<ModelBatcher> model = std::move(held);
    const Result<void> probed = probe_batching(*model, {});
    return probed ? Started(std::move(model))
                  : within(model->session()->file().name, probed.error());
  });
}

ModelBatcher::ModelBatcher(std::shared_ptr<Session> session)
    : rules_(std::make_shared<BatchRules>(std::move(session))),
      counters_(std::make_shared<BatchCounters>(rules_->session()->device(),
                                                name_in_metrics(*rules_->session()),
                                                rules_->options().max_batch)),
      driver_(std::make_shared<BatchDriver>(
          rules_->session()->device(), batch_policy_of(rules_->session()->program().options()),
          std::make_shared<ModelRunner>(rules_, counters_), counters_)) {
  driver_->start_without_actor();
}

std::optional<std::string> ModelBatcher::why_not_batched() const {
  if (session()->device().is_inherited()) {
    return ForkGuard::inherited().message;
  }
  return rules_->proofs().why_not_batched();
}

ModelStatistics ModelBatcher::statistics() const {
  const BatchTotals totals = driver_->totals();
  ModelStatistics statistics{.batches = totals.counts.batches,
                             .runs = totals.counts.inputs,
                             .rows = totals.counts.rows,
                             .unused_rows = totals.counts.unused_rows,
                             .retries = totals.counts.retries,
                             .overloaded = totals.counts.overloaded,
                             .queue_time = totals.queue_time,
                             .run_time = totals.run_time,
                             .load = driver_->load()};
  statistics.by_size.reserve(totals.by_size.size());
  for (const BatchTotals::OfSize& size : totals.by_size) {
    statistics.by_size.push_back({size.rows, size.batches, size.time});
  }
  return statistics;
}

Result<void> ModelBatcher::check_caller() const {
  CUACTOR_TRY(session()->status());
  // Runs wait until the restart is over, and so for the hook.
  if (session()->is_called_by_hook()) {
    return invalid("a restart hook cannot run a model; warm it up from Device::watch_health");
  }
  return {};
}

void ModelBatcher::submit(Goal goal, RunValues inputs, const SendOptions& options,
                          QueuedRun::Answer answer) {
  BatchInput::Traits traits;
  for (const auto& [id, input] : inputs) {
    traits.bytes += input->host ? input->host->bytes().size() : 0;
    traits.survives_restarts = traits.survives_restarts && !input->tensor.is_set();
  }
  const ModelOptions& limits = session()->program().options();
  if (!traits.survives_restarts && *copying_ >= most_unanswered(limits)) {
    counters_->count_refusal();
    answer(Error{ErrorCode::overloaded, full_queue_message(limits)});
    return;
  }

  QueuedRun::Call call{.goal = goal,
                       .is_counted = goal == Goal::host_outputs || goal == Goal::device_outputs};
  Shapes shapes = rules_->shapes_of(inputs);
  if (rules_->proofs().has_rows() && !shapes.empty() && !shapes[0].empty()) {
    traits.rows = static_cast<std::size_t>(shapes[0][0]);
  }
  if (goal == Goal::preparation) {
    reshape_as_placed(inputs);
  } else if (goal == Goal::host_outputs && traits.survives_restarts) {
    call.placement = rules_->place(std::move(shapes));
  }
  if (call.placement) {
    traits.kind = call.placement->kind;
    traits.most_rows = call.placement->most_rows;
  }
  call.inputs = std::move(inputs);
  enqueue(std::move(traits), std::move(call), options, std::move(answer));
}

void ModelBatcher::reshape_as_placed(RunValues& inputs) {
  if (const std::optional<Placement> placed = rules_->place(rules_->shapes_of(inputs))) {
    const Shapes shapes = with_rows(placed->shapes, rules_->size_for(*placed, placed->rows, true));
    for (std::size_t index = 0; index < shapes.size(); ++index) {
      inputs.at(session()->file().graph.inputs[index])->shape = shapes[index];
    }
  }
}

Result<RunResult> ModelBatcher::run_aside(Goal goal, RunValues inputs, const SendOptions& options) {
  CUACTOR_TRY(check_caller());
  auto promise = std::make_shared<Promise<RunResult>>(nullptr);
  Future<RunResult> future = Futures::of(*promise);
  enqueue({.is_bounded = false}, {.goal = goal, .inputs = std::move(inputs)}, options,
          [promise](Result<RunResult> result) { promise->settle(std::move(result)); });
  return std::move(future).get();
}

void ModelBatcher::enqueue(BatchInput::Traits traits, QueuedRun::Call call,
                           const SendOptions& options, QueuedRun::Answer answer) {
  const std::shared_ptr<BatchInput> run =
      std::make_shared<QueuedRun>(std::move(traits), std::move(call), options, std::move(answer));
  const auto take_snapshots = [this, &run]() -> Result<void> {
    if (!run->traits().survives_restarts && !run->is_closed()) {
      QueuedRun::Call& entered = QueuedRun::call_of(run);
      entered.snapshots = Snapshots(session()->stream(), entered.inputs);
      ++*copying_;
      Futures::observe(entered.snapshots.taken(),
                       [copying = copying_](const Result<void>& /*taken*/) { --*copying; });
    }
    return {};
  };
  driver_->submit(run, WhenFull::refuse, take_snapshots);
}

}  // namespace cuactor::detail::ir
