#include <algorithm>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/service/batching/rebuilds.hpp>

namespace cuactor::detail {

void BatchRebuilds::start(std::string name, std::uint64_t generation) {
  number_ = device_->health().add_batcher(std::move(name), generation);
}

void BatchRebuilds::report(std::uint64_t generation, const Result<void>& outcome) {
  device_->health().report_rebuild(number_, generation, outcome);
  if (!outcome) {
    pause_ = generation == failed_in_ ? std::min(2 * pause_, longest_pause) : shortest_pause;
    failed_in_ = generation;
    retry_at_ = Clock::now() + pause_;
  }
}

void BatchRebuilds::withdraw() const {
  if (!device_->is_inherited()) {
    device_->health().remove_batcher(number_);
  }
}

}  // namespace cuactor::detail
