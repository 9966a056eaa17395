#pragma once

// What it takes to run cpp-httplib as a service. Nothing here is about the GPU.

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <httplib.h>
#include <sys/socket.h>
#include <unistd.h>

namespace serve {

/// An HTTP server that runs until SIGTERM or SIGINT. Make it before any thread, since those inherit
/// that the signals are blocked.
class Listener {
 public:
  /// Port 0 stands for any that is free.
  Listener(const std::string& host, int port, std::size_t threads) {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);

    http.new_task_queue = [threads] { return new httplib::ThreadPool(threads); };
    // An idle connection would hold a thread, and the rest of a refused body would be taken for the
    // next request.
    http.set_keep_alive_max_count(1);
    // httplib's own option would let a second server share the port.
    http.set_socket_options([this](int made) {
      const int yes = 1;
      setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      socket_ = made;
    });
    const int bound = port == 0 ? http.bind_to_any_port(host) : port;
    if (bound < 0 || (port != 0 && !http.bind_to_port(host, port))) {
      throw std::runtime_error("cannot listen on " + host + ", port " + std::to_string(port));
    }
    listen(socket_, SOMAXCONN);  // httplib's backlog of 5 drops most of a burst.
    address_ = (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' +
               std::to_string(bound);
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() = default;

  /// Returns once every connection that was accepted before the signal has its answer.
  void run() {
    std::cout << "listening on http://" << address_ << '\n' << std::flush;
    const std::jthread accepting([this] {
      http.listen_after_bind();
      kill(getpid(), SIGTERM);  // In case it ended by itself.
    });
    int received = 0;
    sigwait(&signals_, &received);
    // Unlike `http.stop()`, this also works before the thread has begun to accept.
    shutdown(socket_, SHUT_RDWR);
  }

  httplib::Server http;

 private:
  sigset_t signals_{};
  int socket_ = -1;
  std::string address_;
};

enum class Body : std::uint8_t { whole, too_large, broken };

/// Keeps at most `limit` bytes, however the body is framed or compressed. It reads on for a while,
/// since most clients look for the answer only when they have sent everything.
inline Body read_body(const httplib::ContentReader& reader, std::size_t limit, std::string& body) {
  constexpr std::size_t most_discarded = std::size_t{256} << 20U;
  std::size_t seen = 0;
  const bool ended = reader([&](const char* bytes, std::size_t count) {
    seen += count;
    if (seen <= limit) {
      body.append(bytes, count);
    }
    return seen <= limit || seen - limit <= most_discarded;
  });
  return seen > limit ? Body::too_large : ended ? Body::whole : Body::broken;
}

}  // namespace serve
