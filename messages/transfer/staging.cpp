#include <cstring>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/transfer/chunked_copy.hpp>
#include <cuactor/messages/transfer/staging.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

StagedCopy::StagedCopy(const HostCopy& copy)
    : copy_(copy),
      chunked_(copy.bytes > ChunkedCopy::chunk_bytes || copy.side->contents() != nullptr
                   ? std::make_unique<ChunkedCopy>(copy)
                   : nullptr) {}

StagedCopy::~StagedCopy() = default;

Result<Progress> StagedCopy::advance(Launcher& launcher) {
  if (chunked_) {
    return chunked_->advance(launcher);
  }
  Result<Memory> pinned = launcher.staging(copy_.bytes);
  CUACTOR_TRY(pinned);
  pinned_ = std::move(*pinned);
  if (!pinned_) {
    return Progress::polling;
  }
  if (copy_.direction == Direction::to_device) {
    std::memcpy(pinned_.get(), copy_.host, copy_.bytes);
    CUACTOR_TRY(launcher.stream().copy(copy_.device, pinned_.get(), copy_.bytes));
  } else {
    CUACTOR_TRY(launcher.stream().copy(pinned_.get(), copy_.device, copy_.bytes));
  }
  return Progress::launched;
}

void StagedCopy::complete() {
  if (pinned_ && copy_.direction == Direction::to_host) {
    copy_.side->extend(copy_.bytes);
    std::memcpy(copy_.host, pinned_.get(), copy_.bytes);
  }
}

}  // namespace cuactor::detail
