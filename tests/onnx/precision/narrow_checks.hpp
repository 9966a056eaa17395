#pragma once

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::formulas {

/// Makes y an output, and checks that computing in `dtype` gives about what f32 does. Gives the
/// working steps, as in "MatMul f16".
inline StepTypes narrowed_steps(const Term& y, DType dtype = DType::f16,
                                ModelOptions options = {}) {
  Formula& f = *y.formula;
  f.output(y);
  const TestDevice device;
  const ModelOutputs expected = loaded(device.gpu, f.writer, options).run(f.inputs).get().value();
  options.dtype = dtype;
  const Model model = loaded(device.gpu, f.writer, options);
  const ModelOutputs actual = model.run(f.inputs).get().value();
  for (std::size_t index = 0; index < model.outputs().size(); ++index) {
    CHECK(actual[index].dtype() == expected[index].dtype());
    CHECK(relative_error(actual[index].to_reals(), expected[index].to_reals()) <=
          (dtype == DType::f16 ? 5e-3 : 4e-2));
  }

  std::vector<InputShape> shapes;
  shapes.reserve(f.inputs.size());
  for (const ModelInput& input : f.inputs) {
    shapes.push_back({input.name, std::get<HostArray>(input.value).shape()});
  }
  options.disabled_rewrites.emplace_back("elementwise_chain");
  StepTypes steps;
  const Model unchained = loaded(device.gpu, f.writer, options);
  for (const ModelStep& step : unchained.explain(shapes).get().value()) {
    if (!step.requests.empty()) {
      steps.push_back(step.type + " " + std::string(to_string(step.dtype)));
    }
  }
  return steps;
}

/// A product with 8 by 8 weights that keep the size of x's elements.
inline Term dense(const Term& x) {
  return x.formula->apply("MatMul", {x, x.formula->weight({8, 8}) * 0.125});
}

}  // namespace cuactor::test::formulas
