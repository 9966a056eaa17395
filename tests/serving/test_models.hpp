#pragma once

// Small models for the tests of serving. Each gives the bytes of an ONNX file, or saves them.

#include <cstdint>
#include <vector>

#include "onnx/onnx_writer.hpp"

namespace cuactor::test {

/// y = factor * x, for x: f32 [batch, length].
inline ModelWriter scaling_model(float factor) {
  ModelWriter model(17);
  model.input("x", DType::f32, {"batch", "length"});
  model.initializer("factor", HostArray({}, std::vector<float>{factor}));
  model.node("Mul", {"x", "factor"}, {"y"});
  model.output("y", DType::f32, {"batch", "length"});
  return model;
}

}  // namespace cuactor::test
