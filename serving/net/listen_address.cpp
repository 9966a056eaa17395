#include <array>
#include <memory>

#include <netdb.h>
#include <sys/socket.h>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/net/listen_address.hpp>

namespace cuactor::detail::serving {
namespace {

Error no_address(const std::string& host, int status) {
  return invalid("the host '{}' is no address: {}", printable_name(host), gai_strerror(status));
}

}  // namespace

Result<HostAddresses> look_up_host(const std::string& host) {
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  const std::string name = has_brackets ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = name.empty() || name.find('\0') != std::string::npos
                         ? EAI_NONAME
                         : getaddrinfo(name.c_str(), nullptr, &hints, &found);
  if (status != 0) {
    return no_address(host, status);
  }
  return HostAddresses(found, freeaddrinfo);
}

Result<ListenAddress> resolve_listen_address(const std::string& host) {
  const Result<HostAddresses> found = look_up_host(host);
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
    return no_address(host, status);
  }
  // getnameinfo has one spelling for each address.
  const std::string numeric = text.data();
  return ListenAddress{.numeric = numeric,
                       .is_loopback = numeric.starts_with("127.") || numeric == "::1" ||
                                      numeric.starts_with("::ffff:127.")};
}

}  // namespace cuactor::detail::serving
