#include <atomic>
#include <string>

#include <zlib.h>

#include "client.hpp"
#include "support/catch.hpp"

namespace cuactor::test::http_bodies_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

constexpr int gzip = MAX_WBITS + 16;
const std::string is_gzip = "Content-Encoding: gzip\r\n";

std::string compressed(std::string text, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string bytes(text.size() + 100, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = static_cast<uInt>(bytes.size());
  deflate(&stream, Z_FINISH);
  bytes.resize(stream.total_out);
  deflateEnd(&stream);
  return bytes;
}

std::string in_one_chunk(const std::string& body) {
  return fmt::format("{}{:x}\r\n{}\r\n0\r\n\r\n", chunked_head, body.size(), body);
}

TEST_CASE("Compressed bodies are inflated, and damaged ones are refused") {
  const EchoServer echo;
  Client client(echo.port);
  std::string text;
  for (int number = 0; number < 50'000; ++number) {
    text += std::to_string(number * 7919);
  }
  const std::string zipped = compressed(text, gzip);
  CHECK((client.ask(post("/", zipped, is_gzip)).body == text));
  CHECK((client.ask(post("/", zipped + zipped, is_gzip)).body == text + text));
  for (const int bits : {MAX_WBITS, -MAX_WBITS}) {
    CHECK((client.ask(post("/", compressed(text, bits), "Content-Encoding: Deflate\r\n")).body ==
           text));
  }
  CHECK(client.ask(post("/", "plain", "Content-Encoding: identity\r\n")).body == "plain");
  CHECK(client.ask(post("/", zipped.substr(0, 999), is_gzip)).is_error(400, "cut off"));
  CHECK(client.ask(post("/", zipped + "x", is_gzip)).is_error(400, "follow its end"));
  CHECK(client.ask(post("/", "\xff\xff\xff", is_gzip)).is_error(400, "cannot be decompressed"));
  CHECK(echo.ask(post("/", "x", "Content-Encoding: br\r\n")).is_error(415, "\"br\""));
  CHECK(echo.ask(post("/", zipped, is_gzip + is_gzip)).status == 415);
}

TEST_CASE("A body over the limit gets 413, whether declared, chunked or inflated") {
  const EchoServer echo({.most_body_bytes = 100'000});
  for (const std::size_t size : {100'000, 100'001, 8'000'000}) {
    const std::string body(size, 'x');
    for (const std::string& request :
         {post("/", body), in_one_chunk(body), post("/", compressed(body, gzip), is_gzip)}) {
      CAPTURE(size, request.substr(0, 50));
      const Answer answer = echo.ask(request);
      CHECK((size == 100'000 ? answer.body == body : answer.is_error(413, "over 100000 bytes")));
    }
  }
  CHECK(echo.ask(post_head("/", SIZE_MAX)).status == 413);
}

TEST_CASE("Too many or too long headers get 431") {
  const EchoServer echo;
  const std::size_t room = (32 << 10) - get("/", "A: \r\n").size();
  CHECK(echo.ask(get("/", "A: " + std::string(room, 'a') + "\r\n")).status == 200);
  CHECK(echo.ask(get("/", "A: " + std::string(room + 1, 'a') + "\r\n")).is_error(431, "32768"));
  CHECK(echo.ask(get("/" + std::string(8'000'000, 'a'))).status == 431);
  std::string lines;
  for (int count = 0; count < 127; ++count) {
    lines += "A: 1\r\n";
  }
  CHECK(echo.ask(get("/", lines)).status == 200);
  CHECK(echo.ask(get("/", lines + "A: 1\r\n")).is_error(431, "128 lines"));
}

TEST_CASE(
    "A refusal reaches a client that is still sending, and a small one keeps its connection") {
  const EchoServer echo;
  Client client(echo.port);
  CHECK(client.ask(post("/refused", std::string(500'000, 'x'))).is_error(404, "no such path"));
  CHECK(client.ask(post_head("/refused", get("/hidden").size())).status == 404);
  CHECK(client.ask(get("/hidden") + get("/next")).body == "GET /next");
  CHECK(client.ask(post("/refused", std::string(8'000'000, 'x'))).is_error(404, "no such path"));
  CHECK(client.is_closed());
}

TEST_CASE("Bodies count against the budget from their arrival until their answer") {
  EchoServer echo({.most_buffered_bytes = 100'000});
  const std::string body(60'000, 'x');
  Client declarer(echo.port);
  CHECK(declarer.ask(post_head("/", 100'000, "Expect: 100-continue\r\n")).status == 100);

  const bool is_zipped = GENERATE(false, true);
  Client(echo.port).send(is_zipped ? post("/hold", compressed(body, gzip), is_gzip)
                                   : post("/hold", body));
  const EchoServer::Held held = echo.take();
  for (const std::string& request :
       {post("/", body), in_one_chunk(body), post("/", compressed(body, gzip), is_gzip)}) {
    const Answer answer = echo.ask(request);
    CHECK(answer.is_error(503, "memory"));
    CHECK(answer.has("Retry-After: 1"));
  }
  CHECK(echo.ask(get("/health")).status == 200);
  held.reply({});
  CHECK(comes_true([&] { return echo.ask(post("/", std::string(100'000, 'x'))).status == 200; }));
}

TEST_CASE("Unsent answers count against the budget") {
  EchoServer echo({.most_buffered_bytes = 1'000'000});
  const http::Response large{.body = std::string(16'000'000, 'x')};
  Client first(echo.port);
  first.send(get("/hold"));
  echo.take().reply(large);
  Client second(echo.port);
  second.send(get("/hold"));
  echo.take().reply(large);
  CHECK(second.receive().is_error(500, "no room for the answer"));
  CHECK(second.ask(post("/", "x")).status == 503);
  CHECK(second.ask(get("/health")).status == 200);
  CHECK(first.receive().body.size() == large.body.size());
  CHECK(second.ask(post("/", "x")).status == 200);
}

TEST_CASE("What a handler reserves counts until its answer, and leaves the room kept for answers") {
  EchoServer echo({.most_buffered_bytes = 400'000, .bytes_kept_for_answers = 200'000});
  Client first(echo.port);
  first.send(post("/hold", "x"));
  const EchoServer::Held large = echo.take();
  Client second(echo.port);
  second.send(post("/hold", "x"));
  const EchoServer::Held small = echo.take();
  CHECK(!large.request.reserve(200'000));
  CHECK(large.request.reserve(199'999));
  CHECK(large.request.reserve(100));
  CHECK(echo.ask(post("/", "x")).is_error(503, "memory"));

  small.reply({.body = std::string(200'000, 'y')});
  CHECK(second.receive().body.size() == 200'000);
  large.reply({});
  CHECK(first.receive().status == 200);
  CHECK(!large.request.reserve(1));
  CHECK(echo.ask(post("/", std::string(200'000, 'x'))).status == 200);
}

TEST_CASE("Slow handlers take a bounded number of threads, and delay no request without a body") {
  std::atomic<int> running{0};
  std::atomic<int> overloads{0};
  std::atomic<bool> may_end{false};
  const auto handle = [&](const http::Request& request, const http::Reply& reply) {
    if (!request.body.empty()) {
      ++running;
      comes_true([&] { return may_end.load(); });
    }
    reply({});
  };
  const http::Server server =
      http::Server::start({.threads = 2, .most_requests = 3},
                          {.handle = handle, .on_overload = [&] { ++overloads; }})
          .value();
  // All five pass the first look at their headers, so the limit must hold for their bodies too.
  std::deque<Client> clients;
  for (int count = 0; count < 5; ++count) {
    CHECK(clients.emplace_back(server.port())
              .ask(post_head("/", 1, "Expect: 100-continue\r\n"))
              .status == 100);
  }
  for (Client& client : clients) {
    client.send("x");
  }
  CHECK(comes_true([&] { return running == 2 && overloads == 2; }));
  CHECK(Client(server.port()).ask(post_head("/", 1)).is_error(503, "too many requests"));
  CHECK(Client(server.port()).ask(get("/health")).status == 200);
  CHECK(running == 2);
  may_end = true;
  CHECK(std::ranges::count_if(clients, [](Client& one) { return one.receive().status == 200; }) ==
        3);
  CHECK(overloads == 3);
}

}  // namespace
}  // namespace cuactor::test::http_bodies_tests
