#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <cuactor/messages/graph/graph_definition.hpp>
#include <cuactor/messages/request/recording.hpp>

namespace cuactor::detail {

class CompiledGraph;

struct Recorded {
  GraphDefinition definition;
  /// Those of the tensors that were made in the recording and outlive it.
  std::vector<Future<void>> allocations{};
};

/// Collects the requests that are sent to its branches. It does not touch the device, so it can
/// neither hold up other callers nor be spoilt by them. Thread-safe.
class GraphRecording final : public Recording, public std::enable_shared_from_this<GraphRecording> {
 public:
  GraphRecording();
  /// That of one of its branches.
  static GraphRecording& of(SubmitQueue& branch) {
    return static_cast<GraphRecording&>(*branch.recording());
  }

  /// A proxy for `stream`, whose requests go into the graph.
  std::shared_ptr<SubmitQueue> add_branch(SubmitQueue& stream);
  /// Another graph, which follows what `branch` holds, and precedes what it gets later.
  Result<void> add_graph(SubmitQueue& branch, const GraphDefinition& inner,
                         const CompiledGraph* compiled);
  /// Whether a request so far has used the buffer.
  bool uses(const Storage& storage);
  /// Refuses all later requests, and sends the allocations to `stream`.
  Result<Recorded> end(SubmitQueue& stream);

  [[nodiscard]] std::uint64_t id() const override { return id_; }
  Result<void> add(SubmitQueue& branch, const Box& request) override;
  void adopt(SubmitQueue& branch, const TensorRef& tensor, bool zeroed) override;
  void add_download(const TensorRef& snapshot) override;
  Future<void> add_event(SubmitQueue& branch, const std::shared_ptr<EventState>& event,
                         bool timed) override;
  bool add_wait(SubmitQueue& branch, const std::shared_ptr<EventState>& event) override;
  Result<void> status() override;
  void fail(const Error& error) override;
  Error refuse(const Error& error) override;

 private:
  /// These need the lock.
  [[nodiscard]] Result<void> check_open() const;
  std::size_t index_of(const std::shared_ptr<Storage>& storage);
  std::size_t append(GraphNode node);
  /// The branches that stand for those of a graph that is sent to `branch`.
  const std::vector<std::size_t>& inner_branches(std::size_t branch, std::size_t count);

  std::uint64_t id_;
  std::mutex mutex_;
  GraphDefinition definition_;
  std::map<const Storage*, std::size_t> indices_;
  /// The buffers from `adopt`, each with its tensor, but for the storage.
  std::map<std::size_t, TensorRef> made_;
  /// By branch.
  std::map<std::size_t, std::size_t> last_nodes_;
  /// By the branch that the graphs were sent to.
  std::map<std::size_t, std::vector<std::size_t>> inner_branches_;
  std::map<std::shared_ptr<EventState>, std::size_t> event_nodes_;
  /// The rounds that each inner graph has used.
  std::map<const CompiledGraph*, std::size_t> rounds_;
  /// So far, refused ones included and allocations left out.
  std::size_t requests_ = 0;
  std::optional<Error> failure_;
  bool ended_ = false;
};

}  // namespace cuactor::detail
