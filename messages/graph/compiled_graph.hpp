#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/messages/graph/graph_definition.hpp>
#include <cuactor/messages/graph/graph_memory.hpp>

namespace cuactor::detail {

/// A definition, captured at its buffers' addresses, with the memory that a replay needs.
struct Executable {
  std::shared_ptr<DeviceGraph> graph;
  Memory arena;
  Memory workspace;
  /// Whether it reads the `Reseeding` at the start of the arena.
  bool draws = false;
};

/// What a graph and all its rebound forms share: the recorded definition, plans, arena and
/// workspace, and the executables that were used last. Thread-safe.
class CompiledGraph {
 public:
  CompiledGraph(SubmitQueue& stream, GraphDefinition recorded, std::shared_ptr<GraphMemory> memory);
  CompiledGraph(const CompiledGraph&) = delete;
  CompiledGraph& operator=(const CompiledGraph&) = delete;
  ~CompiledGraph();

  [[nodiscard]] const GraphDefinition& recorded() const { return recorded_; }
  [[nodiscard]] const std::shared_ptr<Storage>& token() const { return memory_->token(); }

  /// The generation in which it was recorded.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }

  void seed(std::uint64_t seed);
  Reseeding next_reseeding();

  /// Null if there is none, and nothing while one is being built. The key stands for a definition
  /// and its addresses.
  std::optional<std::shared_ptr<const Executable>> find(std::uint64_t generation,
                                                        const std::string& key);
  /// Through `DeviceServices::offload`, once the definition's buffers are allocated. In a later
  /// generation than the last time, it starts afresh.
  Result<std::shared_ptr<const Executable>> build(const BoundContext& bound,
                                                  const GraphDefinition& definition,
                                                  std::string key);

 private:
  static constexpr std::size_t most_executables = 16;

  /// An `Executable` that has only the versions of its blocks, so that those can be replaced.
  struct Capture {
    std::shared_ptr<DeviceGraph> graph;
    std::uint64_t arena = 0;
    std::uint64_t workspace = 0;
    bool draws = false;
  };
  /// All that belongs to one generation.
  struct Built {
    BoundContext bound;
    ForkGuard fork_guard{};
    std::map<std::string, std::unique_ptr<Plan>> plans{};
    LruCache<std::string, Capture> executables{most_executables};
  };
  struct Step;

  [[nodiscard]] Context& context() const { return *built_->bound.context; }
  std::shared_ptr<const Executable> look_up(std::uint64_t generation, const std::string& key);
  Result<Step> prepare(const GraphDefinition& definition, const GraphNode& node, void* arena);

  GraphDefinition recorded_;
  std::shared_ptr<GraphMemory> memory_;
  std::uint64_t generation_;

  std::mutex reseeding_mutex_;
  Reseeding reseeding_;

  std::mutex mutex_;
  std::unique_ptr<Built> built_ = std::make_unique<Built>();
};

}  // namespace cuactor::detail
