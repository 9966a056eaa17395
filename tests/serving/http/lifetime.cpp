#include <atomic>
#include <future>
#include <optional>

#include <cuactor/base/descriptor.hpp>

#include "client.hpp"
#include "support/catch.hpp"

namespace cuactor::test::http_lifetime_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

Result<http::Server> start(const http::ServerOptions& options) {
  return http::Server::start(
      options, {.handle = [](const http::Request&, const http::Reply& reply) { reply({}); }});
}

TEST_CASE("An HTTP server listens on a name, and says why it cannot start") {
  const http::Server server = start({.host = "localhost"}).value();
  CHECK(Client(server.port()).ask(get("/")).status == 200);

  const auto fails = [](const http::ServerOptions& options, const char* words) {
    const std::string message = start(options).error().message;
    CAPTURE(message);
    CHECK(message.find(words) != std::string::npos);
  };
  fails({.port = server.port()}, "Address already in use");
  fails({.port = 65536}, "from 0 to 65535");
  fails({.host = ""}, "cannot listen on");
  fails({.most_connections = 0}, "most_connections");
  fails({.idle_limit = 0ms}, "idle_limit");
  fails({.tls = TlsFiles{}}, "needs a certificate");
  CHECK(!http::Server::start({}, {}));

  server.shutdown();
  const http::Server again =
      start({.port = server.port(), .idle_limit = std::chrono::milliseconds::max()}).value();
  CHECK(Client(again.port()).ask(get("/")).status == 200);
}

TEST_CASE("An HTTP server listens on IPv6 where the machine has it") {
  const auto client = detail::Descriptor::adopt(socket(AF_INET6, SOCK_STREAM, 0), "socket");
  sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const bool has_ipv6 = client && bind(client->get(), generic, sizeof address) == 0;
  const Result<http::Server> server = start({.host = GENERATE("::1", "[::1]")});
  REQUIRE(server.has_value() == has_ipv6);
  if (has_ipv6) {
    address.sin6_port = htons(static_cast<in_port_t>(server->port()));
    CHECK(connect(client->get(), generic, sizeof address) == 0);
    server->shutdown({});
  }
}

TEST_CASE("An HTTP shutdown closes idle connections, and answers requests that have begun") {
  EchoServer echo;
  std::future<void> drained;
  {
    Client idle(echo.port);
    CHECK(idle.ask(get("/")).status == 200);
    Client in_headers(echo.port);
    in_headers.send("GET /head");
    Client in_body(echo.port);
    in_body.send(post_head("/", 5) + "he");
    Client waiting(echo.port);
    waiting.send(get("/hold") + get("/pipelined"));
    const EchoServer::Held held = echo.take();

    drained = std::async(std::launch::async, [&] { echo.server.shutdown(socket_patience); });
    CHECK(idle.is_closed());
    CHECK(!Client().connect_to(echo.port));
    CHECK(in_headers.ask("ers HTTP/1.1\r\n\r\n").body == "GET /headers");
    const Answer last = in_body.ask("llo");
    CHECK(last.body == "hello");
    CHECK(last.has("Connection: close"));
    CHECK(drained.wait_for(0s) == std::future_status::timeout);
    held.reply({.body = std::string(8'000'000, 'x')});
    CHECK(waiting.receive().body.size() == 8'000'000);
    CHECK(waiting.receive().body == "GET /pipelined");
  }
  CHECK(drained.wait_for(socket_patience / 2) == std::future_status::ready);
}

TEST_CASE("After its timeout a shutdown drops the rest, whose replies may outlive the server") {
  auto echo = std::make_unique<EchoServer>();
  Client client(echo->port);
  client.send(post("/hold", "one"));
  const EchoServer::Held called = echo->take();
  Client other(echo->port);
  other.send(post("/hold", "two"));
  const EchoServer::Held dropped = echo->take();
  echo->server.shutdown(10ms);
  CHECK(called.request.disconnected.stop_requested());
  CHECK(client.is_closed());
  echo.reset();
  called.reply({});
}

TEST_CASE("A handler may drop the last copy of its own server") {
  const auto slot = std::make_shared<std::optional<http::Server>>();
  const auto is_stored = std::make_shared<std::atomic<bool>>(false);
  const auto handle = [slot, is_stored](const http::Request&, const http::Reply& reply) {
    is_stored->wait(false);
    slot->reset();
    reply({});
  };
  *slot = http::Server::start({}, {.handle = handle}).value();
  const int port = (*slot)->port();
  *is_stored = true;
  CHECK(Client(port).ask(post("/", GENERATE("", "body"))).status == 200);
  // The server has let go of its copy of the handler.
  CHECK(comes_true([&] { return slot.use_count() == 2; }));
}

}  // namespace
}  // namespace cuactor::test::http_lifetime_tests
