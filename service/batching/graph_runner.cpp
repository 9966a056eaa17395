#include <algorithm>
#include <cstring>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/service/batching/graph_runner.hpp>

namespace cuactor::detail {

GraphRunner::GraphRunner(const Device& device, BatchRecipe recipe, BatcherHandle::Model model,
                         std::shared_ptr<BatchCounters> counters)
    : device_(device),
      record_(&Handles::record(device)),
      input_shape_(std::span(recipe.shape.begin() + 1, recipe.shape.end())),
      dtype_(recipe.dtype),
      traits_{.kind = "row",
              .most_rows = recipe.buckets.back(),
              .bytes =
                  static_cast<std::size_t>(Layout::packed(input_shape_).count()) * size_of(dtype_)},
      strand_(Handles::record(recipe.compute).strand()),
      counters_(std::move(counters)),
      rows_(traits_.bytes, traits_.most_rows),
      model_(std::make_shared<BatcherHandle::Model>(std::move(model))),
      recipe_(std::move(recipe)) {}

Result<void> GraphRunner::prepare(const std::shared_ptr<Wakeup>& actor) {
  const std::uint64_t generation = record_->generation();
  CUACTOR_TRY(build(generation));
  rebuilds_.start(recipe_->compute.name(), generation);
  restarts_ = device_.on_restart([actor](const Stream& /*stream*/) {
    actor->notify();
    return Result<void>{};
  });
  actor->notify();  // For a restart that came before the hook did.
  return {};
}

Result<void> GraphRunner::check(std::span<const std::byte> values) const {
  CUACTOR_TRY(record_->status());
  if (values.size() != traits_.bytes) {
    return invalid("the input has {} elements, but input_shape {} has {}",
                   values.size() / size_of(dtype_), input_shape_, traits_.bytes / size_of(dtype_));
  }
  return {};
}

Result<void> GraphRunner::fill(RowInput& input, std::span<const std::byte> values) {
  Result<PinnedRow> row = rows_.take(*record_);
  CUACTOR_TRY(row);
  std::memcpy(row->data(), values.data(), values.size());
  input.row() = std::move(*row);
  return {};
}

void GraphRunner::dismiss() {
  if (!record_->is_inherited()) {
    rebuilds_.withdraw();
    forget_model();
  }
}

void GraphRunner::end() {
  running_.clear();
  graphs_.reset();
  restarts_.cancel();
  rebuilds_.withdraw();
  recipe_.reset();
  rows_.release();
  forget_model();
}

Result<void> GraphRunner::rebuild(std::uint64_t generation) {
  Result<void> built = build(generation);
  if (!built && generation != record_->generation()) {
    return {};  // Another restart is to blame.
  }
  rebuilds_.report(generation, built);  // First, so that whoever sees an input fail finds why.
  if (!built) {
    record_->log().error(within("Batcher", built.error()).message);
  }
  return built;
}

Result<void> GraphRunner::build(std::uint64_t generation) {
  graphs_.reset();
  uploaded_.clear();
  auto graphs = std::make_unique<BatchGraphs>(*recipe_);
  CUACTOR_TRY(graphs->build([this](const Recorder& to, TensorRef batch) {
    const std::scoped_lock lock(model_mutex_);
    const auto model = model_;  // It may drop the last handle.
    if (!model) {
      throw Exception({ErrorCode::stale_handle,
                       "the device restarted, and the model went with the last handle"});
    }
    return (*model)(to, std::move(batch));
  }));
  graphs_ = std::move(graphs);
  generation_ = generation;
  return {};
}

void GraphRunner::forget_model() {
  std::shared_ptr<BatcherHandle::Model> forgotten;  // Outlives the lock.
  std::unique_lock lock(model_mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    Strand::step_aside();  // The model may be waiting for a continuation behind this one.
    lock.lock();
  }
  forgotten.swap(model_);
}

void GraphRunner::forget_moved_rows(const BatchInputs& inputs) {
  const auto moved = std::ranges::mismatch(
      uploaded_, inputs, {}, {}, [](const auto& input) { return input->ticket().number; });
  uploaded_.erase(moved.in1, uploaded_.end());
}

void GraphRunner::upload(const BatchInputs& inputs, std::size_t end) {
  const auto row = [&](std::size_t index) -> PinnedRow& {
    return RowInput::of(inputs[index]).row();
  };
  std::size_t begin = uploaded_.size();
  for (std::size_t next = begin; next < end; ++next) {
    uploaded_.push_back(inputs[next]->ticket().number);
    if (next + 1 == end || !rows_.are_neighbours(row(next), row(next + 1))) {
      graphs_->upload(row(begin), begin, next + 1);
      begin = next + 1;
    }
  }
}

// It uploads the blocks that are full.
void GraphRunner::stage(const BatchInputs& waiting) {
  forget_moved_rows(waiting);
  const std::size_t most = std::min(waiting.size(), traits_.most_rows);
  std::size_t end = uploaded_.size();
  for (std::size_t next = end; next < most && waiting[next]->is_filled(); ++next) {
    end = rows_.ends_block(RowInput::of(waiting[next]).row()) ? next + 1 : end;
  }
  upload(waiting, end);
}

Future<void> GraphRunner::launch(const std::shared_ptr<Batch>& batch) {
  const BatchInputs& inputs = batch->inputs;
  batch->has_reached_device = true;
  const RequestLabel label(
      counters_->count_start(*batch, *std::ranges::lower_bound(recipe_->buckets, inputs.size())));
  forget_moved_rows(inputs);
  upload(inputs, inputs.size());
  uploaded_.clear();
  const auto entry = running_.emplace(batch.get(), graphs_->launch(inputs.size())).first;
  for (const auto& input : inputs) {
    RowInput::of(input).row() = {};
  }
  return entry->second.downloaded;
}

Result<void> GraphRunner::outcome_of(const BatchGraphs::Run& run) const {
  // The graph's error is the nearer to the cause. Only a refused download settles before it.
  Result<void> outcome = Futures::is_ready(run.replayed) && !run.replayed.get()
                             ? run.replayed.get().error()
                             : run.downloaded.get();
  if (!outcome && outcome.error().code != ErrorCode::device_lost &&
      record_->generation() != generation_) {
    return caused_by(ErrorCode::device_lost, "the device failed under the input's batch",
                     std::make_shared<const Error>(outcome.error()));
  }
  return outcome;
}

Result<void> GraphRunner::finish(const Batch& batch, const Result<void>& outcome) {
  const auto entry = running_.extract(&batch);
  if (entry.empty()) {
    return outcome;  // Its launch threw.
  }
  const BatchGraphs::Run& run = entry.mapped();
  graphs_->give_back(run.outputs);
  CUACTOR_TRY(outcome_of(run));
  const std::byte* values = run.outputs.data();
  for (const auto& input : batch.inputs) {
    RowInput::of(input).reply().store(values, graphs_->output_count());
    values += graphs_->output_bytes();
  }
  return {};
}

}  // namespace cuactor::detail
