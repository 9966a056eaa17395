#pragma once

// A graph as plain data: its requests, their buffers and their order.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

/// Leaves the offsets in between to the graph's own dropouts.
inline constexpr std::uint64_t offset_per_round = std::uint64_t{1} << 32U;

struct GraphBuffer {
  /// Null for a temporary, which no handle names and which lies in the graph's arena.
  std::shared_ptr<Storage> storage{};
  std::size_t bytes = 0;
  /// In the arena.
  std::size_t place = 0;
};

struct GraphNode {
  /// What the node does to the tensor of the same index in its arguments.
  struct Use {
    Role role;
    /// Meaningless for a tensor that is left out.
    std::size_t buffer;
  };

  /// Static, or kept alive by the arguments' custom plan.
  const char* name = "";
  /// The number of the request that it is, or is a part of. Zero for the zeroing of a new tensor.
  std::size_t request = 0;
  /// Null if it has no work for the device.
  const RequestKind* kind = nullptr;
  /// The recorder's stream.
  std::size_t branch = 0;
  /// Which of `GraphDefinition::rounds` it draws in.
  std::size_t round = 0;
  /// Without addresses.
  Arguments arguments{};
  std::vector<Use> uses{};
  /// Earlier nodes, the one before it in its branch included.
  std::vector<std::size_t> after{};
  Label label{};

  /// `error`, with the words that tell the user which request it is about.
  [[nodiscard]] Error named(const Error& error) const;

  /// Calls `visit(use, tensor)` for each tensor that is set.
  template <class Visit>
  void for_each_use(const Visit& visit) const {
    for (std::size_t index = 0; index < uses.size(); ++index) {
      if (arguments.tensors[index].present) {
        visit(uses[index], arguments.tensors[index]);
      }
    }
  }
};

/// A temporary that every replay copies to the host.
struct GraphDownload {
  std::size_t buffer;
  DType dtype;
};

struct GraphDefinition {
  std::vector<GraphNode> nodes{};
  std::vector<GraphBuffer> buffers{};
  std::vector<GraphDownload> downloads{};
  std::size_t branches = 0;
  /// The rounds of random numbers in a replay. A graph that it holds twice needs two.
  std::size_t rounds = 1;
  /// The arena starts with a `Reseeding` for each round.
  std::size_t arena_bytes = 0;
};

/// As `aligned_size`, but it saturates, so that two such sizes can be added.
constexpr std::size_t aligned_room(std::size_t bytes) {
  return bytes < beyond_any_device ? aligned_size(bytes) : beyond_any_device;
}

/// Orders the nodes of different branches that share a buffer, unless both only read it.
void link_branches(GraphDefinition& definition);

/// `error`, with the words that tell the user which request of a recording it is about.
Error with_request_number(Error error, std::size_t request);

std::string to_dot(const GraphDefinition& definition);

}  // namespace cuactor::detail
