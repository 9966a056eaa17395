#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/actors/auto_graph/auto_graph_launcher.hpp>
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

AutoGraphLauncher::AutoGraphLauncher(StreamRecord& record, StreamResources& resources)
    : record_(&record), resources_(&resources), is_profiled_(has_profiler()) {}

AutoGraphLauncher::Verdict AutoGraphLauncher::launch(const std::deque<Queued>& backlog,
                                                     std::size_t room) {
  const std::uint64_t first = backlog.front().sequence;
  if (waiting_ == first && room < segment_.boxes.size()) {
    return {.waits = true};
  }
  if (waiting_ != first) {
    // Half the window, so that one segment is launched while another is running.
    find_segment(backlog, record_->device().options().launch_window / 2, resources_->generation(),
                 segment_);
  }
  const std::size_t length = segment_.boxes.size();
  SegmentPattern* pattern = length == 0 ? nullptr : history_.find(segment_.pattern);
  const bool is_replayed = pattern != nullptr && pattern->is_brief;
  if (is_replayed && room < length) {
    waiting_ = first;
    return {.waits = true};
  }
  next_look_ = first + (length == 0 ? segment_.skip : length);
  history_.earn(length);
  if (pattern != nullptr) {
    history_.watch(segment_.pattern, first, first + length - 1);
  }
  if (!is_replayed) {
    return {};
  }
  const bool claimed = std::ranges::all_of(segment_.boxes, [](Box* box) { return !!box->claim(); });
  if (std::shared_ptr<Held> held = claimed ? replay(*pattern) : nullptr) {
    return {.launched = length, .held = std::move(held)};
  }
  resources_->end_launch();
  resources_->take_shortage();
  std::ranges::for_each(segment_.boxes, &Box::unclaim);
  return {};
}

std::shared_ptr<AutoGraphLauncher::Held> AutoGraphLauncher::replay(SegmentPattern& pattern) {
  auto held = std::make_shared<Held>();
  const Result<void> launched = guarded([&]() -> Result<void> {
    if (!allocate(pattern)) {
      return Error{};
    }
    std::ranges::for_each(segment_.boxes, &Box::locate);
    const bool is_found = find_graph(pattern, *held);
    if (!is_found && !capture(pattern, *held)) {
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
bool AutoGraphLauncher::allocate(SegmentPattern& pattern) {
  DeviceAllocator& allocator = resources_->context().memory();
  std::vector<Box*> allocations;
  std::size_t bytes = pattern.workspace_bytes;
  for (Box* box : segment_.boxes) {
    if (allocates(box)) {
      allocations.push_back(box);
      bytes += std::min(size_of_block(box), allocator.quota().limit());
    }
  }
  const std::shared_ptr<Budget> budget = record_->budget();
  const auto quota = budget ? budget->in(resources_->generation()) : nullptr;
  if (bytes > allocator.quota().available_bytes() / 4 ||
      (quota && bytes > quota->available_bytes() / 4)) {
    return false;
  }
  if (allocations.empty()) {
    return true;
  }

  auto set = std::ranges::find_if(pattern.block_sets, [&](const std::vector<void*>& blocks) {
    return blocks.size() == allocations.size() && allocator.has_spare(blocks);
  });
  if (set == pattern.block_sets.end()) {
    if (pattern.block_sets.size() == most_block_sets) {
      pattern.block_sets.erase(pattern.block_sets.begin());
    }
    set = pattern.block_sets.emplace(pattern.block_sets.end(), allocations.size(), nullptr);
  }
  for (std::size_t index = 0; index < allocations.size(); ++index) {
    Storage& storage = *allocations[index]->operands()[0].storage;
    Result<Memory> memory = allocator.allocate(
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

bool AutoGraphLauncher::find_graph(SegmentPattern& pattern, Held& held) {
  const Result<void*> workspace = resources_->workspace(pattern.workspace_bytes);
  if (!workspace) {
    return false;
  }
  const auto found = std::ranges::find_if(
      pattern.graphs, [&](const auto& graph) { return graph->suits(segment_.boxes, *workspace); });
  if (found == pattern.graphs.end()) {
    return false;
  }
  held.graph = *found;
  pattern.graphs.erase(found);
  if (!held.graph->hold_plans(held.plans) ||
      !held.graph->update(resources_->stream(), segment_.boxes, held.plans, *workspace)) {
    return false;
  }
  pattern.graphs.push_front(held.graph);
  return true;
}

bool AutoGraphLauncher::capture(SegmentPattern& pattern, Held& held) {
  held.plans.assign(segment_.boxes.size(), nullptr);
  for (std::size_t index = 0; index < segment_.boxes.size(); ++index) {
    const Box& box = *segment_.boxes[index];
    if (allocates(&box) || box.arguments().custom_plan ||
        !box.kind()->kernel->needs_plan(resources_->stream().backend())) {
      continue;
    }
    held.plans[index] = resources_->cached_plan(*box.kind(), box.arguments());
    if (!held.plans[index]) {
      return false;
    }
    pattern.workspace_bytes =
        std::max(pattern.workspace_bytes, held.plans[index]->workspace_bytes());
  }
  const Result<void*> workspace = resources_->workspace(pattern.workspace_bytes);
  if (!workspace || !history_.afford_capture(segment_.boxes.size())) {
    return false;
  }
  Result<std::shared_ptr<CapturedSegment>> graph = CapturedSegment::capture(
      resources_->context(), resources_->stream(), segment_.boxes, held.plans, *workspace);
  if (!graph) {
    record_->device().log().debug(within("a run was not captured", graph.error()).message);
    return false;
  }
  held.graph = *graph;
  history_.add(pattern, std::move(*graph));
  record_->device().count_capture();
  return true;
}

}  // namespace cuactor::detail
