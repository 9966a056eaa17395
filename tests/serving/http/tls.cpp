#include <csignal>
#include <memory>

#include "../net/certificates.hpp"
#include "client.hpp"
#include "support/catch.hpp"

namespace cuactor::test::http_tls_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

/// The test's own OpenSSL writes raise SIGPIPE. The server must live without this, so it is set
/// only once the server's threads have started.
class NoBrokenPipe {
 public:
  NoBrokenPipe() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
  }
  NoBrokenPipe(const NoBrokenPipe&) = delete;
  NoBrokenPipe& operator=(const NoBrokenPipe&) = delete;
  ~NoBrokenPipe() {
    const timespec now{};
    sigtimedwait(&signals_, nullptr, &now);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
};

TEST_CASE("HTTP over TLS carries large bodies, refusals and disconnections") {
  const Authority authority;
  EchoServer echo({.tls = authority.server(), .most_body_bytes = 6'000'000});
  const NoBrokenPipe quiet;
  const int version = GENERATE(TLS1_2_VERSION, TLS1_3_VERSION);
  const auto connected = [&] {
    auto made = std::make_unique<Client>(echo.port);
    REQUIRE(made->start_tls({.authorities = authority.file()}, version));
    return made;
  };
  auto client = connected();
  const std::string body(6'000'000, 'x');
  CHECK((client->ask(post("/", body)).body == body));
  CHECK(client->ask(get("/a") + get("/b")).body == "GET /a");
  CHECK(client->receive().body == "GET /b");
  CHECK(client->ask(post("/", body + "x")).is_error(413, "over 6000000"));
  CHECK(client->is_closed());

  client = connected();
  client->send(get("/hold"));
  const EchoServer::Held held = echo.take();
  client.reset();
  CHECK(comes_true([&] { return held.request.disconnected.stop_requested(); }));
  held.reply({.body = body});  // To a closed socket.
  CHECK(connected()->ask(get("/")).status == 200);
}

TEST_CASE("A TLS port refuses plain text, old versions, and missing or wrong certificates") {
  const Authority authority;
  const Authority stranger;
  TlsFiles files = authority.server();
  files.authorities = authority.file();
  const EchoServer echo({.tls = files});
  const NoBrokenPipe quiet;
  const auto is_served = [&](TlsFiles own, const Authority& trusted, int version) {
    own.authorities = trusted.file();
    Client client(echo.port);
    return client.start_tls(own, version) && client.ask(get("/")).status == 200;
  };
  Client in_handshake(echo.port);
  in_handshake.send("\x16\x03\x01");
  CHECK(echo.ask(post("/", std::string(8'000'000, 'x'))).is_error(400, "use https"));
  CHECK(!is_served(authority.client(), authority, TLS1_1_VERSION));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    CHECK(!is_served({}, authority, version));
    CHECK(!is_served(stranger.client(), authority, version));
    CHECK(!is_served(authority.server(), authority, version));
    CHECK(!is_served(authority.client(), stranger, version));
    CHECK(is_served(authority.client(), authority, version));
  }
}

}  // namespace
}  // namespace cuactor::test::http_tls_tests
