#pragma once

#include <string>
#include <vector>

#include <cuactor/base/descriptor.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

struct ListeningSockets {
  /// Non-blocking. A name such as "localhost" has one for each of its addresses.
  std::vector<Descriptor> sockets{};
  int port = 0;
};

/// A `port` of zero takes any that is free. One that is taken gives `unavailable`.
Result<ListeningSockets> listen_on(const std::string& host, int port);

}  // namespace cuactor::detail::serving
