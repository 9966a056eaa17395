#pragma once

// A model of one node, for the tests of elementwise operators, reductions, random numbers and
// losses.

#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "onnx/model_checks.hpp"

namespace cuactor::test::math_node {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;
using Names = std::vector<std::string>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <Element T = float>
HostArray array_of(const Dims& shape, const Reals& values) {
  return {shape, converted<T>(values)};
}

struct OneNode {
  std::string type{};
  std::int64_t opset = 20;
  /// The node's first inputs are the model's, and the rest are initializers.
  std::vector<HostArray> inputs{};
  std::vector<HostArray> constants{};
  Attributes attributes{};
  std::vector<DType> outputs{DType::f32};

  [[nodiscard]] Result<Model> load(const Device& gpu) const {
    ModelWriter writer(opset);
    Names read;
    for (const HostArray& input : inputs) {
      read.push_back("x" + std::to_string(read.size()));
      writer.input(read.back(), input.dtype(), fixed_axes(input.shape()));
    }
    for (const HostArray& constant : constants) {
      read.push_back(writer.constant(constant));
    }
    Names written;
    for (const DType dtype : outputs) {
      written.push_back("y" + std::to_string(written.size()));
      writer.output(written.back(), dtype);
    }
    writer.node(type, read, written, attributes);
    return Model::load(gpu, writer.bytes()).get();
  }

  [[nodiscard]] Result<ModelOutputs> run(const Model& model) const {
    std::vector<ModelInput> named;
    named.reserve(inputs.size());
    for (const HostArray& input : inputs) {
      named.push_back({"x" + std::to_string(named.size()), input});
    }
    return model.run(named).get();
  }
  [[nodiscard]] Result<ModelOutputs> run(const Device& gpu) const {
    const Result<Model> model = load(gpu);  // Its shapes are fixed, so a refusal shows here.
    return model ? run(*model) : model.error();
  }

  /// The first output.
  [[nodiscard]] HostArray result(const Device& gpu) const {
    const ModelOutputs all = run(gpu).value();
    CHECK(all[0].dtype() == outputs[0]);
    return all[0];
  }

  /// The names of the requests that a run sends.
  [[nodiscard]] Names requests(const Device& gpu) const {
    std::vector<InputShape> shapes;
    shapes.reserve(inputs.size());
    for (const HostArray& input : inputs) {
      shapes.push_back({"x" + std::to_string(shapes.size()), input.shape()});
    }
    const std::vector<ModelStep> steps = load(gpu).value().explain(shapes).get().value();
    Names all;
    for (const ModelStep& step : steps) {
      all.insert(all.end(), step.requests.begin(), step.requests.end());
    }
    return all;
  }
};

}  // namespace cuactor::test::math_node
