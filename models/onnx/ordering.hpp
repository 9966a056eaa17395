#pragma once

#include <memory>
#include <vector>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/onnx/reading.hpp>

namespace cuactor::detail::onnx {

/// Finds what each graph captures, and sorts its nodes so that each follows those that it reads
/// from. Nodes that are in order stay as they are. Each of `graphs` must come after its subgraphs.
/// Rejects a cycle.
void order_graphs(const std::vector<std::shared_ptr<ir::Graph>>& graphs, const ir::ModelFile& model,
                  Reading& reading);

}  // namespace cuactor::detail::onnx
