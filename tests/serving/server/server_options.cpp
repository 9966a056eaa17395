#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving/net/listen_address.hpp>
#include <cuactor/serving/server.hpp>

#include "support/catch.hpp"

namespace cuactor::test::server_options_tests {
namespace {

using detail::serving::resolve_listen_address;

TEST_CASE("Only loopback addresses count as such, however they are spelt") {
  for (const char* host : {"127.0.0.1", "127.9.9.9", "127.1", "localhost", "::1", "[::1]",
                           "0:0:0:0:0:0:0:1", "::ffff:7f00:1"}) {
    CAPTURE(host);
    CHECK(resolve_listen_address(host)->is_loopback);
  }
  for (const char* host : {"0.0.0.0", "0", "::", "[::]", "::ffff:0.0.0.0"}) {
    CAPTURE(host);
    CHECK(Server::check({.host = host, .http_port = 0, .grpc_port = 0}).error().code ==
          ErrorCode::permission_denied);
  }
  CHECK(resolve_listen_address("localhost")->numeric == "127.0.0.1");
  CHECK_FALSE(resolve_listen_address(""));
}

TEST_CASE("A server's wrong options are refused by name") {
  const auto with = [](const ServerLimits& limits) {
    return ServerOptions{.http_port = 0, .grpc_port = 0, .limits = limits};
  };
  for (const auto& [options, words] : std::vector<std::pair<ServerOptions, std::string>>{
           {{.http_port = std::nullopt, .grpc_port = std::nullopt}, "neither"},
           {{.http_port = 0, .grpc_port = 65536}, "the gRPC port is 65536"},
           {{.http_port = 5, .grpc_port = 5}, "share"},
           {{.http_port = 0, .grpc_port = 0, .tls = TlsFiles{}}, "certificate"},
           {with({.request_bytes = std::size_t{1} << 31U}), "request_bytes"},
           {with({.buffered_bytes = 1}), "buffered_bytes"},
           {with({.connections = 0}), "connections"},
           {with({.idle = {}}), "idle"}}) {
    const std::string message = Server::check(options).error().message;
    CAPTURE(message);
    CHECK(message.find(words) != std::string::npos);
  }
}

TEST_CASE("A server holds its port until it shuts down or is dropped") {
  const Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  ServerOptions options{.host = "localhost", .http_port = 0, .grpc_port = std::nullopt};
  {
    const Server server = Server::start(repository, options).value();
    CHECK(server.host() == "127.0.0.1");
    CHECK_FALSE(server.grpc_port());
    options.http_port = server.http_port();
    CHECK(Server::start(repository, options).error().code == ErrorCode::unavailable);
  }
  const Server server = Server::start(repository, options).value();
  server.shutdown();
  server.shutdown();
  CHECK(Server::check(options));
}

}  // namespace
}  // namespace cuactor::test::server_options_tests
