#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <cuactor/serving/protocol/server_options.hpp>

namespace cuactor {

/// Offers a repository's models over HTTP and gRPC, by the Open Inference Protocol. It is
/// thread-safe and cheap to copy, and shuts down when the last copy is dropped.
class Server {
 public:
  /// Listens, or says why it cannot.
  static Result<Server> start(const Repository& repository, const ServerOptions& options = {});
  /// Fails as `start` would now, for a bad option or TLS file, or a port that is taken. It needs no
  /// repository, so a program can ask before it opens a device.
  static Result<void> check(const ServerOptions& options);

  // Declared so that a move copies, and no handle is ever empty.
  Server(const Server&) = default;
  Server& operator=(const Server&) = default;

  /// The address that it listens on, in numbers.
  [[nodiscard]] const std::string& host() const;
  [[nodiscard]] std::optional<int> http_port() const;
  [[nodiscard]] std::optional<int> grpc_port() const;
  /// Says that it is not ready, stops accepting, and waits until the requests that it has are
  /// answered. After `timeout` it cancels the rest. The repository goes on.
  void shutdown(std::chrono::milliseconds timeout = std::chrono::seconds(30)) const;

 private:
  struct State;
  explicit Server(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace cuactor
