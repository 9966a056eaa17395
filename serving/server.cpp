#include <algorithm>
#include <future>
#include <mutex>
#include <string_view>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/grpc_server.hpp>
#include <cuactor/serving/net/listen.hpp>
#include <cuactor/serving/net/listen_address.hpp>
#include <cuactor/serving/net/pem.hpp>
#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/rest/routes.hpp>
#include <cuactor/serving/server.hpp>

namespace cuactor::detail::serving {
namespace {

/// protobuf reads no larger message.
constexpr std::size_t most_request_limit = INT32_MAX;
constexpr std::size_t most_connection_limit = 1'000'000;

Result<void> check_server_limits(const ServerLimits& limits) {
  if (limits.request_bytes == 0 || limits.request_bytes > most_request_limit) {
    return invalid("the limit of a request (request_bytes) is {}, but must be from 1 to {} bytes",
                   limits.request_bytes, most_request_limit);
  }
  if (limits.buffered_bytes < limits.request_bytes) {
    return invalid(
        "the limit of all requests (buffered_bytes) is {}, which is less than the {} of one",
        limits.buffered_bytes, limits.request_bytes);
  }
  if (limits.connections == 0 || limits.connections > most_connection_limit) {
    return invalid("the limit of connections is {}, but must be from 1 to {}", limits.connections,
                   most_connection_limit);
  }
  if (limits.idle.count() <= 0 || limits.idle > std::chrono::hours(24)) {
    return invalid("the idle limit is {} ms, but must be above 0 and at most a day",
                   limits.idle.count());
  }
  return {};
}

Result<void> check_server_ports(const ServerOptions& options, const ListenAddress& address) {
  if (!options.http_port && !options.grpc_port) {
    return invalid("it has neither an HTTP port nor a gRPC port");
  }
  if (options.http_port == options.grpc_port && options.http_port != 0) {
    return invalid("HTTP and gRPC cannot share the port {}", *options.http_port);
  }
  for (const auto& [protocol, port] :
       {std::pair{"HTTP", options.http_port}, std::pair{"gRPC", options.grpc_port}}) {
    if (port && (*port < 0 || *port > 65535)) {
      return invalid("the {} port is {}, but must be from 0 to 65535", protocol, *port);
    }
    if (const auto probe = port ? listen_on(address.numeric, *port) : ListeningSockets(); !probe) {
      return within(protocol, probe.error());
    }
  }
  return {};
}

/// Gives the host in numbers, so that both transports take the very address that was judged.
Result<std::string> check_server_options(const ServerOptions& options) {
  const auto address = resolve_listen_address(options.host);
  CUACTOR_TRY(address);
  if (!address->is_loopback && !options.tls && !options.allow_insecure) {
    return failure(ErrorCode::permission_denied,
                   "{} is not a loopback address, so it needs TLS, or allow_insecure",
                   address->numeric);
  }
  CUACTOR_TRY(check_server_limits(options.limits));
  if (options.tls) {
    if (options.tls->certificate.empty() || options.tls->key.empty()) {
      return invalid("TLS needs the server's certificate and its key");
    }
    CUACTOR_TRY(read_pem(*options.tls));
  }
  CUACTOR_TRY(check_server_ports(options, *address));
  return address->numeric;
}

http::ServerOptions http_options_of(const ServerOptions& options) {
  const ServerLimits& limits = options.limits;
  // Half is for requests, as over gRPC. But the largest must fit, also while it is decompressed.
  const std::size_t for_requests = std::min(
      limits.buffered_bytes, std::max(limits.buffered_bytes / 2, 2 * limits.request_bytes));
  return {.host = options.host,
          .port = *options.http_port,
          .tls = options.tls,
          .most_body_bytes = limits.request_bytes,
          .most_buffered_bytes = limits.buffered_bytes,
          .most_connections = limits.connections,
          .idle_limit = limits.idle,
          .most_requests = std::max(limits.connections, http::ServerOptions().most_requests),
          .bytes_kept_for_answers = limits.buffered_bytes - for_requests};
}

}  // namespace
}  // namespace cuactor::detail::serving

namespace cuactor {

struct Server::State {
  std::shared_ptr<detail::serving::Endpoints> endpoints{};
  std::optional<http::Server> http{};
  std::unique_ptr<detail::serving::GrpcServer> grpc{};
  std::optional<int> http_port{};
  std::optional<int> grpc_port{};
  std::once_flag has_shut_down{};

  ~State() { shutdown(std::chrono::seconds(30)); }

  void shutdown(std::chrono::milliseconds timeout) {
    std::call_once(has_shut_down, [&] {
      endpoints->begin_draining();
      // Side by side, or one would go on accepting while the other drains. In turn if the system
      // has no thread to spare.
      auto other = std::async(std::launch::async | std::launch::deferred, [&] {
        if (grpc) {
          grpc->shutdown(timeout);
        }
      });
      if (http) {
        http->shutdown(timeout);
      }
      other.wait();
    });
  }
};

Result<void> Server::check(const ServerOptions& options) {
  CUACTOR_TRY(detail::serving::check_server_options(options));
  return {};
}

Result<Server> Server::start(const Repository& repository, const ServerOptions& options) {
  namespace serving = detail::serving;
  const auto host = serving::check_server_options(options);
  CUACTOR_TRY(host);
  ServerOptions resolved = options;
  resolved.host = *host;
  auto endpoints = std::make_shared<serving::Endpoints>(repository, resolved);

  const auto state = std::make_shared<State>();
  state->endpoints = endpoints;
  if (options.http_port) {
    const auto started =
        http::Server::start(serving::http_options_of(resolved), serving::rest_routes(endpoints));
    CUACTOR_TRY(started);
    state->http = *started;
    state->http_port = started->port();
  }
  if (options.grpc_port) {
    auto started = serving::GrpcServer::start(endpoints);
    CUACTOR_TRY(started);
    state->grpc = std::move(*started);
    state->grpc_port = state->grpc->port();
  }
  return Server(state);
}

const std::string& Server::host() const {
  return state_->endpoints->options().host;
}

std::optional<int> Server::http_port() const {
  return state_->http_port;
}

std::optional<int> Server::grpc_port() const {
  return state_->grpc_port;
}

void Server::shutdown(std::chrono::milliseconds timeout) const {
  state_->shutdown(timeout);
}

}  // namespace cuactor
