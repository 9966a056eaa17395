#include <array>
#include <charconv>
#include <optional>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/tensors.hpp>
#include <cuactor/serving/rest/paths.hpp>

namespace cuactor::detail::serving {
namespace {

/// In a pattern, `*` is a model's name, `#` its version, and a last `...` anything or nothing.
struct RouteRow {
  std::string_view method;
  std::string_view pattern;
  RestCall call;
};

/// The first that matches counts, so /v2/models/stats is not a model named "stats".
constexpr auto route_rows = std::to_array<RouteRow>({
    {"POST", "/v2/models/*/infer", RestCall::infer},
    {"POST", "/v2/models/*/versions/#/infer", RestCall::infer},
    {"GET", "/v2", RestCall::server_metadata},
    {"GET", "/v2/health/live", RestCall::server_live},
    {"GET", "/v2/health/ready", RestCall::server_ready},
    {"GET", "/v2/models/stats", RestCall::statistics},
    {"GET", "/v2/models/*", RestCall::model_metadata},
    {"GET", "/v2/models/*/versions/#", RestCall::model_metadata},
    {"GET", "/v2/models/*/ready", RestCall::model_ready},
    {"GET", "/v2/models/*/versions/#/ready", RestCall::model_ready},
    {"GET", "/v2/models/*/config", RestCall::model_config},
    {"GET", "/v2/models/*/versions/#/config", RestCall::model_config},
    {"GET", "/v2/models/*/stats", RestCall::statistics},
    {"GET", "/v2/models/*/versions/#/stats", RestCall::statistics},
    {"POST", "/v2/repository/index", RestCall::index},
    {"POST", "/v2/repository/models/*/load", RestCall::load},
    {"POST", "/v2/repository/models/*/unload", RestCall::unload},
    {"GET", "/metrics", RestCall::metrics},
});

struct MissingExtension {
  std::string_view pattern;
  std::string_view name;
};

constexpr auto missing_extensions = std::to_array<MissingExtension>({
    {"/v2/systemsharedmemory/...", "system shared memory"},
    {"/v2/cudasharedmemory/...", "CUDA shared memory"},
    {"/v2/trace/...", "trace"},
    {"/v2/models/*/trace/...", "trace"},
    {"/v2/logging", "logging"},
    {"/v2/models/*/generate", "generate"},
    {"/v2/models/*/generate_stream", "generate"},
    {"/v2/models/*/versions/#/generate", "generate"},
    {"/v2/models/*/versions/#/generate_stream", "generate"},
});

/// Takes "/segment" off the front of `path`.
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/', 1));
  path.remove_prefix(segment.size());
  return segment;
}

struct PathNames {
  std::string_view model{};
  std::string_view version{};
};

std::optional<PathNames> match_path(std::string_view pattern, std::string_view path) {
  PathNames names;
  while (!pattern.empty()) {
    const std::string_view wanted = take_segment(pattern);
    const std::string_view found = take_segment(path);
    if (wanted == "/...") {
      return names;
    }
    if ((wanted == "/*" || wanted == "/#") && found.size() > 1) {
      (wanted == "/*" ? names.model : names.version) = found.substr(1);
    } else if (wanted != found) {
      return std::nullopt;
    }
  }
  return path.empty() || path == "/" ? std::optional(names) : std::nullopt;
}

Result<void> percent_decode(std::string_view text, std::string& decoded) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (end - digits.data() != 2) {
        return invalid("in the path's \"{}\", a % is not followed by two hexadecimal digits",
                       printable(text));
      }
      at += 2;
    }
    if (decoded.size() == most_name_bytes) {
      return invalid("a name in the path is longer than {} bytes", most_name_bytes);
    }
    decoded += static_cast<char>(byte);
  }
  return {};
}

}  // namespace

Result<Route> find_route(std::string_view path) {
  for (const RouteRow& row : route_rows) {
    if (const std::optional<PathNames> names = match_path(row.pattern, path)) {
      Route route{row.call, row.method};
      CUACTOR_TRY(percent_decode(names->model, route.model));
      CUACTOR_TRY(percent_decode(names->version, route.version));
      return route;
    }
  }
  for (const MissingExtension& extension : missing_extensions) {
    if (match_path(extension.pattern, path)) {
      return failure(ErrorCode::unsupported, "cuactor does not have Triton's {} extension",
                     extension.name);
    }
  }
  return failure(ErrorCode::not_found,
                 "there is no route {}; a model's is /v2/models/NAME, and it runs at "
                 "/v2/models/NAME/infer",
                 printable(path));
}

}  // namespace cuactor::detail::serving
