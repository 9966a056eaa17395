#include <mutex>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/http/dispatcher.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

http::Response handler_threw() {
  return http::error_response(500, "the handler failed: " + current_exception_as_error().message);
}

http::Response too_many_requests() {
  return http::error_response(503, "the server is overloaded: too many requests are waiting");
}

}  // namespace

/// What the copies of one `Reply` share. It holds nothing of the server, which may go first.
class Dispatcher::Exchange {
 public:
  Exchange(std::weak_ptr<asio::io_context> loop, std::function<void(http::Response)> deliver,
           Share body_share)
      : share(std::move(body_share)), loop_(std::move(loop)), deliver_(std::move(deliver)) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    if (!is_answered_) {
      answer(http::error_response(500, "the handler gave no answer"));
    }
  }

  void answer(http::Response response) {
    std::unique_lock lock(mutex_);
    if (std::exchange(is_answered_, true)) {
      return;
    }
    share = {};
    place = {};
    lock.unlock();
    if (const auto loop = loop_.lock()) {
      asio::post(*loop, [deliver = std::move(deliver_), response = std::move(response)]() mutable {
        deliver(std::move(response));
      });
    }
  }

  bool reserve(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    return bytes <= share.size() || share.try_grow(bytes - share.size());
  }

  /// The body counts until the answer, since the handler holds it or what it has made of it.
  Share share;
  Share place;

 private:
  std::weak_ptr<asio::io_context> loop_;
  std::function<void(http::Response)> deliver_;
  std::mutex mutex_;
  bool is_answered_ = false;
};

Dispatcher::Dispatcher(http::Handlers handlers, const std::shared_ptr<asio::io_context>& loop,
                       const http::ServerOptions& options)
    : handlers_(std::move(handlers)),
      loop_(loop),
      answer_budget_(options.most_buffered_bytes),
      body_budget_(answer_budget_.less(options.bytes_kept_for_answers)),
      places_(options.most_requests),
      most_body_bytes_(options.most_body_bytes) {}

Dispatcher::~Dispatcher() {
  queue_.stop();
}

Result<void> Dispatcher::start_threads(std::size_t count) {
  return catch_refused_thread([&] {
    while (threads_.size() < count) {
      threads_.emplace_back([this, loop = loop_.lock().get()] {
        name_this_thread("cuactor-handler");
        thread_role = ThreadRole::borrowed;
        own_event_loop = loop;
        const asio::executor_work_guard<asio::io_context::executor_type> stays(
            queue_.get_executor());
        queue_.run();
      });
    }
  });
}

Refusal Dispatcher::admit(const http::Request& request) const {
  try {
    return handlers_.admit ? handlers_.admit(request) : Refusal();
  } catch (...) {
    return handler_threw();
  }
}

Refusal Dispatcher::check_room(std::uint64_t body_bytes) const {
  if (body_bytes > most_body_bytes_) {
    return body_too_large(most_body_bytes_);
  }
  if (!body_budget_.has_room_for(body_bytes)) {
    return noted(budget_is_spent());
  }
  return places_.has_room_for(1) ? Refusal() : noted(too_many_requests());
}

http::Response Dispatcher::noted(http::Response refusal) const try {
  if (refusal.status == 503 && handlers_.on_overload) {
    handlers_.on_overload();
  }
  return refusal;
} catch (...) {
  return handler_threw();
}

void Dispatcher::dispatch(Head head, Body body, std::function<void(http::Response)> deliver) {
  auto exchange = std::make_shared<Exchange>(loop_, std::move(deliver), std::move(body.share));
  head.request.reserve = [weak = std::weak_ptr(exchange)](std::size_t bytes) {
    const std::shared_ptr<Exchange> unanswered = weak.lock();
    return unanswered && unanswered->reserve(bytes);
  };
  head.request.body = std::move(body.bytes);
  if (head.request.body.empty()) {
    handle(std::move(head), exchange);
    return;
  }
  exchange->place = Share(places_);
  if (!exchange->place.try_grow(1)) {
    exchange->answer(noted(too_many_requests()));
    return;
  }
  asio::post(queue_, [this, head = std::move(head), exchange = std::move(exchange)]() mutable {
    handle(std::move(head), exchange);
  });
}

void Dispatcher::handle(Head head, const std::shared_ptr<Exchange>& exchange) const {
  try {
    if (head.is_compressed && !head.request.body.empty()) {
      Body inflated(body_budget_, most_body_bytes_);
      if (Refusal refusal = inflate_into(inflated, head.request.body)) {
        inflated.share = {};
        exchange->answer(noted(std::move(*refusal)));
        return;
      }
      head.request.body.swap(inflated.bytes);
      exchange->share = std::move(inflated.share);
    }
    handlers_.handle(std::move(head.request), [exchange](http::Response response) {
      exchange->answer(std::move(response));
    });
  } catch (...) {
    exchange->answer(handler_threw());
  }
}

}  // namespace cuactor::detail::serving::http1
