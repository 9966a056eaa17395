#include <algorithm>
#include <utility>
#include <vector>

#include <cuactor/base/library_call.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/plan_cache.hpp>
#include <cuactor/messages/graph/compiled_graph.hpp>

namespace cuactor::detail {

/// A node with its addresses and its plan.
struct CompiledGraph::Step {
  const GraphNode* node;
  Arguments arguments{};
  Plan* plan = nullptr;

  Result<void> enqueue(DeviceStream& stream, void* workspace) const {
    if (node->kind == nullptr) {
      return {};
    }
    const Result<void> enqueued = guarded([&] {
      return plan == nullptr ? node->kind->kernel->launch(stream, arguments)
                             : plan->run(stream, arguments, workspace);
    });
    return enqueued ? enqueued : node->named(enqueued.error());
  }
};

CompiledGraph::CompiledGraph(SubmitQueue& stream, GraphDefinition recorded,
                             std::shared_ptr<GraphMemory> memory)
    : recorded_(std::move(recorded)),
      memory_(std::move(memory)),
      generation_(stream.services().generation()) {}

// Destroying a plan can unload its kernels, which needs the device and may wait for it.
CompiledGraph::~CompiledGraph() {  // NOLINT(bugprone-exception-escape): only when out of host
                                   // memory
  struct Remains {
    std::unique_ptr<Built> built;
    std::vector<std::shared_ptr<DeviceGraph>> graphs{};
  };
  auto remains = std::make_unique<Remains>(Remains{std::move(built_)});
  Built& built = *remains->built;
  for (const auto& entry : built.executables.take_all()) {
    remains->graphs.push_back(entry.value.graph);
  }
  const std::shared_ptr<Storage> token = std::exchange(memory_, nullptr)->token();
  token->home().services().offload(
      [remains = remains.release()](const Result<BoundContext>& /*bound*/) {
        if (process_is_exiting() || remains->built->fork_guard.is_inherited()) {
          keep_for_good(std::shared_ptr<Remains>(remains));
        } else {
          const StallingCall stalling;
          delete remains;
        }
      });
}

void CompiledGraph::seed(std::uint64_t seed) {
  const std::scoped_lock lock(reseeding_mutex_);
  reseeding_ = {.seed = seed};
}

Reseeding CompiledGraph::next_reseeding() {
  const std::scoped_lock lock(reseeding_mutex_);
  return std::exchange(
      reseeding_, {reseeding_.seed, reseeding_.offset + (recorded_.rounds * offset_per_round)});
}

std::optional<std::shared_ptr<const Executable>> CompiledGraph::find(std::uint64_t generation,
                                                                     const std::string& key) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock ? std::optional(look_up(generation, key)) : std::nullopt;
}

std::shared_ptr<const Executable> CompiledGraph::look_up(std::uint64_t generation,
                                                         const std::string& key) {
  const Capture* found = built_->executables.find(key);
  if (found == nullptr || generation != built_->bound.generation) {
    return nullptr;
  }
  const GraphMemory::Block arena = memory_->current(GraphMemory::Part::arena);
  const GraphMemory::Block workspace =
      found->workspace == 0 ? GraphMemory::Block{} : memory_->current(GraphMemory::Part::workspace);
  if (arena.version != found->arena || workspace.version != found->workspace) {
    return nullptr;
  }
  return std::make_shared<const Executable>(
      Executable{found->graph, arena.memory, workspace.memory, found->draws});
}

