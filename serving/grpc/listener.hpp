#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <cuactor/base/descriptor.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail::serving::grpc_service {

/// Accepts connections for gRPC, on a thread of its own. The listener of gRPC 1.51 cannot limit
/// their number, does not say why a port cannot be had, and stops for good once the process has
/// run out of descriptors.
class Listener {
 public:
  /// Takes over a connected socket, and closes it some time.
  using HandOver = std::function<void(int socket)>;

  explicit Listener(std::size_t most_connections) : most_connections_(most_connections) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { stop(); }

  /// Listens on each address of `host`, and gives the port.
  Result<int> bind(const std::string& host, int port);
  Result<void> start(HandOver hand_over);
  /// Closes the port. Connections stay open.
  void stop();

 private:
  void run(const HandOver& hand_over);
  void accept_from(const Descriptor& socket, const HandOver& hand_over);
  bool has_room();

  std::size_t most_connections_;
  std::vector<Descriptor> sockets_;
  Descriptor stop_event_;
  std::thread thread_;
  /// gRPC does not tell when it closes a socket. So this has each one's number and inode, and one
  /// is open as long as its number still leads to that inode.
  std::unordered_map<int, std::uint64_t> connections_;
  Clock::time_point next_count_{};
};

}  // namespace cuactor::detail::serving::grpc_service
