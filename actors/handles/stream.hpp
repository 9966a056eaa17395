#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/device/properties.hpp>
#include <cuactor/messages/sender.hpp>

namespace cuactor {

class Client;
class Device;
class StreamGuard;

namespace detail {
class Budget;
struct Handles;
}  // namespace detail

/// A handle to one stream of a device. Its requests run in the order in which they were sent, and
/// wait for other streams only where they share a buffer. Copies name the same stream.
class Stream : public Sender {
 public:
  /// Settles once the device has finished everything sent to this stream so far. It fails if
  /// the device fails or shuts down, or as any request at a full queue, but not because an earlier
  /// request failed.
  [[nodiscard]] Future<void> synchronize() const;

  /// The stream's number on its device. The default stream is 0.
  [[nodiscard]] std::size_t id() const;
  [[nodiscard]] Priority priority() const;
  [[nodiscard]] QueueLoad load() const;
  /// Whether both name the same stream of the same device.
  bool operator==(const Stream& other) const { return &queue() == &other.queue(); }

 private:
  friend Client;
  friend Device;
  friend StreamGuard;
  friend detail::Handles;
  explicit Stream(std::shared_ptr<detail::SubmitQueue> queue) : Sender(std::move(queue)) {}
};

/// One tenant of a device, from `Device::client`: a dedicated stream with a name, and limits that
/// keep it from starving others. Its name is free again when its last copy is dropped.
class Client : public Stream {
 public:
  // Declared so that a move copies, and no handle is ever empty.
  Client(const Client&) = default;
  Client& operator=(const Client&) = default;
  ~Client() = default;

  [[nodiscard]] const std::string& name() const;
  /// The device memory that counts against its limit, also what only unfinished requests hold.
  [[nodiscard]] std::size_t live_bytes() const;

 private:
  friend Device;
  Client(std::shared_ptr<detail::SubmitQueue> queue, std::shared_ptr<detail::Budget> budget)
      : Stream(std::move(queue)), budget_(std::move(budget)) {}

  std::shared_ptr<detail::Budget> budget_;
};

/// Makes a stream its device's current one on this thread, and restores the previous one at the end
/// of the scope. It can be held across `co_await` of a `Future`, in a coroutine that returns one.
/// Around any other change of thread, pass the `Stream` instead.
class [[nodiscard]] StreamGuard {
 public:
  explicit StreamGuard(const Stream& stream);
  ~StreamGuard();
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;

 private:
  Stream stream_;
  std::shared_ptr<detail::SubmitQueue> previous_;
};

}  // namespace cuactor
