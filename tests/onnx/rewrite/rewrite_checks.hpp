#pragma once

#include <string>
#include <variant>
#include <vector>

#include "onnx/model_checks.hpp"

namespace cuactor::test {

using StepTypes = std::vector<std::string>;

/// Runs a model on host arrays with all rewrites and with none, and checks that the outputs agree.
/// Gives the working steps that it has with them, before elementwise ones are joined into chains.
inline StepTypes rewritten_steps(const ModelWriter& writer, const std::vector<ModelInput>& inputs,
                                 double tolerance = 1e-5, ModelOptions options = {}) {
  const TestDevice device;
  const Model rewritten = loaded(device.gpu, writer, options);
  options.disabled_rewrites.emplace_back("elementwise_chain");
  const Model unchained = loaded(device.gpu, writer, options);
  options.disabled_rewrites = {"all"};
  const ModelOutputs expected = loaded(device.gpu, writer, options).run(inputs).get().value();
  const ModelOutputs actual = rewritten.run(inputs).get().value();
  for (std::size_t index = 0; index < rewritten.outputs().size(); ++index) {
    CHECK(actual[index].dtype() == expected[index].dtype());
    REQUIRE(actual[index].shape() == expected[index].shape());
    CHECK(relative_error(actual[index].to_reals(), expected[index].to_reals()) <= tolerance);
  }
  std::vector<InputShape> shapes;
  shapes.reserve(inputs.size());
  for (const ModelInput& input : inputs) {
    shapes.push_back({input.name, std::get<HostArray>(input.value).shape()});
  }
  return working_steps(unchained, shapes);
}

}  // namespace cuactor::test
