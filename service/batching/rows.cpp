#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail {

Result<PinnedRow> RowSource::take(const DeviceRecord& device) {
  const std::scoped_lock lock(mutex_);
  if (!next_.block.memory) {
    Result<Pinned> block = device.take_pinned(block_bytes_);
    CUACTOR_TRY(block);
    next_.block = std::move(*block);
  }
  if (ends_block(next_)) {
    return std::exchange(next_, {});
  }
  PinnedRow row = next_;
  next_.offset += row_bytes_;
  return row;
}

void RowSource::release() {
  const std::scoped_lock lock(mutex_);
  next_ = {};
}

std::optional<Pinned> pinned_if_large(const DeviceRecord& device, std::size_t bytes) {
  if (bytes < large_transfer) {
    return std::nullopt;
  }
  Result<Pinned> block = device.take_pinned(bytes);
  return block ? std::optional(std::move(*block)) : std::nullopt;
}

Future<void> transfer_rows(SubmitQueue& stream, const Field& field, PinnedRow first) {
  struct Side final : HostSide {
    Side(PinnedRow start, std::size_t elements, const SubmitQueue& queue)
        : row(std::move(start)), count(elements), promise(queue.strand()) {}

    [[nodiscard]] std::size_t size() const override { return count; }
    [[nodiscard]] const PinnedAllocator* pinned_pool() const override {
      return row.block.allocator;
    }
    void* data(std::size_t /*count*/) override { return row.data(); }
    void settle(const Result<void>& outcome, bool /*hand_back*/) override {
      promise.settle(outcome);
    }

    PinnedRow row;
    std::size_t count;
    Promise<void> promise;
  };
  auto side = std::make_unique<Side>(
      std::move(first), static_cast<std::size_t>(field.tensor->layout.count()), stream);
  Future<void> done = Futures::of(side->promise);
  submit_transfer(stream, field, std::move(side));
  return done;
}

}  // namespace cuactor::detail
