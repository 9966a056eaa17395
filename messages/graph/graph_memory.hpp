#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

/// The arena and workspace of one graph, or of all graphs of a `GraphPool`. Thread-safe, and no
/// other lock is taken under its own.
///
/// A block that is too small for a new graph is replaced by a larger one. Were the older graphs to
/// keep theirs, graphs of growing sizes would share nothing. So only running replays hold a block,
/// and a capture remembers just its version. One that finds another version is made again.
class GraphMemory {
 public:
  enum class Part : std::uint8_t { arena, workspace };

  struct Block {
    Memory memory{};
    std::size_t bytes = 0;
    /// Zero for no block.
    std::uint64_t version = 0;
  };

  /// The memory counts against that stream's client.
  explicit GraphMemory(SubmitQueue& stream);

  /// Every replay writes it, so that no two use the arena, the workspace or a plan at once.
  [[nodiscard]] const std::shared_ptr<Storage>& token() const { return token_; }

  [[nodiscard]] Block current(Part part);
  /// A block of at least that size, or none for no bytes. It may wait for the device.
  Result<Block> reserve(Part part, std::size_t bytes, const BoundContext& bound);

 private:
  using Blocks = std::array<Block, 2>;

  Result<Memory> allocate(std::size_t bytes, const BoundContext& bound) const;

  std::shared_ptr<Storage> token_;
  std::shared_ptr<Budget> budget_;

  std::mutex mutex_;
  std::uint64_t generation_ = 0;
  std::uint64_t versions_ = 0;
  Blocks blocks_;
};

}  // namespace cuactor::detail
