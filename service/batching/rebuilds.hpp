#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <cuactor/base/result.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// A restart takes a batcher's graphs, and building them again can fail. A load balancer that sees
/// this in the device's health sends no more inputs, so no input would prompt another attempt. This
/// shows each outcome in the health, and times further attempts with an exponential back-off.
///
/// `withdraw` is for any thread, and the rest is for the batcher's actor.
class BatchRebuilds {
 public:
  explicit BatchRebuilds(DeviceRecord& device) : device_(&device) {}
  BatchRebuilds(const BatchRebuilds&) = delete;
  BatchRebuilds& operator=(const BatchRebuilds&) = delete;
  ~BatchRebuilds() { withdraw(); }

  /// After the batcher's first build, which was for `generation`.
  void start(std::string name, std::uint64_t generation);
  /// When a batcher that has no graphs for `generation` should try to build them.
  [[nodiscard]] Clock::time_point due(std::uint64_t generation) const {
    return generation == failed_in_ ? retry_at_ : Clock::time_point::min();
  }
  void report(std::uint64_t generation, const Result<void>& outcome);
  /// Takes the batcher out of the device's health, for good.
  void withdraw() const;

 private:
  static constexpr Clock::duration shortest_pause = std::chrono::milliseconds(100);
  static constexpr Clock::duration longest_pause = std::chrono::seconds(10);

  DeviceRecord* device_;
  /// The batcher's number in the `HealthMonitor`. None has zero.
  std::uint64_t number_ = 0;
  /// The generation of the latest failure.
  std::uint64_t failed_in_ = 0;
  Clock::duration pause_ = shortest_pause;
  Clock::time_point retry_at_;
};

}  // namespace cuactor::detail
