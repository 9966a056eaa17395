#pragma once

#include <cstddef>
#include <vector>

#include <cuactor/actors/state/stream_record.hpp>

namespace cuactor::detail {

/// The patience of a request that was refused memory. Requests that were already sent may be all
/// that still holds some buffers, so it tries again as they finish: those of its own stream, and
/// for a short while those of the others.
class MemoryWait {
 public:
  MemoryWait(StreamRecord& stream, const Context& context);
  ~MemoryWait();
  MemoryWait(const MemoryWait&) = delete;
  MemoryWait& operator=(const MemoryWait&) = delete;

  /// Whether it is time for the next try.
  bool is_over(bool own_window_is_empty);
  /// Whether that try is the last.
  [[nodiscard]] bool has_run_out() const { return run_out_; }

 private:
  StreamRecord* stream_;
  const Context* context_;
  /// The other streams' last requests when the wait began.
  std::vector<Position> others_;
  Clock::time_point deadline_;
  std::size_t held_bytes_;
  bool run_out_ = false;
};

}  // namespace cuactor::detail
