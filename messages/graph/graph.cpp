#include <utility>
#include <vector>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/messages/graph/binding.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/graph/graph_recording.hpp>
#include <cuactor/messages/queue/background.hpp>

namespace cuactor {
namespace detail {
namespace {

constexpr const char* recording_name = "record_graph";

Result<void> as_dependency(const Result<void>& allocated) {
  return allocated ? allocated
                   : within(recording_name,
                            caused_by(ErrorCode::dependency_failed, "a tensor was not allocated",
                                      std::make_shared<const Error>(allocated.error())));
}

/// Settles once every buffer of the definition has its address. It holds up no stream.
Future<void> locate(const GraphDefinition& definition, std::vector<Future<void>> allocations) {
  for (const GraphBuffer& buffer : definition.buffers) {
    if (buffer.storage && !buffer.storage->is_allocated()) {
      allocations.push_back(buffer.storage->allocation().then(as_dependency));
    }
  }
  return when_all(std::move(allocations));
}

}  // namespace
}  // namespace detail

GraphPool::GraphPool(const Sender& sender)
    : memory_(std::make_shared<detail::GraphMemory>(*detail::Senders::queue(sender).share())) {}

Future<Graph> Sender::record_graph(const std::function<void(const Recorder&)>& body) const {
  return record_graph(body, {});
}

Future<Graph> Sender::record_graph(const std::function<void(const Recorder&)>& body,
                                   const GraphOptions& options) const {
  using namespace detail;  // NOLINT(google-build-using-namespace)
  const std::shared_ptr<SubmitQueue> stream = queue().share();
  std::shared_ptr<GraphMemory> memory =
      options.pool ? options.pool->memory_ : std::make_shared<GraphMemory>(*stream);
  if (&memory->token()->home() != &stream->home()) {
    return Futures::settled<Graph>(invalid("{}: pool belongs to another device", recording_name));
  }
  const auto recording = std::make_shared<GraphRecording>();
  const Result<void> ran = guarded([&]() -> Result<void> {
    body(Recorder(recording->add_branch(*stream)));
    return {};
  });
  if (!ran) {
    recording->fail(ran.error());
  }
  Result<Recorded> recorded = recording->end(*stream);
  if (!recorded) {
    return Futures::settled(Result<Graph>(within(recording_name, recorded.error())));
  }

  Future<void> located = locate(recorded->definition, std::move(recorded->allocations));
  auto build = [graph = Graph(std::make_shared<Binding>(*stream, std::move(recorded->definition),
                                                        std::move(memory)))](
                   const BoundContext& bound) mutable -> Result<Graph> {
    const auto built = graph.binding_->build(bound);
    return built ? Result<Graph>(std::move(graph)) : within(recording_name, built.error());
  };
  return std::move(located).then(
      [stream, build = std::move(build)](const Result<void>& found) mutable {
        auto work = std::move(build);
        return found ? in_background<Graph>(*stream, std::move(work))
                     : Futures::settled(Result<Graph>(found.error()));
      });
}

Recorder Recorder::stream() const {
  return Recorder(detail::GraphRecording::of(queue()).add_branch(queue()));
}

Result<const Replay::Download*> Replay::find(std::size_t number, DType dtype) const {
  if (number >= downloads_.size()) {
    return detail::invalid("Replay::download: number is {}, but the graph has {} downloads", number,
                           downloads_.size());
  }
  if (const DType held = downloads_[number].dtype; held != dtype) {
    return detail::invalid("Replay::download: download {} holds {}, not {}", number,
                           to_string(held), to_string(dtype));
  }
  return &downloads_[number];
}

Graph Graph::rebind(const detail::TensorRef& recorded, const detail::TensorRef& other) const {
  return binding_ ? Graph(std::make_shared<detail::Binding>(*binding_, recorded, other)) : Graph();
}

void Graph::seed(std::uint64_t seed) const {
  if (binding_) {
    binding_->compiled().seed(seed);
  }
}

std::string Graph::to_dot() const {
  return binding_ ? detail::to_dot(binding_->definition()) : detail::to_dot({});
}

}  // namespace cuactor
