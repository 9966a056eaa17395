#include <algorithm>
#include <utility>
#include <vector>

#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/messages/graph/binding.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/graph/graph_recording.hpp>
#include <cuactor/messages/queue/background.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* graph_name = "Graph";
/// The launch of a larger graph may have to wait for room in the driver's queue.
constexpr std::size_t most_nodes_for_guests = 1000;

Result<void> store(DeviceStream& stream, std::uint64_t& place, std::uint64_t value) {
  return fill_kernel.launch(stream, {{{Layout::packed({1}), &place, DType::i64}}, bytes_of(value)});
}

// Reseeding launches a kernel, and a kernel's first launch in a worker waits for the answer.
bool is_quick_to_replay(const GraphDefinition& definition, bool is_isolated) {
  const auto draws = [](const GraphNode& node) { return node.kind != nullptr && node.kind->draws; };
  return definition.nodes.size() <= most_nodes_for_guests &&
         !(is_isolated && std::ranges::any_of(definition.nodes, draws));
}

}  // namespace

class ReplayBox final : public Box {
 public:
  ReplayBox(std::span<const Field> fields, std::shared_ptr<Binding> binding, SubmitQueue& queue)
      : Box(graph_name, fields),
        stream_(queue.share().get()),
        binding_(std::move(binding)),
        suits_guests_(is_quick_to_replay(binding_->definition(), queue.services().is_isolated())),
        promise_(queue.strand()) {
    const GraphDefinition& definition = binding_->definition();
    for (const GraphDownload& download : definition.downloads) {
      payload_bytes_ += definition.buffers[download.buffer].bytes;
    }
    if (queue.recording() == nullptr) {
      reseeding_ = binding_->compiled().next_reseeding();
    }
  }

  Future<Replay> future() { return Futures::of(promise_); }
  [[nodiscard]] Result<void> check() const override {
    if (const std::uint64_t made_in = binding_->compiled().generation();
        stream_->services().has_outlived(made_in)) {
      return stale("it", made_in, stream_->services().generation(),
                   "record it again, or isolate the device, which keeps graphs");
    }
    return binding_->verdict();
  }
  [[nodiscard]] std::size_t payload_bytes() const override { return payload_bytes_; }
  [[nodiscard]] const GraphDefinition* definition() const override {
    return &binding_->definition();
  }
  [[nodiscard]] bool is_sequence() const override { return true; }
  [[nodiscard]] bool is_brief() const override { return false; }
  [[nodiscard]] bool suits_guests() const override { return suits_guests_; }

  void record(SubmitQueue& branch) override {
    const Result<void> added =
        GraphRecording::of(branch).add_graph(branch, binding_->definition(), &binding_->compiled());
    finish(added ? added : named(added.error()));
  }

 private:
  using Built = std::shared_ptr<const Executable>;

  /// Leaves `executable_` null while the graph is being captured at new addresses.
  Result<void> find_executable(std::uint64_t generation) {
    if (!capture_.valid()) {
      const std::optional<Built> found = binding_->find(generation);
      executable_ = found.value_or(nullptr);
      if (found) {
        stream_->count_graph_lookup(executable_ != nullptr);
      }
      if (!found || executable_) {
        return {};
      }
      capture_ = in_background<Built>(*stream_, [binding = binding_](const BoundContext& bound) {
        return binding->build(bound);
      });
    }
    if (capture_.ready()) {
      Result<Built> built = std::move(capture_).get();
      CUACTOR_TRY(built);
      executable_ = std::move(*built);
    }
    return {};
  }

  Result<Progress> enqueue(Launcher& launcher) override {
    CUACTOR_TRY(find_executable(launcher.generation()));
    if (!executable_) {
      return Progress::polling;
    }
    const GraphDefinition& definition = binding_->definition();
    while (replay_.downloads_.size() < definition.downloads.size()) {
      const GraphDownload& download = definition.downloads[replay_.downloads_.size()];
      const std::size_t bytes = definition.buffers[download.buffer].bytes;
      Result<Memory> pinned = bytes == 0 ? Memory{} : launcher.allocate_pinned(bytes);
      CUACTOR_TRY(pinned);
      replay_.downloads_.push_back(
          {download.dtype, bytes / size_of(download.dtype), std::move(*pinned)});
    }
    DeviceStream& stream = launcher.stream();
    auto* arena = static_cast<std::byte*>(executable_->arena.get());
    for (std::size_t round = 0; executable_->draws && round < definition.rounds; ++round) {
      Reseeding& on_device = reinterpret_cast<Reseeding*>(arena)[round];
      CUACTOR_TRY(store(stream, on_device.seed, reseeding_.seed));
      CUACTOR_TRY(store(stream, on_device.offset, reseeding_.offset + (round * offset_per_round)));
    }
    CUACTOR_TRY(stream.launch(*executable_->graph));
    for (std::size_t index = 0; index < definition.downloads.size(); ++index) {
      if (const GraphBuffer& snapshot = definition.buffers[definition.downloads[index].buffer];
          snapshot.bytes > 0) {
        CUACTOR_TRY(stream.copy(replay_.downloads_[index].values.get(), arena + snapshot.place,
                                snapshot.bytes));
      }
    }
    return Progress::launched;
  }

  void settle(const Result<void>& outcome, bool device_is_done) override {
    if (device_is_done) {
      executable_.reset();
      binding_.reset();
    }
    promise_.settle(outcome ? Result<Replay>(std::move(replay_)) : outcome.error());
  }

  SubmitQueue* stream_;
  std::shared_ptr<Binding> binding_;
  bool suits_guests_;
  std::size_t payload_bytes_ = 0;
  Reseeding reseeding_;
  Future<Built> capture_;
  Built executable_;
  Replay replay_;
  Promise<Replay> promise_;
};

Future<Replay> submit(SubmitQueue& queue, Graph& graph) {
  if (!graph.binding_) {
    Error error = invalid("{}: it is empty, or was moved from", graph_name);
    if (Recording* recording = queue.recording()) {
      error = recording->refuse(error);
    }
    count_refusal(queue, graph_name, error);
    return Futures::settled(Result<Replay>(error));
  }
  std::vector<Binding::Touch> touches = graph.binding_->touches();
  std::vector<Field> fields;
  fields.reserve(touches.size());
  for (Binding::Touch& touch : touches) {
    fields.push_back({touch.role, &touch.tensor});
  }
  auto box = std::make_unique<ReplayBox>(fields, std::move(graph.binding_), queue);
  Future<Replay> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

}  // namespace cuactor::detail
