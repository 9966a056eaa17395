#pragma once

// A client that sends any bytes, and a server for it to talk to.

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <nlohmann/json.hpp>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cuactor/serving/http/server.hpp>
#include <cuactor/serving/net/keys.hpp>

namespace cuactor::test::raw_http {

inline constexpr std::chrono::seconds socket_patience{60};

struct Answer {
  /// Zero if the connection ended first.
  int status = 0;
  std::string head{};
  std::string body{};

  [[nodiscard]] bool has(const std::string& line) const {
    return head.find("\r\n" + line + "\r\n") != std::string::npos;
  }
  /// Whether it is that refusal, in valid JSON.
  [[nodiscard]] bool is_error(int wanted, std::string_view words) const {
    return status == wanted && has("Content-Type: application/json") &&
           nlohmann::json::parse(body).at("error").get<std::string>().find(words) !=
               std::string::npos;
  }
};

inline std::string get(std::string_view path, std::string_view headers = "") {
  return fmt::format("GET {} HTTP/1.1\r\nHost: test\r\n{}\r\n", path, headers);
}

inline std::string post_head(std::string_view path, std::size_t size,
                             std::string_view headers = "") {
  return fmt::format("POST {} HTTP/1.1\r\nHost: test\r\nContent-Length: {}\r\n{}\r\n", path, size,
                     headers);
}

inline std::string post(std::string_view path, const std::string& body,
                        std::string_view headers = "") {
  return post_head(path, body.size(), headers) + body;
}

inline const std::string chunked_head = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

template <class Condition>
bool comes_true(const Condition& condition) {
  const auto end = std::chrono::steady_clock::now() + socket_patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

/// One blocking connection to 127.0.0.1.
class Client {
 public:
  /// Not connected yet.
  Client() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const timeval limit{.tv_sec = socket_patience.count()};
    const int yes = 1;
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  }
  explicit Client(int port) : Client() {
    if (!connect_to(port)) {
      throw std::runtime_error("the test cannot connect");
    }
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { close(socket_); }

  [[nodiscard]] bool connect_to(int port) const {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<in_port_t>(port)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  /// Says whether the handshake succeeded. `version` is the only one offered, unless it is zero.
  bool start_tls(const TlsFiles& files, int version = 0) {
    const std::unique_ptr<SSL_CTX, detail::serving::FreedBy<SSL_CTX_free>> context(
        SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_security_level(context.get(), 0);
    SSL_CTX_set_min_proto_version(context.get(), version);
    SSL_CTX_set_max_proto_version(context.get(), version);
    SSL_CTX_load_verify_file(context.get(), files.authorities.c_str());
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    if (!files.certificate.empty()) {
      SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str());
      SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM);
    }
    tls_.reset(SSL_new(context.get()));
    SSL_set_fd(tls_.get(), socket_);
    return SSL_connect(tls_.get()) == 1;
  }

  /// Says whether all was sent.
  bool send(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t sent = tls_
                               ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                               : ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent <= 0) {
        return false;
      }
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
  }

  void end_sending() const { shutdown(socket_, SHUT_WR); }

  Answer receive(bool has_body = true) {
    while (input_.find("\r\n\r\n") == std::string::npos) {
      if (read_more() <= 0) {
        return {};
      }
    }
    Answer answer{.head = take(input_.find("\r\n\r\n") + 4)};
    const std::size_t at = answer.head.find("\r\nContent-Length: ");
    const std::size_t size =
        has_body && at != std::string::npos ? std::stoul(answer.head.substr(at + 18)) : 0;
    while (input_.size() < size) {
      if (read_more() <= 0) {
        return {};
      }
    }
    answer.status = std::stoi(answer.head.substr(9));
    answer.body = take(size);
    return answer;
  }

  /// As most clients do, it reads only if it could send everything.
  Answer ask(std::string_view request) { return send(request) ? receive() : Answer(); }

  /// Waits, and says whether the server closes without sending more.
  bool is_closed() {
    const ssize_t got = read_more();
    return input_.empty() && (got == 0 || errno == ECONNRESET);
  }

  /// Whether bytes or the end have come.
  [[nodiscard]] bool has_news() const {
    pollfd asked{.fd = socket_, .events = POLLIN};
    return poll(&asked, 1, 0) > 0;
  }

 private:
  ssize_t read_more() {
    std::array<char, 1 << 16> bytes;
    const ssize_t got = tls_ ? SSL_read(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                             : recv(socket_, bytes.data(), bytes.size(), 0);
    input_.append(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    return got;
  }

  std::string take(std::size_t size) {
    std::string front = input_.substr(0, size);
    input_.erase(0, size);
    return front;
  }

  int socket_;
  std::unique_ptr<SSL, detail::serving::FreedBy<SSL_free>> tls_;
  std::string input_;
};

/// Answers with the request's body, or else its method and path. It keeps requests for /hold until
/// the test takes them, and refuses /refused before their bodies.
class EchoServer {
 public:
  struct Held {
    http::Request request;
    http::Reply reply;
  };

  explicit EchoServer(const http::ServerOptions& options = {})
      : server(http::Server::start(
                   options, {.admit = admit, .handle = std::bind_front(&EchoServer::handle, this)})
                   .value()),
        port(server.port()) {}
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;
  ~EchoServer() { server.shutdown({}); }

  /// Waits for the next request to /hold.
  Held take() {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_for(lock, socket_patience, [&] { return !held_.empty(); })) {
      throw std::runtime_error("no request came");
    }
    Held first = std::move(held_.front());
    held_.pop_front();
    return first;
  }

  /// On a new connection.
  [[nodiscard]] Answer ask(std::string_view request) const { return Client(port).ask(request); }

 private:
  static std::optional<http::Response> admit(const http::Request& request) {
    return request.path == "/refused" ? std::optional(http::error_response(404, "no such path"))
                                      : std::nullopt;
  }

  void handle(http::Request request, http::Reply reply) {
    if (request.path != "/hold") {
      reply({.body = request.body.empty() ? request.method + " " + request.path : request.body});
      return;
    }
    const std::scoped_lock lock(mutex_);
    held_.push_back({std::move(request), std::move(reply)});
    arrived_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Held> held_;

 public:
  http::Server server;
  int port;
};

}  // namespace cuactor::test::raw_http
