// The course of one request on a connection. connection.cpp moves its bytes.

#include <cstdint>
#include <utility>

#include <cuactor/serving/http/connection.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

/// Up to here it is cheaper to skip a refused body than to make the client connect again.
constexpr std::uint64_t most_skipped_bytes = std::uint64_t{1} << 20U;
/// Such an answer is sent even when the budget is spent, so health checks and errors get through.
constexpr std::size_t small_answer_bytes = std::size_t{64} << 10U;

}  // namespace

bool Connection::begin_request() {
  // Some clients send a line break after a body.
  input_.erase(0, input_.find_first_not_of("\r\n"));
  if (input_.empty()) {
    return false;
  }
  has_had_request_ = true;
  reader_.emplace();
  framing_ = {};
  enter(Phase::reading);
  return true;
}

bool Connection::parse() {
  const bool had_head = reader_->has_head();
  const std::uint64_t before = reader_->body_bytes();
  std::string_view unused = input_;
  Refusal refusal = reader_->read(unused);
  if (const std::uint64_t after = reader_->body_bytes(); after > before) {
    pace_.note(after - before, reader_->body ? after : 0);
  }
  input_.erase(0, input_.size() - unused.size());
  framing_ = {.is_head = reader_->head.is_head, .keeps_alive = reader_->head.keeps_alive};
  if (refusal) {
    answer(commons_->dispatcher.noted(std::move(*refusal)), false);
  } else if (!had_head && reader_->has_head()) {
    consider_head();
  } else if (!reader_->is_done()) {
    return false;
  } else if (reader_->body) {
    dispatch();
  } else {
    reader_.reset();  // The body of a refused request has been skipped.
    enter(Phase::idle);
  }
  return true;
}

void Connection::consider_head() {
  const Dispatcher& dispatcher = commons_->dispatcher;
  if (is_surplus_) {
    answer(dispatcher.noted(
               http::error_response(503, "the server is overloaded: all its connections are busy")),
           false);
    return;
  }
  disconnected_ = {};
  reader_->head.request.disconnected = disconnected_.get_token();
  const std::optional<std::uint64_t> declared = reader_->bytes_to_come();
  Refusal refusal = dispatcher.admit(reader_->head.request);
  if (!refusal && !reader_->is_done()) {
    refusal = dispatcher.check_room(declared.value_or(1));
  }
  if (refusal) {
    refuse(std::move(*refusal));
    return;
  }
  reader_->body.emplace(dispatcher.body_budget(),
                        declared.value_or(commons_->options.most_body_bytes));
  if (reader_->head.expects_continue && !reader_->is_done()) {
    output_.front = "HTTP/1.1 100 Continue\r\n\r\n";
    enter(Phase::writing);
  } else {
    enter(Phase::reading);
  }
}

void Connection::dispatch() {
  Head head = std::move(reader_->head);
  Body body = std::move(*reader_->body);
  reader_.reset();
  enter(Phase::handling);
  if (has_input_ended_) {
    disconnected_.request_stop();
  }
  commons_->dispatcher.dispatch(
      std::move(head), std::move(body), [weak = weak_from_this()](http::Response response) {
        if (const auto self = weak.lock(); self && self->phase_ == Phase::handling) {
          if (self->commons_->is_draining) {
            self->step();  // To see whether another request has begun to arrive.
          }
          if (self->phase_ == Phase::handling) {
            self->answer(std::move(response), true);
          }
          self->advance();
        }
      });
}

void Connection::refuse(http::Response response) {
  // A client that waits for "100 Continue" may now send its body or not, so nothing can follow.
  const std::uint64_t to_come = reader_->bytes_to_come().value_or(UINT64_MAX);
  if (to_come == 0) {
    reader_.reset();
  }
  answer(std::move(response),
         !reader_ || (to_come <= most_skipped_bytes && !reader_->head.expects_continue));
}

void Connection::answer(http::Response response, bool may_keep_alive) {
  disconnected_ = std::stop_source(std::nostopstate);
  if (reader_) {
    reader_->body.reset();
  }
  const Budget& budget = commons_->dispatcher.answer_budget();
  const std::size_t size = framing_.is_head ? 0 : response.body.size();
  if (size <= small_answer_bytes) {
    output_share_ = Share(budget);
    output_share_.grow(size);
  } else if (std::optional<Share> share = Share::take(budget, size)) {
    output_share_ = std::move(*share);
  } else {
    // Not 503, which tells a client that its request has not been handled.
    response = http::error_response(
        500, "the server has no room for the answer: its memory for answers is used up");
  }
  const bool has_next = !reader_ && (!input_.empty() || transport_.has_partial_input());
  const bool is_last = (commons_->is_draining || has_input_ended_) && !has_next;
  closes_after_writing_ = !may_keep_alive || !framing_.keeps_alive || is_last;
  output_ = to_wire(std::move(response),
                    {.is_head = framing_.is_head, .keeps_alive = !closes_after_writing_});
  enter(Phase::writing);
}

void Connection::after_writing() {
  if (closes_after_writing_) {
    linger();
  } else {
    enter(reader_ ? Phase::reading : Phase::idle);
  }
}

}  // namespace cuactor::detail::serving::http1
