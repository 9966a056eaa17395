#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/element_set.hpp>
#include <cuactor/testing/reports.hpp>

namespace cuactor::detail {

/// Which elements of a buffer have been written.
class Coverage {
 public:
  explicit Coverage(std::int64_t size) : size_(size) {}

  void write(const Layout& region);
  [[nodiscard]] bool covers(const Layout& region) const;

 private:
  std::int64_t size_;
  bool is_full_ = false;
  /// Only for a buffer that is written in parts, so that a huge one costs nothing otherwise.
  std::optional<ElementSet> unwritten_;
};

/// Follows what requests do to buffers, from their descriptions alone. Thread-safe.
class Audit {
 public:
  /// For a request that has been launched, before any that depends on it is.
  void note(const testing::RequestRecord& request, const Box& box);
  void clear();

  [[nodiscard]] std::vector<testing::Leak> leaks() const;
  [[nodiscard]] std::vector<testing::UnwrittenRead> unwritten_reads() const;

 private:
  struct Buffer {
    /// It also keeps the key's address from being used again.
    std::weak_ptr<Storage> storage;
    Coverage coverage;
    /// Empty after `clear`.
    std::optional<testing::Leak> leak;
  };
  /// One tensor of a request or of a graph's node.
  struct Use {
    Role role;
    const TensorView* tensor;
    Buffer* buffer;
  };

  void note_allocation(const testing::RequestRecord& request, const Box& box);
  void note_replay(const testing::RequestRecord& request, const GraphDefinition& definition);
  /// `node` is null outside a graph.
  void note_uses(const testing::RequestRecord& request, const char* node,
                 const std::vector<Use>& uses);
  /// Null for a token, and for a tensor that is left out.
  Buffer* find(const std::shared_ptr<Storage>& storage);

  mutable std::mutex mutex_;
  std::map<const Storage*, Buffer> buffers_;
  std::size_t next_purge_ = 0;
  /// By the request's number.
  std::multimap<std::size_t, testing::UnwrittenRead> reads_;
};

}  // namespace cuactor::detail
