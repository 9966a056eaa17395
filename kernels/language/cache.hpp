#pragma once

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>
#include <cuactor/kernels/indexing/indices.hpp>

namespace cuactor::detail {

/// Moves one chunk of x into the cache. The tensors are x, cache, positions, lengths and status.
struct AppendToCacheJob {
  static AppendToCacheJob of(const Arguments& arguments);

  /// The first indices also check one row each, even if x has no elements.
  [[nodiscard]] std::int64_t count() const { return std::max(steps.count(), rows); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    if (index < rows) {
      check(row_at(index));
    }
    if (index < steps.count()) {
      const auto [in_x, in_cache, row, token] = steps.at(index);
      if (const std::int64_t place = place_of(row_at(row), token); place >= 0) {
        mover.move(in_cache + (place * token_stride), in_x, chunks);
      }
    }
  }

  struct Row {
    /// As they were given.
    std::int64_t position;
    std::int64_t length;
    /// Where its first token goes, or -1 if the position is bad.
    std::int64_t start;
    /// Its length, as far as x has tokens.
    std::int64_t used;
  };

  [[nodiscard]] CUACTOR_HOST_DEVICE Row row_at(std::int64_t row) const {
    const std::int64_t position = positions.present() ? positions[row * position_stride] : 0;
    const std::int64_t length = lengths.present() ? lengths[row * length_stride] : tokens;
    const std::int64_t within = circular && capacity > 0 ? position % capacity : position;
    return {position, length, index_from_start(within, capacity),
            length < tokens ? length : tokens};
  }

  CUACTOR_HOST_DEVICE void check(const Row& row) const {
    if (row.length < 0 || row.length > tokens) {
      status.report(row.length < 0 ? row.length : row.length - 1, tokens);
    } else if (row.length > 0 && row.start < 0) {
      status.report(row.position, capacity);
    } else if (!circular && row.start + row.length > capacity) {
      status.report(row.start + row.length - 1, capacity);
    }
  }

  /// Where the token goes along the cache's axis, or -1 if it is not written.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t place_of(const Row& row,
                                                          std::int64_t token) const {
    if (token >= row.used || row.start < 0) {
      return -1;
    }
    const std::int64_t place = row.start + token;
    if (!circular) {
      return place < capacity ? place : -1;
    }
    const bool is_overwritten = token + capacity < row.used;
    return is_overwritten ? -1 : place % capacity;
  }

  /// The offsets in x and in the cache's first token, the row, and the token.
  OffsetCalculator<4> steps;
  ChunkMover mover;
  Chunks chunks;
  bool circular;
  std::int64_t rows;
  std::int64_t tokens;
  std::int64_t capacity;
  std::int64_t token_stride;
  IndexReader positions;
  std::int64_t position_stride;
  IndexReader lengths;
  std::int64_t length_stride;
  StatusWriter status;
};

extern const Kernel append_to_cache_kernel;
Result<void> append_to_cache_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
