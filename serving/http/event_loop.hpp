#pragma once

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <unordered_set>
#include <vector>

#include <cuactor/serving/http/asio.hpp>
#include <cuactor/serving/http/connection.hpp>
#include <cuactor/serving/net/listen.hpp>

namespace cuactor::detail::serving::http1 {

/// Accepts a server's connections, bounds their number, and times them out. One thread runs it.
class EventLoop {
 public:
  EventLoop(const http::ServerOptions& options, http::Handlers handlers, TlsContext tls,
            const ListeningSockets& listening);

  /// Others may post to it.
  [[nodiscard]] const std::shared_ptr<asio::io_context>& context() const { return context_; }
  Result<void> start_handler_threads();

  /// Returns when `drain` has been called and the last connection has closed.
  void run();
  /// Stops accepting. At `deadline` it closes the connections that are left.
  void drain(Clock::time_point deadline);

 private:
  struct Listener {
    Watched socket;
    bool is_watched = false;
  };

  void watch(Listener& listener);
  /// Takes up to `most` waiting clients. Gives false if it must pause for lack of room.
  bool accept_from(Listener& listener, int most);
  bool close_longest_idle();
  void start_ticking();
  void tick();

  std::shared_ptr<asio::io_context> context_;
  Commons commons_;
  std::list<Listener> listeners_;
  std::unordered_set<std::shared_ptr<Connection>> connections_;
  std::size_t surplus_ = 0;
  asio::steady_timer timer_;
  bool is_ticking_ = false;
  Clock::time_point drain_deadline_ = Clock::time_point::max();
};

}  // namespace cuactor::detail::serving::http1
