#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <cuactor/serving/http/asio.hpp>
#include <cuactor/serving/http/body.hpp>
#include <cuactor/serving/http/request_reader.hpp>

namespace cuactor::detail::serving::http1 {

/// The event loop of the server that this thread works for, if any.
inline constinit thread_local const asio::io_context* own_event_loop = nullptr;

/// Calls the application's handlers, and sees to it that each request gets exactly one answer.
class Dispatcher {
 public:
  Dispatcher(http::Handlers handlers, const std::shared_ptr<asio::io_context>& loop,
             const http::ServerOptions& options);
  /// Waits for the handlers that are running, and drops the requests that wait for a thread.
  ~Dispatcher();

  Result<void> start_threads(std::size_t count);

  [[nodiscard]] const Budget& answer_budget() const { return answer_budget_; }
  [[nodiscard]] const Budget& body_budget() const { return body_budget_; }

  [[nodiscard]] Refusal admit(const http::Request& request) const;
  /// Whether a request may begin to send a body of this size.
  [[nodiscard]] Refusal check_room(std::uint64_t body_bytes) const;
  /// Passes on one of the server's own refusals, and tells the application of a 503.
  [[nodiscard]] http::Response noted(http::Response refusal) const;
  /// Handles a request with a body on one of the threads, and any other at once. `deliver` is
  /// called later, on the event loop, unless that has ended.
  void dispatch(Head head, Body body, std::function<void(http::Response)> deliver);

 private:
  class Exchange;
  void handle(Head head, const std::shared_ptr<Exchange>& exchange) const;

  http::Handlers handlers_;
  std::weak_ptr<asio::io_context> loop_;
  /// These two count together.
  Budget answer_budget_;
  Budget body_budget_;
  /// Counts requests, not bytes.
  Budget places_;
  std::size_t most_body_bytes_;
  asio::io_context queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace cuactor::detail::serving::http1
