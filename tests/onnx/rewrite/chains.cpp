#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::chains_rewrite_tests {
namespace {

using namespace formulas;

/// Checks the outputs as `Formula::steps` does, but gives the steps with chains joined.
StepTypes chained_steps(Formula& f, const Term& y, const ModelOptions& options = {}) {
  f.output(y);
  rewritten_steps(f.writer, f.inputs, options.dtype ? 1e-2 : 5e-3, options);
  std::vector<InputShape> shapes;
  shapes.reserve(f.inputs.size());
  for (const ModelInput& input : f.inputs) {
    shapes.push_back({input.name, std::get<HostArray>(input.value).shape()});
  }
  const TestDevice device;
  return working_steps(loaded(device.gpu, f.writer, options), shapes);
}

TEST_CASE("Elementwise nodes of one shape become one step", "[device][rewrite]") {
  Formula f(17, GENERATE(DType::f32, DType::f16));
  const Term x = f.input({2, 3, 8});
  const Term alpha = f.weight({3, 1});
  SECTION("With numbers on either side, a broadcast weight, and an input that is read twice") {
    const Term wave = power(f.apply("Sin", {x * alpha}), 2);
    CHECK(chained_steps(f, x + (2 / (wave + 1))) == StepTypes{"Chain"});
  }
  SECTION("With a result that two of its nodes read") {
    const Term sum = x - f.input({8});
    const Term gate = f.apply("LeakyRelu", {sum}, {{"alpha", 0.3}});
    const Term clipped = f.apply("Clip", {gate, f.number(-1), f.number(2)});
    CHECK(chained_steps(f, f.apply("Max", {f.apply("Tanh", {sum}), clipped})) ==
          StepTypes{"Chain"});
  }
  SECTION("But not past the kernel's limits") {
    Term y = x;
    for (int term = 0; term < 8; ++term) {
      y = f.input({2, 3, 8}) - y;
    }
    CHECK(chained_steps(f, y) == StepTypes(2, "Chain"));
  }
}

TEST_CASE("A chain ends at a value that is needed elsewhere, or is smaller", "[rewrite]") {
  Formula f;
  const Term x = f.input({3, 8});
  SECTION("An output") {
    const Term shared = x * 3;
    f.output(shared);
    CHECK(chained_steps(f, f.apply("Exp", {shared / 8})) == StepTypes{"Mul", "Chain"});
  }
  SECTION("A broadcast value") {
    CHECK(chained_steps(f, (f.apply("Exp", {f.input({8})}) * x) + 1) == StepTypes{"Exp", "Chain"});
  }
  SECTION("A size that the kernel does not take") {
    CHECK(chained_steps(f, (f.input({3, 5}) * 2) + 1) == StepTypes{"Mul", "Add"});
  }
}

TEST_CASE("A chain is joined in the dtype that narrowing gave it", "[device][rewrite]") {
  Formula f;
  const Term product = f.apply("MatMul", {f.input({4, 16}), f.weight({16, 8})});
  const Term y = f.apply("Abs", {product}) - (product * f.input({4, 8}));
  const StepTypes steps = chained_steps(f, y, {.dtype = DType::f16});
  CHECK(std::ranges::count(steps, "Chain") == 1);
  CHECK_FALSE(has_step(steps, "Sub"));
}

}  // namespace
}  // namespace cuactor::test::chains_rewrite_tests
