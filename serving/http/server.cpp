#include <algorithm>
#include <mutex>
#include <thread>

#include <sys/resource.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/http/event_loop.hpp>
#include <cuactor/serving/http/server.hpp>

namespace cuactor::http {
namespace {

using detail::serving::listen_on;
using detail::serving::ListeningSockets;
using namespace detail::serving::http1;

/// Longer times would overflow the clock.
constexpr std::chrono::milliseconds as_good_as_for_ever = std::chrono::years(10);

Result<ServerOptions> in_effect(ServerOptions options) {
  if (options.most_connections == 0) {
    return detail::invalid("http::Server: most_connections must be above 0");
  }
  if (options.idle_limit.count() <= 0) {
    return detail::invalid("http::Server: idle_limit is {} ms, but must be above 0",
                           options.idle_limit.count());
  }
  options.idle_limit = std::min(options.idle_limit, as_good_as_for_ever);
  if (options.threads == 0) {
    options.threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  }
  // Clients must not take the descriptors that the process needs to restart a worker.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    options.most_connections =
        std::min<rlim_t>(options.most_connections, files.rlim_cur - (files.rlim_cur / 4));
  }
  return options;
}

}  // namespace

/// The event loop belongs to its thread, so a handler may drop the last copy of its own server.
class Server::State {
 public:
  State(std::unique_ptr<EventLoop> loop, int port)
      : port_(port),
        loop_(loop.get()),
        context_(loop->context()),
        thread_([owned = std::move(loop)]() mutable {
          owned->run();
          owned.reset();
        }) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    shutdown(std::chrono::seconds(30));
    if (thread_.joinable()) {
      thread_.detach();
    }
  }

  [[nodiscard]] int port() const { return port_; }

  void shutdown(std::chrono::milliseconds timeout) {
    const auto deadline = detail::Clock::now() + std::clamp(timeout, {}, as_good_as_for_ever);
    if (const auto context = context_.lock()) {
      asio::post(*context, [loop = loop_, deadline] { loop->drain(deadline); });
    }
    if (own_event_loop == identity_) {
      return;  // It would wait for itself.
    }
    const std::scoped_lock lock(joining_);
    if (thread_.joinable()) {
      thread_.join();
    }
  }

 private:
  int port_;
  /// Only for what runs on the loop, since it is gone afterwards.
  EventLoop* loop_;
  const asio::io_context* identity_ = loop_->context().get();
  std::weak_ptr<asio::io_context> context_;
  std::mutex joining_;
  std::thread thread_;
};

Result<Server> Server::start(const ServerOptions& options, Handlers handlers) {
  if (!handlers.handle) {
    return detail::invalid("http::Server: handlers.handle is empty");
  }
  const Result<ServerOptions> checked = in_effect(options);
  CUACTOR_TRY(checked);
  Result<TlsContext> tls = options.tls ? make_tls_context(*options.tls) : TlsContext();
  CUACTOR_TRY(tls);
  Result<ListeningSockets> listening = listen_on(options.host, options.port);
  CUACTOR_TRY(listening);
  const int port = listening->port;
  try {
    auto loop =
        std::make_unique<EventLoop>(*checked, std::move(handlers), std::move(*tls), *listening);
    CUACTOR_TRY(loop->start_handler_threads());
    return Server(std::make_shared<State>(std::move(loop), port));
  } catch (const std::exception& refusal) {
    return detail::failure(ErrorCode::resource_exhausted, "the HTTP server cannot start: {}",
                           refusal.what());
  }
}

int Server::port() const {
  return state_->port();
}

void Server::shutdown(std::chrono::milliseconds timeout) const {
  state_->shutdown(timeout);
}

}  // namespace cuactor::http
