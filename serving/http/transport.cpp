#include <cerrno>
#include <utility>

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include <cuactor/serving/http/transport.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

using Outcome = Transfer::Outcome;

Transfer socket_outcome(ssize_t result, Outcome if_blocked) {
  if (result > 0) {
    return {Outcome::moved, static_cast<std::size_t>(result)};
  }
  if (result == 0) {
    return {Outcome::ended};
  }
  return {errno == EAGAIN || errno == EINTR ? if_blocked : Outcome::failed};
}

}  // namespace

Transfer Transport::read(std::span<char> into) {
  if (context_ != nullptr) {
    char first = 0;
    const Transfer peeked =
        socket_outcome(recv(socket_, &first, 1, MSG_PEEK), Outcome::needs_readable);
    if (peeked.outcome != Outcome::moved) {
      return peeked;
    }
    SSL_CTX* context = std::exchange(context_, nullptr);
    if (first != SSL3_RT_HANDSHAKE) {
      return {Outcome::not_tls};
    }
    tls_.reset(SSL_new(context));
    if (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1) {
      tls_.reset();
      return {Outcome::failed};
    }
    SSL_set_accept_state(tls_.get());
  }
  if (!tls_) {
    return socket_outcome(recv(socket_, into.data(), into.size(), 0), Outcome::needs_readable);
  }
  std::size_t bytes = 0;
  ERR_clear_error();
  const int result = SSL_read_ex(tls_.get(), into.data(), into.size(), &bytes);
  return tls_outcome(result, bytes);
}

Transfer Transport::write(std::string_view bytes) {
  if (!tls_) {
    return socket_outcome(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL),
                          Outcome::needs_writable);
  }
  std::size_t written = 0;
  ERR_clear_error();
  const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written);
  return tls_outcome(result, written);
}

Transfer Transport::tls_outcome(int result, std::size_t bytes) {
  switch (SSL_get_error(tls_.get(), result)) {
    case SSL_ERROR_NONE:
      return {Outcome::moved, bytes};
    case SSL_ERROR_WANT_READ:
      return {Outcome::needs_readable};
    case SSL_ERROR_WANT_WRITE:
      return {Outcome::needs_writable};
    case SSL_ERROR_ZERO_RETURN:
      return {Outcome::ended};
    default:
      // OpenSSL has sent its alert, and must send nothing more.
      SSL_set_quiet_shutdown(tls_.get(), 1);
      return {Outcome::failed};
  }
}

void Transport::end_writing() {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) {
    SSL_shutdown(tls_.get());
  }
  tls_.reset();
  context_ = nullptr;
  shutdown(socket_, SHUT_WR);
}

bool Transport::has_partial_input() const {
  return tls_ && (SSL_is_init_finished(tls_.get()) != 1 || SSL_has_pending(tls_.get()) == 1);
}

bool Transport::has_hung_up() const {
  pollfd asked{.fd = socket_, .events = POLLRDHUP};
  return poll(&asked, 1, 0) > 0;
}

}  // namespace cuactor::detail::serving::http1
