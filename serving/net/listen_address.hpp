#pragma once

#include <memory>
#include <string>

#include <netdb.h>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

/// The head of a list.
using HostAddresses = std::shared_ptr<addrinfo>;

/// `host` is a name or an address. One of IPv6 may be in brackets.
Result<HostAddresses> look_up_host(const std::string& host);

struct ListenAddress {
  /// Such as "127.0.0.1" or "::1".
  std::string numeric{};
  bool is_loopback = false;
};

/// The one address that a host stands for: its first of IPv4, or else its first of IPv6.
Result<ListenAddress> resolve_listen_address(const std::string& host);

}  // namespace cuactor::detail::serving
