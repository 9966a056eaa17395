#include <cstring>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/transfer/chunked_copy.hpp>
#include <cuactor/messages/transfer/staging.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor::detail {

StagedCopy::StagedCopy(const Crossing& crossing)
    : crossing_(crossing),
      chunked_(crossing.bytes > ChunkedCopy::chunk_bytes ? std::make_unique<ChunkedCopy>(crossing)
                                                         : nullptr) {}

StagedCopy::~StagedCopy() = default;

Result<Progress> StagedCopy::advance(Launcher& launcher) {
  if (chunked_) {
    return chunked_->advance(launcher);
  }
  Result<Memory> pinned = launcher.staging(crossing_.bytes);
  CUACTOR_TRY(pinned);
  pinned_ = std::move(*pinned);
  if (!pinned_) {
    return Progress::polling;
  }
  if (crossing_.direction == Direction::to_device) {
    std::memcpy(pinned_.get(), crossing_.host, crossing_.bytes);
    CUACTOR_TRY(launcher.stream().copy(crossing_.device, pinned_.get(), crossing_.bytes));
  } else {
    CUACTOR_TRY(launcher.stream().copy(pinned_.get(), crossing_.device, crossing_.bytes));
  }
  return Progress::launched;
}

void StagedCopy::complete() {
  if (pinned_ && crossing_.direction == Direction::to_host) {
    crossing_.side->extend(crossing_.bytes);
    std::memcpy(crossing_.host, pinned_.get(), crossing_.bytes);
  }
}

}  // namespace cuactor::detail
