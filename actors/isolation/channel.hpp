#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <mutex>

#include <cuactor/actors/isolation/codec.hpp>
#include <cuactor/base/descriptor.hpp>

namespace cuactor::detail::isolation {

/// The parent's end of the socket pair. One thread opens, polls and closes it. Any thread sends,
/// and never waits for the worker: what the socket cannot take goes out as that thread polls.
class Channel {
 public:
  /// Gives the worker's end.
  Result<Descriptor> open();
  void close();

  /// Dropped unless the channel is open.
  void send(wire::Bytes frame);
  /// Makes `poll` return.
  void wake();

  /// Whether there is something to read from `socket`, which may be its end.
  bool poll(std::chrono::milliseconds timeout);
  [[nodiscard]] int socket() const { return socket_.get(); }

 private:
  void flush();

  std::mutex mutex_;
  Descriptor socket_;
  Descriptor waker_;
  std::deque<wire::Bytes> unsent_;
  /// Of the first frame.
  std::size_t sent_bytes_ = 0;
};

}  // namespace cuactor::detail::isolation
