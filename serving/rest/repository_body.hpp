#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

/// What the body of a call for the repository's index, a load or an unload can say.
struct RepositoryBody {
  bool only_ready = false;
  /// Just the names, since no parameter's value changes what cuactor does.
  std::vector<std::string> parameters{};
};

/// The body may be empty.
Result<RepositoryBody> parse_repository_body(std::string_view body);

}  // namespace cuactor::detail::serving
