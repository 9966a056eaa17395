#pragma once

// A model of one node, whose first input is fed to it and whose others are its weights.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnx/model_checks.hpp"
#include "onnx/node_cases.hpp"

namespace cuactor::test {

struct LayerCase {
  std::string type;
  std::int64_t opset = 0;
  std::vector<std::optional<HostArray>> inputs{};
  Attributes attributes{};
  /// One for each output.
  std::vector<DType> dtypes{DType::f32};

  [[nodiscard]] Result<Model> load(const Device& gpu) const {
    ModelWriter writer(opset);
    writer.input("x", inputs[0]->dtype());
    ValueNames read{"x"};
    for (std::size_t index = 1; index < inputs.size(); ++index) {
      read.push_back(inputs[index] ? "weight " + std::to_string(index) : "");
      if (inputs[index]) {
        writer.initializer(read.back(), *inputs[index]);
      }
    }
    ValueNames written;
    for (const DType dtype : dtypes) {
      written.push_back("output " + std::to_string(written.size()));
      writer.output(written.back(), dtype);
    }
    writer.node(type, read, written, attributes);
    return Model::load(gpu, writer.bytes()).get();
  }

  [[nodiscard]] Result<ModelOutputs> try_run(const Device& gpu) const {
    return load(gpu).value().run({{"x", *inputs[0]}}).get();
  }

  [[nodiscard]] HostArray output(const Device& gpu, std::size_t index = 0) const {
    const ModelOutputs outputs = try_run(gpu).value();
    return outputs[index];
  }

  /// Whether a run sends just this request.
  [[nodiscard]] bool sends_only(const Device& gpu, const std::string& request) const {
    const std::vector<ModelStep> steps =
        load(gpu).value().explain({{"x", inputs[0]->shape()}}).get().value();
    std::vector<std::string> all;
    for (const ModelStep& step : steps) {
      all.insert(all.end(), step.requests.begin(), step.requests.end());
    }
    return all == std::vector{request};
  }
};

inline HostArray f32_array(const Dims& shape, std::vector<float> values) {
  return {shape, std::move(values)};
}

inline void check_layer_output(const HostArray& actual, const HostArray& expected) {
  std::string difference = type_difference(actual, expected);
  if (difference.empty()) {
    difference = value_differences(actual, expected, {.relative = 1e-4, .absolute = 1e-5});
  }
  INFO(difference);
  CHECK(difference.empty());
}

}  // namespace cuactor::test
