#include <algorithm>
#include <cerrno>
#include <csignal>

#include <poll.h>
#include <sys/socket.h>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/serving/http/event_loop.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

/// One look at all connections at this interval costs less than a timer for each.
constexpr std::chrono::milliseconds tick_interval{50};
constexpr int accepts_in_a_turn = 64;
/// How many clients beyond the limit are being told so at once. Others wait in the backlog.
constexpr std::size_t most_surplus = 64;

bool has_waiting_client(int listener) {
  pollfd asked{.fd = listener, .events = POLLIN};
  return poll(&asked, 1, 0) != 0;
}

/// Takes the descriptor, and closes it if the event loop cannot watch it.
Watched watched(asio::io_context& context, int descriptor) {
  try {
    return Watched(context.get_executor(), descriptor);
  } catch (...) {
    ::close(descriptor);
    throw;
  }
}

}  // namespace

EventLoop::EventLoop(const http::ServerOptions& options, http::Handlers handlers, TlsContext tls,
                     const ListeningSockets& listening)
    : context_(std::make_shared<asio::io_context>(1)),
      commons_{.options = options,
               .tls = std::move(tls),
               .dispatcher = Dispatcher(std::move(handlers), context_, options)},
      timer_(context_->get_executor()) {
  commons_.on_closed = [this](const std::shared_ptr<Connection>& connection) {
    surplus_ -= connection->is_surplus() ? 1 : 0;
    connections_.erase(connection);
  };
  for (const Descriptor& socket : listening.sockets) {
    listeners_.push_back({watched(*context_, fcntl(socket.get(), F_DUPFD_CLOEXEC, 10))});
    watch(listeners_.back());
  }
}

Result<void> EventLoop::start_handler_threads() {
  return commons_.dispatcher.start_threads(commons_.options.threads);
}

void EventLoop::run() {
  name_this_thread("cuactor-http");
  thread_role = ThreadRole::borrowed;
  own_event_loop = context_.get();
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
  while (!context_->stopped()) {
    try {
      context_->run();
    } catch (const std::exception&) {
      start_ticking();  // Memory ran out for one client. The tick takes up what that interrupted.
    }
  }
}

void EventLoop::watch(Listener& listener) {
  if (commons_.is_draining || std::exchange(listener.is_watched, true)) {
    return;
  }
  listener.socket.async_wait(Watched::wait_read, [this, &listener](boost::system::error_code) {
    listener.is_watched = false;
    // A listener that cannot be served stays readable, and watching it would spin. The next tick
    // tries again.
    if (!commons_.is_draining && accept_from(listener, accepts_in_a_turn)) {
      watch(listener);
    }
    start_ticking();
  });
}

bool EventLoop::accept_from(Listener& listener, int most) {
  const int socket = listener.socket.native_handle();
  const auto is_full = [&] {
    return connections_.size() - surplus_ >= commons_.options.most_connections;
  };
  for (int count = 0; count < most && has_waiting_client(socket); ++count) {
    const bool is_surplus = is_full() && !close_longest_idle();
    if (is_surplus && surplus_ >= most_surplus) {
      return false;
    }
    // Asio's own accept would leave the descriptor open in the worker processes.
    const int accepted = accept4(socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted >= 0) {
      const auto connection =
          std::make_shared<Connection>(watched(*context_, accepted), commons_, is_surplus);
      connections_.insert(connection);
      surplus_ += is_surplus ? 1 : 0;
      connection->advance();
    } else if (errno == EMFILE || errno == ENFILE ? !close_longest_idle() : errno != ECONNABORTED) {
      return false;
    }
  }
  return true;
}

bool EventLoop::close_longest_idle() {
  const Clock::time_point now = Clock::now();
  const std::size_t before = connections_.size();
  while (connections_.size() == before) {
    const std::shared_ptr<Connection>* found = nullptr;
    Clock::time_point earliest = now;
    for (const auto& connection : connections_) {
      const auto since = connection->is_surplus() ? std::nullopt : connection->idle_since(now);
      if (since && *since < earliest) {
        found = &connection;
        earliest = *since;
      }
    }
    if (found == nullptr) {
      return false;
    }
    const std::shared_ptr<Connection> longest = *found;
    longest->advance();  // A request may have come that the loop has not seen yet.
    if (longest->idle_since(now) == earliest) {
      longest->close();
    }
  }
  return true;
}

void EventLoop::drain(Clock::time_point deadline) {
  drain_deadline_ = std::min(drain_deadline_, deadline);
  if (!std::exchange(commons_.is_draining, true)) {
    for (Listener& listener : listeners_) {
      // Clients in the backlog believe that they are connected, and may have sent their requests.
      accept_from(listener, SOMAXCONN);
      listener.socket.close();
    }
  }
  tick();
}

void EventLoop::start_ticking() {
  if (!std::exchange(is_ticking_, true)) {
    timer_.expires_after(tick_interval);
    timer_.async_wait([this](boost::system::error_code /*cancelled*/) {
      is_ticking_ = false;
      tick();
    });
  }
}

void EventLoop::tick() {
  const Clock::time_point now = Clock::now();
  for (auto next = connections_.begin(); next != connections_.end();) {
    const std::shared_ptr<Connection> connection = *next++;  // Closing erases it.
    if (now >= drain_deadline_) {
      connection->close();
    } else {
      connection->check_time(now);
    }
  }
  for (Listener& listener : listeners_) {
    watch(listener);
  }
  if (connections_.empty()) {
    timer_.cancel();
  } else {
    start_ticking();
  }
}

}  // namespace cuactor::detail::serving::http1
