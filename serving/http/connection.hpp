#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include <cuactor/serving/http/asio.hpp>
#include <cuactor/serving/http/dispatcher.hpp>
#include <cuactor/serving/http/messages.hpp>
#include <cuactor/serving/http/pace.hpp>
#include <cuactor/serving/http/request_reader.hpp>
#include <cuactor/serving/http/transport.hpp>

namespace cuactor::detail::serving::http1 {

class Connection;

/// What the connections of one server share.
struct Commons {
  http::ServerOptions options;
  TlsContext tls;
  Dispatcher dispatcher;
  std::function<void(const std::shared_ptr<Connection>&)> on_closed{};
  bool is_draining = false;
  /// Every read goes here first, so a connection needs no buffer while its client is silent.
  std::array<char, std::size_t{64} << 10U> scratch{};
};

/// One client's requests, one at a time. Only the event loop's thread touches it.
///
///   idle -> reading -> handling -> writing -> idle, or -> lingering -> closed
///
/// A refusal and "100 Continue" go from reading to writing, and may come back for the body.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// A surplus connection is beyond the server's limit, and serves only to say so.
  Connection(Watched socket, Commons& commons, bool is_surplus);

  /// Does what can be done without waiting, and arranges to be called again. Extra calls are
  /// harmless.
  void advance();
  /// Gives up on a client that is out of time. The server calls it several times a second.
  void check_time(Clock::time_point now);
  void close();

  [[nodiscard]] bool is_surplus() const { return is_surplus_; }
  /// Since when the client has been idle or stalled, if it may be closed to make room.
  [[nodiscard]] std::optional<Clock::time_point> idle_since(Clock::time_point now) const;

 private:
  enum class Phase : std::uint8_t { idle, reading, handling, writing, lingering, closed };

  // connection.cpp: the socket and the clock. Each step says whether another may follow at once.
  bool step();
  bool receive();
  bool send();
  bool discard();
  void await(Transfer::Outcome needed);
  void enter(Phase phase);
  void linger();
  [[nodiscard]] Clock::time_point deadline() const;

  // connection_requests.cpp: the course of a request.
  bool begin_request();
  bool parse();
  void consider_head();
  void dispatch();
  void refuse(http::Response response);
  void answer(http::Response response, bool may_keep_alive);
  void after_writing();

  Commons* commons_;
  Watched socket_;
  Transport transport_;
  Phase phase_ = Phase::idle;
  Pace pace_;

  /// What has come and is not parsed yet.
  std::string input_;
  std::optional<RequestReader> reader_;
  Framing framing_;
  std::stop_source disconnected_{std::nostopstate};

  WireAnswer output_;
  Share output_share_;
  std::size_t sent_ = 0;
  Clock::time_point last_discard_;

  bool is_surplus_;
  bool has_had_request_ = false;
  bool has_input_ended_ = false;
  bool closes_after_writing_ = false;
  bool awaits_readable_ = false;
  bool awaits_writable_ = false;
  bool awaits_turn_ = false;
};

}  // namespace cuactor::detail::serving::http1
