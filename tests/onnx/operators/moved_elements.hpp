#pragma once

// For the tests of operators that only move elements. Their data counts from 0, so each element of
// a result says where it came from.

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::moved_elements {

using math_node::Integers;
using math_node::OneNode;

inline HostArray counting(const Dims& shape) {
  Integers values(static_cast<std::size_t>(detail::Layout{.shape = shape}.count()));
  std::iota(values.begin(), values.end(), 0);
  return {shape, values};
}

inline HostArray list(const Integers& values) {
  return {{std::ssize(values)}, values};
}

inline HostArray number(std::int64_t value) {
  return {{}, Integers{value}};
}

/// A node with one output, of i64.
inline OneNode moving(const std::string& type, const std::vector<HostArray>& inputs,
                      const std::vector<HostArray>& constants = {},
                      const Attributes& attributes = {}, std::int64_t opset = 20) {
  return {type, opset, inputs, constants, attributes, {DType::i64}};
}

inline void check_gives(const Device& gpu, const OneNode& node, const Dims& shape,
                        const Integers& values) {
  INFO(node.type << " of opset " << node.opset);
  const HostArray y = node.result(gpu);
  CHECK(y.shape() == shape);
  CHECK(y.to_integers() == values);
}

/// The error may be that of loading.
inline void check_rejects(const Device& gpu, const OneNode& node, const std::string& reason) {
  const Result<Model> model = node.load(gpu);
  const Result<ModelOutputs> outputs = model ? node.run(*model) : model.error();
  check_error(outputs, ErrorCode::invalid_argument, "node y0 (" + node.type + "): ");
  check_error(outputs, ErrorCode::invalid_argument, reason);
}

}  // namespace cuactor::test::moved_elements
