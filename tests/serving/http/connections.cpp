#include <ctime>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>

#include <fcntl.h>
#include <sys/resource.h>

#include "client.hpp"
#include "support/catch.hpp"
#include "support/heap.hpp"

namespace cuactor::test::http_connections_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

/// Sets the process's limit on open files while it lives.
class FileLimit {
 public:
  explicit FileLimit(rlim_t most) {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit wanted{std::min(most, before_.rlim_max), before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &wanted);
  }
  FileLimit(const FileLimit&) = delete;
  FileLimit& operator=(const FileLimit&) = delete;
  ~FileLimit() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

std::set<int> inheritable_descriptors() {
  std::set<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int number = std::stoi(entry.path().filename());
    if (fcntl(number, F_GETFD) == 0) {
      found.insert(number);
    }
  }
  return found;
}

TEST_CASE("A thousand silent or slow HTTP clients delay nobody, and take little memory") {
  const FileLimit enough(4096);
  const std::set<int> inheritable = inheritable_descriptors();
  const EchoServer echo;
  const std::size_t before = heap_bytes();
  std::deque<Client> clients;
  for (int number = 0; number < 1000; ++number) {
    const std::array<std::string, 3> starts{"", "GET / HT", post_head("/", 60'000'000) + "x"};
    clients.emplace_back(echo.port).send(starts.at(number % 3));
  }
  CHECK(echo.ask(post("/", "hello")).body == "hello");
  CHECK(heap_bytes() < before + (std::size_t{1000} * 4096));
  CHECK(std::ranges::none_of(clients, &Client::has_news));
  CHECK(inheritable_descriptors() == inheritable);
}

TEST_CASE(
    "HTTP clients that are silent, stall or trickle are timed out, but a slow handler is not") {
  EchoServer echo({.most_buffered_bytes = 1'000'000, .idle_limit = 500ms});
  Client waiting(echo.port);
  waiting.send(get("/hold"));
  const EchoServer::Held held = echo.take();

  Client silent(echo.port);
  Client in_headers(echo.port);
  in_headers.send("GET / HTTP/1.1\r\nLong: ");
  Client in_body(echo.port);
  in_body.send(post_head("/", 1'000'000) + std::string(500'000, 'x'));
  Client refused(echo.port);
  refused.send(post_head("/refused", 1'000'000'000));
  Client in_chunks(echo.port);
  in_chunks.send(chunked_head);
  CHECK(comes_true([&] {
    in_headers.send("x");
    in_body.send("xxxxxxxxxx");
    if (!in_chunks.has_news()) {
      in_chunks.send("1;" + std::string(1000, 'x') + "\r\nx\r\n");
    }
    return !refused.send("x") && in_chunks.has_news() && in_headers.has_news() &&
           in_body.has_news();
  }));
  CHECK(in_headers.receive().is_error(408, "too slowly"));
  CHECK(in_body.receive().is_error(408, "too slowly"));
  CHECK(in_chunks.receive().is_error(408, "too slowly"));
  CHECK(silent.is_closed());

  held.reply({.body = std::string(16'000'000, 'x')});
  CHECK(comes_true([&] { return waiting.has_news(); }));
  // It never reads its answer, which holds the whole budget until the time is up.
  CHECK(comes_true([&] { return echo.ask(post("/", "x")).status == 200; }));
  CHECK(waiting.receive().status == 0);
}

TEST_CASE("A steady upload may take longer than the idle limit") {
  const EchoServer echo({.idle_limit = 1s});
  Client client(echo.port);
  const std::string piece(10'000, 'x');
  client.send(post_head("/", 15 * piece.size()));
  for (int count = 0; count < 15; ++count) {
    std::this_thread::sleep_for(80ms);
    client.send(piece);
  }
  CHECK(client.receive().status == 200);
}

TEST_CASE("At the connection limit the longest idle client makes room, and busy ones never do") {
  EchoServer echo({.most_connections = 2});
  Client older(echo.port);
  Client newer(echo.port);
  CHECK(older.ask(get("/")).status == 200);
  CHECK(newer.ask(get("/")).status == 200);
  Client third(echo.port);
  CHECK(third.ask(get("/")).status == 200);
  CHECK(older.is_closed());

  newer.send(get("/hold"));
  const EchoServer::Held first = echo.take();
  third.send(get("/hold"));
  const EchoServer::Held second = echo.take();
  CHECK(echo.ask(post("/", std::string(8'000'000, 'x'))).is_error(503, "connections"));
  first.reply({});
  CHECK(newer.receive().status == 200);

  newer.send(post_head("/", 100));  // And stalls.
  CHECK(comes_true([&] { return echo.ask(get("/")).status == 200; }));
  CHECK(newer.is_closed());
  second.reply({});
  CHECK(third.receive().status == 200);
}

// UBSan, which comes with ASan, needs descriptors for its own checks.
#if !CUACTOR_ASAN
TEST_CASE("An HTTP server that is out of descriptors does not spin, and recovers") {
  EchoServer echo;
  Client busy(echo.port);
  busy.send(get("/hold"));
  const EchoServer::Held held = echo.take();
  Client late;
  bool is_sent = false;
  std::clock_t used = 0;
  {
    const FileLimit none(3);
    is_sent = late.connect_to(echo.port) && late.send(get("/late"));
    const std::clock_t began = std::clock();
    std::this_thread::sleep_for(300ms);
    used = std::clock() - began;
  }
  CHECK(is_sent);
  CHECK(used < CLOCKS_PER_SEC / 20);
  CHECK(late.receive().body == "GET /late");
}
#endif

TEST_CASE("A request is told when its client goes away, and only then") {
  EchoServer echo;
  const std::string pipelined =
      GENERATE(std::string(), get("/"), post("/", std::string(30'000, 'x')));
  auto client = std::make_unique<Client>(echo.port);
  client->send(post("/hold", "first"));
  const EchoServer::Held answered = echo.take();
  answered.reply({});
  CHECK(client->receive().status == 200);

  client->send(post("/hold", "second") + pipelined);
  const EchoServer::Held held = echo.take();
  CHECK(echo.ask(get("/")).status == 200);
  CHECK(!held.request.disconnected.stop_requested());
  client.reset();
  CHECK(comes_true([&] { return held.request.disconnected.stop_requested(); }));
  CHECK(!answered.request.disconnected.stop_requested());
}

TEST_CASE("A client that closes only its sending side counts as gone, but gets its answer") {
  EchoServer echo;
  Client client(echo.port);
  client.send(get("/hold") + get("/next"));
  client.end_sending();
  const EchoServer::Held held = echo.take();
  CHECK(comes_true([&] { return held.request.disconnected.stop_requested(); }));
  held.reply({.body = "late"});
  CHECK(client.receive().body == "late");
  CHECK(client.receive().body == "GET /next");
  CHECK(client.is_closed());
}

}  // namespace
}  // namespace cuactor::test::http_connections_tests
