#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/onnx/reading.hpp>

namespace cuactor::detail::onnx {

using SubgraphReader = std::function<std::shared_ptr<const ir::Graph>(std::string_view message)>;

/// Where `Attributes` cannot hold the value, this notes that under `place` and gives nothing.
std::optional<Attributes::Value> read_attribute_value(std::string_view message,
                                                      const std::string& place, Reading& reading,
                                                      const SubgraphReader& read_subgraph);

/// The tensor that a `Constant` node gives, from whichever of its attributes it has.
StoredTensor constant_of(const ir::Node& node, Reading& reading);

}  // namespace cuactor::detail::onnx
