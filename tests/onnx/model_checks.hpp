#pragma once

// Short ways for tests to load and look into the models that they write.

#include <string>
#include <utility>
#include <vector>

#include <cuactor/models/model.hpp>

#include "onnx/onnx_writer.hpp"
#include "support/fixture.hpp"

namespace cuactor::test {

inline Model loaded(const Device& gpu, const ModelWriter& writer, ModelOptions options = {}) {
  return Model::load(gpu, writer.bytes(), std::move(options)).get().value();
}

/// Seeded f32 values, uniform in [-1, 1).
inline HostArray random_floats(const Dims& shape, std::uint32_t seed = 1) {
  const auto count = static_cast<std::size_t>(detail::Layout{.shape = shape}.count());
  return {shape, converted<float>(random_values(count, seed))};
}

/// The operators of the steps that send requests, in order.
inline std::vector<std::string> working_steps(const Model& model, std::vector<InputShape> shapes) {
  std::vector<std::string> types;
  for (const ModelStep& step : model.explain(std::move(shapes)).get().value()) {
    if (!step.requests.empty()) {
      types.push_back(step.type);
    }
  }
  return types;
}

}  // namespace cuactor::test
