#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/messages/graph/compiled_graph.hpp>
#include <cuactor/messages/graph/replacements.hpp>

namespace cuactor::detail {

/// A compiled graph, and the tensors that stand in for recorded ones: the state behind a `Graph`.
/// Thread-safe.
class Binding {
 public:
  /// What a replay does to one view.
  struct Touch {
    Role role;
    TensorRef tensor;
  };

  Binding(SubmitQueue& stream, GraphDefinition recorded, std::shared_ptr<GraphMemory> memory);
  /// `base`, with one more tensor replaced.
  Binding(const Binding& base, const TensorRef& recorded, const TensorRef& other);

  [[nodiscard]] CompiledGraph& compiled() const { return *compiled_; }

  /// Whether the replacements are valid. If not, the rest holds those that could be made.
  const Result<void>& verdict() { return resolve().verdict; }
  const GraphDefinition& definition() { return *resolve().definition; }
  /// The token, and then the first read and the first write of each view, in order.
  const std::vector<Touch>& touches() { return resolve().touches; }

  /// As the compiled graph's calls, once all the buffers are allocated.
  std::optional<std::shared_ptr<const Executable>> find(std::uint64_t generation) {
    return compiled_->find(generation, key());
  }
  Result<std::shared_ptr<const Executable>> build(const BoundContext& bound);

 private:
  struct Resolved {
    Result<void> verdict;
    const GraphDefinition* definition = nullptr;
    std::vector<Touch> touches;
    /// How `definition` differs from the recorded one.
    std::string form;
  };

  /// At first use, so that a chain of replacements pays once.
  const Resolved& resolve();
  std::string key();

  std::shared_ptr<CompiledGraph> compiled_;
  Replacements replacements_;
  std::once_flag once_;
  std::optional<GraphDefinition> rebound_;
  Resolved resolved_;
};

}  // namespace cuactor::detail
