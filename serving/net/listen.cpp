#include <cerrno>
#include <climits>
#include <set>
#include <string_view>
#include <system_error>

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/net/listen.hpp>
#include <cuactor/serving/net/listen_address.hpp>

namespace cuactor::detail::serving {
namespace {

in_port_t& port_in(sockaddr* address) {
  return address->sa_family == AF_INET6 ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                                        : reinterpret_cast<sockaddr_in*>(address)->sin_port;
}

/// Adds a socket on `listening.port`, or sets that if it is zero. Gives `errno`, or zero.
int add_socket(ListeningSockets& listening, addrinfo& address) {
  const int made = socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (made < 0) {
    return errno;
  }
  Result<Descriptor> owned = Descriptor::adopt(made, "socket");
  if (!owned) {
    return EMFILE;
  }
  const auto set = [&](int level, int option, int value) {
    setsockopt(owned->get(), level, option, &value, sizeof value);
  };
  // A restarted server gets its port at once. SO_REUSEPORT would let a second one share it unseen.
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  // Accepted sockets inherit it.
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  if (address.ai_family == AF_INET6) {
    set(IPPROTO_IPV6, IPV6_V6ONLY, 0);  // So that "::" means all addresses, on any system.
  }
  port_in(address.ai_addr) = htons(static_cast<in_port_t>(listening.port));
  // The kernel cuts the backlog to net.core.somaxconn.
  if (bind(owned->get(), address.ai_addr, address.ai_addrlen) != 0 ||
      listen(owned->get(), INT_MAX) != 0 ||
      getsockname(owned->get(), address.ai_addr, &address.ai_addrlen) != 0) {
    return errno;
  }
  listening.port = ntohs(port_in(address.ai_addr));
  listening.sockets.push_back(std::move(*owned));
  return 0;
}

/// Gives `errno`, or zero. It passes over addresses that the machine lacks, such as ::1 where IPv6
/// is off, and those that a name has twice.
int add_sockets(ListeningSockets& listening, addrinfo* addresses) {
  std::set<std::string> seen;
  int error = 0;
  for (addrinfo* address = addresses; address != nullptr; address = address->ai_next) {
    port_in(address->ai_addr) = 0;
    if (seen.emplace(reinterpret_cast<const char*>(address->ai_addr), address->ai_addrlen).second) {
      error = add_socket(listening, *address);
      if (error != 0 && error != EADDRNOTAVAIL && error != EAFNOSUPPORT) {
        return error;
      }
    }
  }
  return listening.sockets.empty() ? error : 0;
}

}  // namespace

Result<ListeningSockets> listen_on(const std::string& host, int port) {
  const std::string what = fmt::format("cannot listen on {}, port {}", printable(host), port);
  if (port < 0 || port > 65535) {
    return invalid("{}: a port is from 0 to 65535", what);
  }
  const Result<HostAddresses> found = look_up_host(host);
  if (!found) {
    return within(what, found.error());
  }
  for (int attempt = 1;; ++attempt) {
    ListeningSockets listening{.port = port};
    const int error = add_sockets(listening, found->get());
    if (error == 0) {
      return listening;
    }
    if (error == EMFILE || error == ENFILE) {
      return system_failure(what, error);
    }
    // The port that was free for the first address may be taken for the second.
    if (error != EADDRINUSE || port != 0 || attempt == 8) {
      return failure(error == EADDRINUSE ? ErrorCode::unavailable : ErrorCode::invalid_argument,
                     "{}: {}", what, std::generic_category().message(error));
    }
  }
}

}  // namespace cuactor::detail::serving
