#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include <netdb.h>
#include <sys/socket.h>

#include <cuactor/base/descriptor.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/listen_address.hpp>

namespace cuactor::detail::serving {
namespace {

using ListenCandidates = std::shared_ptr<const addrinfo>;

Result<ListenCandidates> look_up_listen_host(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = host.empty() || host.find('\0') != std::string::npos
                         ? EAI_NONAME
                         : getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (status != 0) {
    return invalid("the host '{}' is no address: {}", printable_name(host), gai_strerror(status));
  }
  return ListenCandidates(found, freeaddrinfo);
}

}  // namespace

Result<ListenAddress> resolve_listen_address(const std::string& host) {
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const auto found = look_up_listen_host(has_brackets ? host.substr(1, host.size() - 2) : host, 0);
  CUACTOR_TRY(found);
  const addrinfo* chosen = found->get();
  for (const addrinfo* next = chosen; next != nullptr; next = next->ai_next) {
    if (next->ai_family == AF_INET) {
      chosen = next;
      break;
    }
  }
  std::array<char, NI_MAXHOST> text{};
  if (const int status = getnameinfo(chosen->ai_addr, chosen->ai_addrlen, text.data(), text.size(),
                                     nullptr, 0, NI_NUMERICHOST);
      status != 0) {
    return invalid("the host '{}' is no address: {}", printable_name(host), gai_strerror(status));
  }
  // getnameinfo has one spelling for each address.
  const std::string numeric = text.data();
  return ListenAddress{.numeric = numeric,
                       .is_loopback = numeric.starts_with("127.") || numeric == "::1" ||
                                      numeric.starts_with("::ffff:127.")};
}

Result<void> check_port_is_free(const ListenAddress& address, int port) {
  const auto found = look_up_listen_host(address.numeric, port);
  CUACTOR_TRY(found);
  const addrinfo& target = **found;
  const auto probe =
      Descriptor::adopt(socket(target.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  CUACTOR_TRY(probe);
  // The closed connections of an earlier server do not count.
  const int yes = 1;
  setsockopt(probe->get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(probe->get(), target.ai_addr, target.ai_addrlen) != 0) {
    const std::error_code error(errno, std::generic_category());
    return failure(ErrorCode::unavailable, "cannot listen on port {} of {}: {}", port,
                   address.numeric, error.message());
  }
  return {};
}

}  // namespace cuactor::detail::serving
