#pragma once

// ONNX's larger messages, each decoded one level deep. The views point into the file, at names and
// at messages that are still encoded. So nothing here recurses, however deep the file nests.

#include <cstdint>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include <cuactor/models/onnx/reading.hpp>

namespace cuactor::detail::onnx {

using Views = std::vector<std::string_view>;
/// The version of each domain.
using Opsets = std::map<std::string_view, std::int64_t>;
/// A domain, a name and an overload.
using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

struct NodeProto {
  std::string_view name{};
  std::string_view type{};
  std::string_view domain{};
  std::string_view overload{};
  Views inputs{};
  Views outputs{};
  Views attributes{};
};

struct GraphProto {
  Views nodes{};
  Views initializers{};
  Views sparse_initializers{};
  Views inputs{};
  Views outputs{};
};

struct FunctionProto {
  Views nodes{};
  /// Names, unlike a graph's.
  Views inputs{};
  Views outputs{};
  Views attribute_defaults{};
  Opsets opsets{};
};

struct ModelProto {
  std::string_view graph{};
  Opsets opsets{};
  std::map<FunctionKey, std::string_view> functions{};
};

/// The standard domain is "", also where the file says "ai.onnx".
std::string_view plain_domain(std::string_view domain);

// These count what they list against the limits.

NodeProto parse_node(std::string_view message, Reading& reading);
GraphProto parse_graph(std::string_view message, Reading& reading);
FunctionProto parse_function(std::string_view message, Reading& reading);
/// Of the whole file.
ModelProto parse_model(Reading& reading);

}  // namespace cuactor::detail::onnx
