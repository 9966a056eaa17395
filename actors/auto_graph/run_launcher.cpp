#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/actors/auto_graph/run_launcher.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_resources.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/nvtx.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t most_block_sets = 4;

bool allocates(const Box* box) {
  return box->purpose() == Purpose::allocation;
}

std::size_t size_of_block(const Box* allocation) {
  return allocation->arguments().tensors[0].bytes();
}

}  // namespace

RunLauncher::RunLauncher(StreamRecord& record, StreamResources& resources)
    : record_(&record), resources_(&resources), is_profiled_(has_profiler()) {}

RunLauncher::Verdict RunLauncher::launch(const std::deque<Queued>& backlog, std::size_t room) {
  const std::uint64_t first = backlog.front().sequence;
  if (waiting_ == first && room < run_.boxes.size()) {
    return {.waits = true};
  }
  if (waiting_ != first) {
    // Half the window, so that one run is launched while another is running.
    find_run(backlog, record_->device().options().launch_window / 2, resources_->generation(),
             run_);
  }
  const std::size_t length = run_.boxes.size();
  RunForm* form = length == 0 ? nullptr : history_.find(run_.form);
  const bool is_replayed = form != nullptr && form->is_brief;
  if (is_replayed && room < length) {
    waiting_ = first;
    return {.waits = true};
  }
  next_look_ = first + (length == 0 ? run_.skip : length);
  history_.earn(length);
  if (form != nullptr) {
    history_.watch(run_.form, first, first + length - 1);
  }
  if (!is_replayed) {
    return {};
  }
  const bool claimed = std::ranges::all_of(run_.boxes, [](Box* box) { return !!box->claim(); });
  if (std::shared_ptr<Held> held = claimed ? replay(*form) : nullptr) {
    return {.launched = length, .held = std::move(held)};
  }
  resources_->end_launch();
  resources_->take_shortage();
  std::ranges::for_each(run_.boxes, &Box::unclaim);
  return {};
}

std::shared_ptr<RunLauncher::Held> RunLauncher::replay(RunForm& form) {
  auto held = std::make_shared<Held>();
  const Result<void> launched = guarded([&]() -> Result<void> {
    if (!allocate(form)) {
      return Error{};
    }
    std::ranges::for_each(run_.boxes, &Box::locate);
    const bool is_found = find_graph(form, *held);
    if (!is_found && !capture(form, *held)) {
      return Error{};
    }
    record_->count_graph_lookup(is_found);
    std::optional<NvtxRange> range;
    if (is_profiled_) [[unlikely]] {
      range.emplace("automatic graph");
    }
    return resources_->stream().launch(held->graph->graph());
  });
  // Only now, so that requests that are launched alone after all find nothing changed.
  for (auto& [storage, memory] : std::exchange(allocated_, {})) {
    if (launched) {
      storage->set_memory(std::move(memory));
    } else {
      storage->propose(nullptr);
    }
  }
  return launched ? held : nullptr;
}

// Only where memory is ample, since a request that is launched alone can wait for it.
bool RunLauncher::allocate(RunForm& form) {
  Context& context = resources_->context();
  std::vector<Box*> allocations;
  std::size_t bytes = form.workspace_bytes;
  for (Box* box : run_.boxes) {
    if (allocates(box)) {
      allocations.push_back(box);
      bytes += std::min(size_of_block(box), context.memory_limit());
    }
  }
  const std::shared_ptr<Budget> budget = record_->budget();
  const auto allowance = budget ? budget->in(resources_->generation()) : nullptr;
  if (bytes > (context.memory_limit() - context.live_bytes()) / 4 ||
      (allowance && bytes > (allowance->limit - allowance->live_bytes) / 4)) {
    return false;
  }
  if (allocations.empty()) {
    return true;
  }

  auto set = std::ranges::find_if(form.block_sets, [&](const std::vector<void*>& blocks) {
    return blocks.size() == allocations.size() && context.has_spare(blocks);
  });
  if (set == form.block_sets.end()) {
    if (form.block_sets.size() == most_block_sets) {
      form.block_sets.erase(form.block_sets.begin());
    }
    set = form.block_sets.emplace(form.block_sets.end(), allocations.size(), nullptr);
  }
  for (std::size_t index = 0; index < allocations.size(); ++index) {
    Storage& storage = *allocations[index]->operands()[0].storage;
    Result<Memory> memory = context.allocate(
        size_of_block(allocations[index]), resources_->stream(),
        storage.budget() ? storage.budget()->in(resources_->generation()) : nullptr, (*set)[index]);
    if (!memory) {
      return false;
    }
    (*set)[index] = memory->get();
    storage.propose(memory->get());
    allocated_.emplace_back(&storage, std::move(*memory));
  }
  return true;
}

bool RunLauncher::find_graph(RunForm& form, Held& held) {
  const Result<void*> workspace = resources_->workspace(form.workspace_bytes);
  if (!workspace) {
    return false;
  }
  const auto found = std::ranges::find_if(
      form.graphs, [&](const auto& graph) { return graph->suits(run_.boxes, *workspace); });
  if (found == form.graphs.end()) {
    return false;
  }
  held.graph = *found;
  form.graphs.erase(found);
  if (!held.graph->hold_plans(held.plans) ||
      !held.graph->update(resources_->stream(), run_.boxes, held.plans, *workspace)) {
    return false;
  }
  form.graphs.push_front(held.graph);
  return true;
}

bool RunLauncher::capture(RunForm& form, Held& held) {
  held.plans.assign(run_.boxes.size(), nullptr);
  for (std::size_t index = 0; index < run_.boxes.size(); ++index) {
    const Box& box = *run_.boxes[index];
    if (allocates(&box) || box.arguments().routine ||
        !box.kind()->kernel->needs_plan(resources_->stream().backend())) {
      continue;
    }
    held.plans[index] = resources_->cached_plan(*box.kind(), box.arguments());
    if (!held.plans[index]) {
      return false;
    }
    form.workspace_bytes = std::max(form.workspace_bytes, held.plans[index]->workspace_bytes());
  }
  const Result<void*> workspace = resources_->workspace(form.workspace_bytes);
  if (!workspace || !history_.afford_capture(run_.boxes.size())) {
    return false;
  }
  Result<std::shared_ptr<CapturedRun>> graph = CapturedRun::capture(
      resources_->context(), resources_->stream(), run_.boxes, held.plans, *workspace);
  if (!graph) {
    record_->device().log().debug(within("a run was not captured", graph.error()).message);
    return false;
  }
  held.graph = *graph;
  history_.add(form, std::move(*graph));
  record_->device().count_capture();
  return true;
}

}  // namespace cuactor::detail
