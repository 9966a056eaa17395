#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/state/stream_record.hpp>

namespace cuactor::detail {

/// A device's streams: first the shared pool, and then those that are leased to one user at a time.
/// Records are never removed, so a buffer's history can point at them. Thread-safe. Its lock comes
/// before those of streams.
class StreamTable {
 public:
  explicit StreamTable(DeviceRecord& device);

  [[nodiscard]] StreamRecord& default_stream() const { return *default_stream_; }
  StreamRecord& next_pooled();
  /// The stream is reused once the pointer's copies are gone and its work has finished. Null if the
  /// budget's owner has a stream already. `budget` may be null.
  std::shared_ptr<SubmitQueue> lease(Priority priority, const QueueLimits& limits,
                                     const std::shared_ptr<Budget>& budget = nullptr);

  [[nodiscard]] std::vector<StreamRecord*> all() const;
  [[nodiscard]] bool is_leased(const StreamRecord& stream) const;
  /// Whether its lease has ended.
  [[nodiscard]] bool is_spare(const StreamRecord& stream) const;

  /// A stream's actor, thread and library handles are slow to make, so they wait for the next user.
  /// But a burst of clients must not leave its threads behind. So this ends those of the streams
  /// that have been unused for a while, all but a few.
  void retire_spares();

 private:
  using Key = std::pair<Priority, std::size_t>;

  void give_back(const StreamRecord& stream, const Budget* budget);

  DeviceRecord* device_;
  std::size_t pool_size_;
  StreamRecord* default_stream_;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<StreamRecord>> records_;
  std::size_t last_pooled_ = 0;
  /// The streams whose leases have ended, each with the time of that.
  std::map<Key, Clock::time_point> unleased_;
  std::set<std::string> client_names_;
};

}  // namespace cuactor::detail
