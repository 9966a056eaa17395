#pragma once

#include <cstddef>

#include <cuactor/models/onnx/messages.hpp>

namespace cuactor::detail::onnx {

/// A few functions that each call the next one twice make millions of nodes, and to reach the limit
/// by inlining them takes seconds. This counts the nodes beforehand, and looks at each function
/// once. It stops just above the limit, and leaves recursion and deep nesting to the inliner.
std::size_t count_inlined_nodes(const ModelProto& model, const ir::ReadLimits& limits);

}  // namespace cuactor::detail::onnx
