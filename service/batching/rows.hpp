#pragma once

// The pinned memory that a batcher's inputs and outputs cross the bus from.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

/// A place in a pinned block, which goes back to the device's pool with its last row.
struct PinnedRow {
  Pinned block{};
  std::size_t offset = 0;
  [[nodiscard]] std::byte* data() const {
    return static_cast<std::byte*>(block.memory.get()) + offset;
  }
};

/// Hands out rows side by side, so that one copy uploads many. Thread-safe.
class RowSource {
 public:
  RowSource(std::size_t row_bytes, std::size_t max_batch)
      : row_bytes_(row_bytes),
        block_bytes_(row_bytes * std::clamp<std::size_t>(usual_block / row_bytes, 1, max_batch)) {}

  Result<PinnedRow> take(const DeviceRecord& device);
  void release();
  [[nodiscard]] bool ends_block(const PinnedRow& row) const {
    return row.offset + row_bytes_ == block_bytes_;
  }
  [[nodiscard]] bool are_neighbours(const PinnedRow& row, const PinnedRow& next) const {
    return row.block.memory == next.block.memory && row.offset + row_bytes_ == next.offset;
  }

 private:
  /// A block is uploaded as soon as it is full. This is large enough to make up for a request's
  /// cost, and small enough that a batch's last block takes only 40 µs.
  static constexpr std::size_t usual_block = std::size_t{2} << 20U;

  std::size_t row_bytes_;
  std::size_t block_bytes_;
  std::mutex mutex_;
  PinnedRow next_;
};

/// A copy through pageable memory is staged by the stream's actor, which is cheap only for little.
inline constexpr std::size_t large_transfer = std::size_t{256} << 10U;

/// Nothing unless `bytes` make a `large_transfer`, and the device has that much pinned memory left.
std::optional<Pinned> pinned_if_large(const DeviceRecord& device, std::size_t bytes);

/// Copies between a tensor and the pinned memory from `first` on, in the direction of its role.
Future<void> transfer_rows(SubmitQueue& stream, const Field& field, PinnedRow first);

}  // namespace cuactor::detail
