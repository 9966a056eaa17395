#include <algorithm>
#include <chrono>

#include <cuactor/serving/http/connection.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

/// After so many reads or writes, the other connections get their turn.
constexpr int steps_in_a_turn = 16;
constexpr std::size_t most_written_at_once = std::size_t{256} << 10U;
/// Outside a body, a read may bring pipelined requests, which the budget does not count.
constexpr std::size_t most_read_ahead = std::size_t{16} << 10U;

/// How long a silence must last to show that a client is not in the middle of sending.
constexpr std::chrono::seconds brief_silence{1};
/// The same for a client that was refused in the middle, and for a surplus one.
constexpr std::chrono::seconds long_silence{5};

}  // namespace

Connection::Connection(Watched socket, Commons& commons, bool is_surplus)
    : commons_(&commons),
      socket_(std::move(socket)),
      transport_(socket_.native_handle(), commons.tls.get()),
      pace_(commons.options.idle_limit),
      is_surplus_(is_surplus) {}

void Connection::advance() try {
  for (int steps = 0; steps < steps_in_a_turn; ++steps) {
    if (!step()) {
      input_.shrink_to_fit();
      return;
    }
  }
  if (!std::exchange(awaits_turn_, true)) {
    asio::post(socket_.get_executor(), [self = shared_from_this()] {
      self->awaits_turn_ = false;
      self->advance();
    });
  }
} catch (const std::exception&) {
  close();  // Memory ran out, which must cost only this connection.
}

bool Connection::step() {
  switch (phase_) {
    case Phase::idle:
      return begin_request() || receive();
    case Phase::reading:
      return parse() || receive();
    case Phase::handling:
      // Only a read shows that the client has gone.
      return !has_input_ended_ && input_.size() < most_read_ahead && receive();
    case Phase::writing:
      return send();
    case Phase::lingering:
      return discard();
    case Phase::closed:
      break;
  }
  return false;
}

bool Connection::receive() {
  const bool is_in_body = phase_ == Phase::reading && reader_->has_head();
  const auto room =
      std::span(commons_->scratch).first(is_in_body ? commons_->scratch.size() : most_read_ahead);
  const auto [outcome, bytes] = transport_.read(room);
  switch (outcome) {
    case Transfer::Outcome::moved:
      input_.append(room.data(), bytes);
      return true;
    case Transfer::Outcome::needs_readable:
    case Transfer::Outcome::needs_writable:
      await(outcome);
      return false;
    case Transfer::Outcome::not_tls:
      reader_.emplace();
      answer(http::error_response(400, "this port speaks TLS: use https"), false);
      return true;
    case Transfer::Outcome::ended:
      has_input_ended_ = true;
      if (phase_ == Phase::handling) {
        // A client that has gone and one that has closed only its sending side look the same until
        // we write. The first is far more common, so cancel, but still send whatever answer comes.
        pace_.restart();
        disconnected_.request_stop();
      } else if (phase_ == Phase::reading && (reader_->body || !reader_->has_head())) {
        answer(http::error_response(400, "the request is cut off"), false);
      } else {
        close();
      }
      return true;
    case Transfer::Outcome::failed:
      linger();  // So that an alert about a certificate arrives.
      return true;
  }
  return false;
}

bool Connection::send() {
  const std::size_t size = output_.front.size() + output_.rest.size();
  const std::string_view unsent =
      sent_ < output_.front.size()
          ? std::string_view(output_.front).substr(sent_)
          : std::string_view(output_.rest).substr(sent_ - output_.front.size());
  const auto [outcome, bytes] = transport_.write(unsent.substr(0, most_written_at_once));
  if (outcome == Transfer::Outcome::needs_readable ||
      outcome == Transfer::Outcome::needs_writable) {
    await(outcome);
    return false;
  }
  if (outcome != Transfer::Outcome::moved) {
    close();
    return false;
  }
  pace_.note(bytes, size);
  sent_ += bytes;
  if (sent_ == size) {
    std::exchange(output_, {});  // Assigning would keep the strings' memory.
    output_share_ = {};
    sent_ = 0;
    after_writing();
  }
  return true;
}

// Closing a socket while input arrives resets the connection, and the client then gets a broken
// pipe in place of its answer. So we end only our side, and discard input until the client ends
// its.
void Connection::linger() {
  transport_.end_writing();
  input_.clear();
  last_discard_ = Clock::now();
  enter(Phase::lingering);
  disconnected_.request_stop();
}

bool Connection::discard() {
  const Transfer::Outcome outcome = transport_.read(commons_->scratch).outcome;
  if (outcome == Transfer::Outcome::moved) {
    last_discard_ = Clock::now();
    return true;
  }
  if (outcome == Transfer::Outcome::needs_readable) {
    await(outcome);
  } else {
    close();
  }
  return false;
}

void Connection::await(Transfer::Outcome needed) {
  const bool is_read = needed == Transfer::Outcome::needs_readable;
  bool& awaits = is_read ? awaits_readable_ : awaits_writable_;
  if (!std::exchange(awaits, true)) {
    socket_.async_wait(is_read ? Watched::wait_read : Watched::wait_write,
                       [self = shared_from_this(), &awaits](boost::system::error_code /*error*/) {
                         awaits = false;
                         self->advance();
                       });
  }
}

void Connection::enter(Phase phase) {
  phase_ = phase;
  pace_.restart();
}

void Connection::close() {
  const Phase before = std::exchange(phase_, Phase::closed);
  if (before == Phase::closed) {
    return;
  }
  if (before == Phase::idle) {
    transport_.end_writing();
  }
  boost::system::error_code ignored;
  socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): it is `ignored` again.
  reader_.reset();
  output_share_ = {};
  disconnected_.request_stop();
  commons_->on_closed(shared_from_this());
}

Clock::time_point Connection::deadline() const {
  const Clock::time_point since = pace_.last_step();
  const Clock::time_point usual = since + commons_->options.idle_limit;
  if (phase_ == Phase::lingering) {
    return std::min(usual, last_discard_ + (reader_ ? long_silence : brief_silence));
  }
  if (phase_ == Phase::handling && !has_input_ended_) {
    return Clock::time_point::max();
  }
  if (phase_ == Phase::idle && commons_->is_draining && !transport_.has_partial_input()) {
    // A client that has just connected is about to send, and would not try again.
    return has_had_request_ ? since : since + brief_silence;
  }
  return is_surplus_ ? std::min(usual, since + long_silence) : usual;
}

void Connection::check_time(Clock::time_point now) {
  if (phase_ == Phase::handling && input_.size() >= most_read_ahead && transport_.has_hung_up()) {
    disconnected_.request_stop();
  }
  if (now < deadline()) {
    return;
  }
  advance();  // It may be the server that was slow.
  if (now < deadline()) {
    return;
  }
  if (phase_ == Phase::reading && (reader_->body || !reader_->has_head())) {
    answer(http::error_response(408, "the request came too slowly"), false);
    advance();
  } else {
    close();
  }
}

std::optional<Clock::time_point> Connection::idle_since(Clock::time_point now) const {
  const Clock::time_point since = pace_.last_step();
  const bool is_idle = phase_ == Phase::idle && !transport_.has_partial_input();
  const bool is_stalled =
      (phase_ != Phase::handling || has_input_ended_) && now - since >= brief_silence;
  return is_idle || is_stalled ? std::optional(since) : std::nullopt;
}

}  // namespace cuactor::detail::serving::http1