Result<CompiledGraph::Step> CompiledGraph::prepare(const GraphDefinition& definition,
                                                   const GraphNode& node, void* arena) {
  if (node.kind == nullptr) {
    return Step{&node};
  }
  Step step{&node, node.arguments, node.arguments.custom_plan.get()};
  step.arguments.reseeding = static_cast<const Reseeding*>(arena) + node.round;
  for (std::size_t index = 0; index < node.uses.size(); ++index) {
    if (TensorView& tensor = step.arguments.tensors[index]; tensor.present) {
      const GraphBuffer& buffer = definition.buffers[node.uses[index].buffer];
      std::byte* base = buffer.storage ? buffer.storage->address()
                                       : static_cast<std::byte*>(arena) + buffer.place;
      tensor.data = base == nullptr
                        ? nullptr
                        : base + (static_cast<std::size_t>(tensor.offset) * size_of(tensor.dtype));
    }
  }
  const Kernel& kernel = *node.kind->kernel;
  if (step.plan != nullptr || !kernel.needs_plan(context().properties().backend)) {
    return step;
  }
  std::string key;
  write_plan_key(key, 0, kernel, step.arguments);
  std::unique_ptr<Plan>& plan = built_->plans[key];
  if (!plan) {
    Result<std::unique_ptr<Plan>> built =
        LibraryCall::run([&] { return kernel.build(context(), step.arguments); });
    CUACTOR_TRY(built);
    plan = std::move(*built);
  }
  step.plan = plan.get();
  return step;
}

Result<std::shared_ptr<const Executable>> CompiledGraph::build(const BoundContext& bound,
                                                               const GraphDefinition& definition,
                                                               std::string key) {
  const std::scoped_lock lock(mutex_);
  if (bound.generation < built_->bound.generation) {
    return Error{ErrorCode::device_lost, "the device has restarted meanwhile"};
  }
  if (bound.generation > built_->bound.generation) {
    built_ = std::make_unique<Built>(Built{bound});
  }
  if (auto found = look_up(bound.generation, key)) {
    return found;
  }
  const auto arena = memory_->reserve(GraphMemory::Part::arena, definition.arena_bytes, bound);
  CUACTOR_TRY(arena);
  std::vector<Step> steps;
  bool draws = false;
  // Branches run side by side, so each has a workspace. Branch n's ends at `ends[n + 1]`.
  std::vector<std::size_t> ends(definition.branches + 1);
  for (const GraphNode& node : definition.nodes) {
    Result<Step> step = guarded([&] { return prepare(definition, node, arena->memory.get()); });
    if (!step) {
      return node.named(step.error());
    }
    std::size_t& bytes = ends[node.branch + 1];
    bytes =
        std::max(bytes, step->plan == nullptr ? 0 : aligned_room(step->plan->workspace_bytes()));
    draws = draws || (node.kind != nullptr && node.kind->draws);
    steps.push_back(std::move(*step));
  }
  for (std::size_t branch = 0; branch < definition.branches; ++branch) {
    ends[branch + 1] = aligned_room(ends[branch] + ends[branch + 1]);
  }
  const auto workspace = memory_->reserve(GraphMemory::Part::workspace, ends.back(), bound);
  CUACTOR_TRY(workspace);

  std::vector<CaptureStep> captured;
  for (const Step& step : steps) {
    void* own = static_cast<std::byte*>(workspace->memory.get()) + ends[step.node->branch];
    captured.push_back({step.node->after,
                        [&step, own](DeviceStream& stream) { return step.enqueue(stream, own); }});
  }
  std::shared_ptr<DeviceGraph> spare;
  if (const Capture* outgrown = built_->executables.peek(key)) {
    const auto is_outgrown = [&](const Capture& other) { return &other == outgrown; };
    spare = built_->executables.take_if(is_outgrown).front().value.graph;
  } else if (built_->executables.is_full()) {
    spare = built_->executables.take_oldest().front().value.graph;
  }
  Result<std::shared_ptr<DeviceGraph>> graph = context().capture(captured, std::move(spare));
  CUACTOR_TRY(graph);
  built_->executables.insert(std::move(key), {*graph, arena->version, workspace->version, draws});
  return std::make_shared<const Executable>(
      Executable{std::move(*graph), arena->memory, workspace->memory, draws});
}

}  // namespace cuactor::detail
