#pragma once

// Which call of the protocol a path stands for.

#include <cstdint>
#include <string>
#include <string_view>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

enum class RestCall : std::uint8_t {
  server_metadata,
  server_live,
  server_ready,
  model_metadata,
  model_ready,
  model_config,
  statistics,
  infer,
  index,
  load,
  unload,
  metrics,
};

struct Route {
  RestCall call = RestCall::server_metadata;
  /// The one method that it takes.
  std::string_view method{};
  /// Both are percent-decoded, and empty if the path has none.
  std::string model{};
  std::string version{};
};

/// Fails with `not_found` for an unknown path, with `unsupported` for one of an extension that
/// cuactor lacks, and with `invalid_argument` for a name that is too long or badly encoded.
Result<Route> find_route(std::string_view path);

}  // namespace cuactor::detail::serving
