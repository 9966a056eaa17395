#pragma once

#include <string>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

struct ListenAddress {
  /// Such as "127.0.0.1" or "::1".
  std::string numeric{};
  bool is_loopback = false;
};

/// The one address that a host stands for: its first of IPv4, or else its first of IPv6. An IPv6
/// address may be in brackets.
Result<ListenAddress> resolve_listen_address(const std::string& host);

/// Fails unless a server could take the port now.
Result<void> check_port_is_free(const ListenAddress& address, int port);

}  // namespace cuactor::detail::serving
