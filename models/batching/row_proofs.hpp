#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/models/batching/padding.hpp>
#include <cuactor/models/run/program.hpp>

namespace cuactor::detail::ir {

/// Runs are of one *kind* if their shapes are equal but for their rows.
std::string kind_of(const Shapes& shapes);
Shapes with_rows(Shapes shapes, std::size_t rows);

/// Knows which kinds of runs may share a batch. The proof that rows are independent holds for one
/// set of shapes, and is slow, so this keeps the results for the kinds that were seen last.
/// Thread-safe. No other lock is taken under its own.
class RowProofs {
 public:
  /// The program must outlive it.
  explicit RowProofs(const Program& program);

  /// Whether the file and the options allow batches at all.
  [[nodiscard]] bool has_rows() const { return !why_never_; }
  [[nodiscard]] std::optional<std::string> why_not_batched() const;

  /// The most rows that a batch of this kind may have, for all that is known. Zero if it is
  /// refused.
  std::size_t most_rows(const std::string& kind);
  /// Whether `prove` would succeed at once.
  bool has_proved(const std::string& kind, const std::set<std::size_t>& sizes);
  /// Whether the rows are independent in batches of all these sizes. It may be slow.
  bool prove(const Shapes& shapes, const std::set<std::size_t>& sizes);
  /// From now on such runs go singly.
  void refuse(const std::string& kind, std::optional<std::string> reason);
  /// A batch of this size has found no memory. Each such failure costs the model its graphs, so
  /// batches stay smaller for a while.
  void note_too_large(const std::string& kind, std::size_t size);

 private:
  struct Known {
    bool is_refused = false;
    std::set<std::size_t> proved{};
    std::size_t most_rows = SIZE_MAX;
    Clock::time_point limited_until{};
  };

  /// This needs the lock.
  Known& known_of(const std::string& kind);

  const Program* program_;
  const std::optional<std::string> why_never_;

  mutable std::mutex mutex_;
  LruCache<std::string, Known> kinds_{1024};
  /// Why a kind was refused, until another is proved.
  std::optional<std::string> reason_;
};

}  // namespace cuactor::detail::ir
