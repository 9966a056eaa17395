#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <cuactor/serving/http/tls_context.hpp>

namespace cuactor::detail::serving::http1 {

/// What one attempt to read or write did.
struct Transfer {
  enum class Outcome : std::uint8_t {
    moved,
    needs_readable,
    needs_writable,
    ended,    ///< The client will send no more. It may still read.
    not_tls,  ///< The client speaks plain text to a TLS port, and the transport now does too.
    failed,
  };
  Outcome outcome = Outcome::failed;
  std::size_t bytes = 0;
};

/// Reads and writes a non-blocking socket, through TLS if there is a context. It never waits.
///
/// Asio's own TLS stream holds 68 KiB of buffers for each connection. This holds none while a
/// client is silent. OpenSSL's writes can raise SIGPIPE, which the thread must block.
class Transport {
 public:
  Transport(int socket, SSL_CTX* context) : socket_(socket), context_(context) {}

  /// It also makes the handshake.
  Transfer read(std::span<char> into);
  /// After an attempt that moved nothing, the next must be given the same bytes.
  Transfer write(std::string_view bytes);
  /// Tells the client that nothing follows. Later reads are only fit to be discarded.
  void end_writing();

  /// Whether a handshake or a TLS record has arrived in part.
  [[nodiscard]] bool has_partial_input() const;
  /// Whether the client has closed, even if what it sent before is still unread.
  [[nodiscard]] bool has_hung_up() const;

 private:
  Transfer tls_outcome(int result, std::size_t bytes);

  int socket_;
  /// Null once it is clear whether the connection has TLS.
  SSL_CTX* context_;
  std::unique_ptr<SSL, FreedBy<SSL_free>> tls_;
};

}  // namespace cuactor::detail::serving::http1
