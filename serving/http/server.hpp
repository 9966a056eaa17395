#pragma once

// An event-driven HTTP/1.1 server. It knows nothing of models.

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/result.hpp>
#include <cuactor/serving/net/tls.hpp>

namespace cuactor::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  /// A HEAD request comes as "GET", and its answer loses its body.
  std::string method{};
  /// Without the query, and with its percent signs as they came.
  std::string path{};
  Headers headers{};
  /// After any gzip or deflate is undone.
  std::string body{};
  /// Triggered if the client goes away before it has its answer. A client that only closes its
  /// sending side looks the same, and still gets the answer. Callbacks must be brief.
  std::stop_token disconnected{};
  /// Until its answer, a request counts with its body's size against `most_buffered_bytes`. A
  /// handler that makes something larger of the body, and keeps that, first asks for its size here.
  /// False means that there is no room.
  std::function<bool(std::size_t bytes)> reserve = [](std::size_t /*bytes*/) { return true; };

  /// The value of the header of that name, in any case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

/// The server sets Content-Length and Connection itself, and adds Retry-After to a 503.
struct Response {
  int status = 200;
  Headers headers{};
  std::string body{};
};

/// Answers one request. Call it once, from any thread. Dropping it uncalled answers with 500.
using Reply = std::function<void(Response)>;

/// What a server does with its requests. Several threads call each function at once.
struct Handlers {
  /// Sees a request before its body is read, and must be brief. A response refuses the request.
  std::function<std::optional<Response>(const Request&)> admit{};
  /// A request with a body is handled on a thread that may take a while to parse it, and one
  /// without must be handled briefly. Neither may wait for other work: keep the `Reply` instead.
  std::function<void(Request, Reply)> handle{};
  /// Told each time the server itself answers 503 for one of its limits. It must be brief.
  std::function<void()> on_overload{};
};

/// The body {"error":"..."}, which the server's own refusals have too.
Response error_response(int status, std::string_view message);

struct ServerOptions {
  std::string host = "127.0.0.1";
  /// Zero for any that is free.
  int port = 0;
  std::optional<TlsFiles> tls{};
  /// A larger body gets 413.
  std::size_t most_body_bytes = std::size_t{64} << 20U;
  /// What all bodies and unsent answers may take together. A request beyond that gets 503. One
  /// whose answer does not fit gets 500, since it has been handled.
  std::size_t most_buffered_bytes = std::size_t{1} << 30U;
  /// At this many, or three quarters of the process's limit on open files, a new client takes the
  /// place of the one that has been idle longest. If all are busy, it gets 503.
  std::size_t most_connections = 4096;
  /// How long a client may be idle, take over its headers, or stall in a body or an answer.
  /// Under 1 KiB a second is a stall, and so is moving under a sixteenth of what it has buffered.
  std::chrono::milliseconds idle_limit = std::chrono::seconds(60);
  /// How many requests with a body are handled at once. Zero for the number of cores, up to 16.
  std::size_t threads = 0;
  /// How many requests with a whole body may be waiting for a thread or an answer. More get 503.
  std::size_t most_requests = 4096;
  /// The part of `most_buffered_bytes` that requests must leave, so that a flood of them cannot
  /// crowd out the answers of those that were admitted.
  std::size_t bytes_kept_for_answers = 0;
};

/// Thread-safe, and cheap to copy. It shuts down when the last copy is dropped.
class Server {
 public:
  /// Listens, or says why it cannot.
  static Result<Server> start(const ServerOptions& options, Handlers handlers);

  [[nodiscard]] int port() const;
  /// Stops accepting, closes idle connections, and waits until the requests that have begun have
  /// their answers. After `timeout` it closes the rest. Handlers that are running are always waited
  /// for, and none is called afterwards. Called by a handler, it only begins the shutdown.
  void shutdown(std::chrono::milliseconds timeout = std::chrono::seconds(30)) const;

 private:
  class State;
  explicit Server(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace cuactor::http
