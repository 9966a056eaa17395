#include <string>
#include <thread>
#include <vector>

#include "client.hpp"
#include "support/catch.hpp"

namespace cuactor::test::http_requests_tests {
namespace {

using namespace raw_http;
using namespace std::chrono_literals;

TEST_CASE("An HTTP connection serves requests in turn, also when they are pipelined") {
  EchoServer echo;
  Client client(echo.port);
  CHECK(client.ask(get("/a%20b?query=1")).body == "GET /a%20b");
  CHECK(client.ask(get("http://example.test:80/whole?a=/b")).body == "GET /whole");
  const std::string large(3'000'000, 'x');
  CHECK((client.ask(post("/", large)).body == large));

  std::string many = post("/hold", "first") + "\r\n";
  for (int number = 0; number < 600; ++number) {
    many += number % 2 == 0 ? get(fmt::format("/{}", number)) : post("/", std::to_string(number));
  }
  REQUIRE(client.send(many));
  echo.take().reply({.status = 201});
  CHECK(client.receive().status == 201);
  for (int number = 0; number < 600; ++number) {
    REQUIRE(client.receive().body == fmt::format("{}{}", number % 2 == 0 ? "GET /" : "", number));
  }
}

TEST_CASE("An HTTP request may arrive in any pieces") {
  const EchoServer echo;
  for (const std::string& request :
       {post("/", "hello"), chunked_head + "2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nLast: 1\r\n\r\n",
        chunked_head + "0\r\n\r\n"}) {
    Client client(echo.port);
    Client other(echo.port);
    const auto send_alone = [&](std::string_view piece) {
      client.send(piece);
      other.ask(get("/"));  // Meanwhile the server reads the piece.
    };
    const std::string wanted = request.find("llo") != std::string::npos ? "hello" : "POST /";
    for (std::size_t cut = 1; cut < request.size(); ++cut) {
      send_alone(request.substr(0, cut));
      REQUIRE(client.ask(request.substr(cut)).body == wanted);
    }
    for (const char byte : request) {
      send_alone({&byte, 1});
    }
    CHECK(client.receive().body == wanted);
  }
}

TEST_CASE("An HTTP connection ends when the client's version or header says so") {
  const EchoServer echo;
  Client client(echo.port);
  CHECK(
      client.ask("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").has("Connection: keep-alive"));
  const std::string last =
      GENERATE(std::string("GET / HTTP/1.0\r\n\r\n"), get("/", "Connection: close\r\n"));
  CHECK(client.ask(last).has("Connection: close"));
  CHECK(client.is_closed());
}

TEST_CASE("HEAD gets the headers of GET and no body, also when it is refused") {
  const EchoServer echo;
  Client client(echo.port);
  client.send("HEAD /x HTTP/1.1\r\n\r\nHEAD /refused HTTP/1.1\r\n\r\n" + get("/next"));
  CHECK(client.receive(false).has("Content-Length: 6"));
  CHECK(client.receive(false).status == 404);
  CHECK(client.receive().body == "GET /next");
}

TEST_CASE("A client that expects 100 Continue gets it only if its body is wanted") {
  const EchoServer echo({.most_body_bytes = 100});
  const std::string expect = "Expect: 100-Continue\r\n";
  Client client(echo.port);
  CHECK(client.ask(post_head("/", 5, expect)).status == 100);
  CHECK(client.ask("hello").body == "hello");
  CHECK(client.ask(post_head("/", 101, expect)).is_error(413, "over 100 bytes"));
  CHECK(client.is_closed());
  CHECK(echo.ask(post_head("/refused", 5, expect)).status == 404);
  CHECK(echo.ask(post_head("/", 5, "Expect: more\r\n")).is_error(417, "100-continue"));
}

TEST_CASE("A malformed or ambiguous HTTP request gets 400, and nothing after it is served") {
  const EchoServer echo;
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  for (const std::string& request :
       std::vector<std::string>{"hello\r\n\r\n",
                                "\x16\x03\x01\xff",
                                "GET / HTTP/2.0\r\n\r\n",
                                "GET / HTTP/1.1\n\n",
                                get("/a b"),
                                get("/", "No colon\r\n"),
                                get("/", "Space : 1\r\n"),
                                get("/", "Content-Length: -1\r\n"),
                                get("/", "Content-Length: 99999999999999999999\r\n"),
                                post("/", "ab", "Content-Length: 1\r\n"),
                                post("/", "0\r\n\r\n", chunked),
                                get("/", chunked + "Content-Length: 0\r\n"),
                                get("/", chunked + chunked),
                                get("/", "Transfer-Encoding: gzip\r\n"),
                                get("/", "Transfer-Encoding: gzip, chunked\r\n"),
                                "POST / HTTP/1.0\r\n" + chunked + "\r\n0\r\n\r\n",
                                chunked_head + "zz\r\n",
                                chunked_head + "1\r\nabc\r\n0\r\n\r\n",
                                chunked_head + "1;" + std::string(70'000, 'a'),
                                chunked_head + "0\r\nLong: " + std::string(70'000, 'a')}) {
    CAPTURE(request.substr(0, 100));
    Client client(echo.port);
    CHECK(client.ask(request + get("/smuggled")).is_error(400, "not valid HTTP"));
    CHECK(client.is_closed());
  }
  Client client(echo.port);
  client.send(post_head("/", 10) + "half");
  client.end_sending();
  CHECK(client.receive().is_error(400, "cut off"));
}

TEST_CASE("A handler finds headers in any case, and cannot break the framing of its answer") {
  EchoServer echo;
  Client client(echo.port);
  const auto answered = [&](const http::Response& response) {
    client.send(get("/hold", "X-Name:  value \r\n"));
    const EchoServer::Held held = echo.take();
    CHECK(held.request.header("x-NAME") == "value");
    CHECK(!held.request.header("X-Other"));
    std::thread(held.reply, response).join();
    held.reply({.body = "a second answer, which is dropped"});
    return client.receive();
  };
  const Answer answer = answered({200, {{"A", "1\r\nB: 2"}, {"content-length", "1"}}, "body"});
  CHECK(answer.has("A: 1  B: 2"));
  CHECK(answer.body == "body");
  CHECK(answered({200, {{"A\r\nB", "1"}}}).is_error(500, "a header named"));
  CHECK(answered({100}).is_error(500, "status 100"));
  CHECK(answered({204, {}, "body"}).body.empty());
  CHECK(answered(http::error_response(503, "\"\\\n\x01\xff"))
            .is_error(503, "\"\\\n\x01\xef\xbf\xbd"));
  CHECK(answered({503}).has("Retry-After: 1"));
  CHECK(!answered({503, {{"retry-after", "9"}}}).has("Retry-After: 1"));
}

TEST_CASE("A handler that throws or drops its reply gives 500") {
  const auto throw_for = [](const http::Request& request, const char* path) {
    if (request.path == path) {
      throw std::runtime_error("broken");
    }
  };
  const http::Server server =
      http::Server::start({},
                          {.admit =
                               [&](const http::Request& request) {
                                 throw_for(request, "/admit");
                                 return std::nullopt;
                               },
                           .handle = [&](const http::Request& request,
                                         const http::Reply&) { throw_for(request, "/handle"); }})
          .value();
  Client client(server.port());
  for (const char* body : {"", "body"}) {
    CHECK(client.ask(post("/admit", body)).is_error(500, "broken"));
    CHECK(client.ask(post("/handle", body)).is_error(500, "broken"));
    CHECK(client.ask(post("/drop", body)).is_error(500, "no answer"));
  }
}

}  // namespace
}  // namespace cuactor::test::http_requests_tests
