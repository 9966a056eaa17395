// The rewrites that put a residual or an activation into a layer's request.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::epilogues_tests {
namespace {

using namespace formulas;

Term conv(const Term& x) {
  return x.formula->apply("Conv", {x, x.formula->weight({4, 4, 1, 1}) * 0.05});
}

Term product(const Term& x) {
  return x.formula->apply("MatMul", {x, x.formula->weight({4, 4}) * 0.05});
}

TEST_CASE("Every activation joins a convolution or a product", "[device][rewrite]") {
  const std::vector<std::pair<std::string, Attributes>> activations{
      {"Celu", {{"alpha", 2.0}}},
      {"Elu", {{"alpha", 0.5}}},
      {"Gelu", {}},
      {"Gelu", {{"approximate", "tanh"}}},
      {"HardSigmoid", {}},
      {"HardSigmoid", {{"alpha", 0.5}, {"beta", 0.25}}},
      {"HardSwish", {}},
      {"LeakyRelu", {{"alpha", 0.25}}},
      {"Mish", {}},
      {"Relu", {}},
      {"Selu", {{"alpha", 2.0}, {"gamma", 3.0}}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Swish", {{"alpha", 1.702}}},
      {"Tanh", {}},
      {"ThresholdedRelu", {{"alpha", 0.5}}}};
  const bool is_conv = GENERATE(false, true);
  Formula f(24);
  const Term x = f.input({1, 4, 3, 4});
  const auto layer = is_conv ? conv : product;
  for (const auto& [type, attributes] : activations) {
    f.output(f.apply(type, {layer(x)}, attributes));
  }
  CHECK(f.steps(f.apply("Clip", {layer(x), f.number(-0.25), f.number(0.5)})) ==
        StepTypes(activations.size() + 1, is_conv ? "Conv" : "MatMul"));
}

TEST_CASE("An activation joins a layer only where one request can do both", "[rewrite]") {
  Formula f;
  const Term x = f.input({4, 4});
  const auto relu = [&](const Term& input) { return f.apply("Relu", {input}); };
  SECTION("a Gemm with a row as its bias") {
    const Term y =
        f.apply("Gemm", {x, f.weight({3, 4}), f.weight({3})}, {{"transA", 1}, {"transB", 1}});
    CHECK(f.steps(relu(y)) == StepTypes{"MatMul"});
  }
  SECTION("a Gemm that scales") {
    CHECK(f.steps(relu(f.apply("Gemm", {x, x}, {{"alpha", -2.0}}))) == StepTypes{"Gemm", "Relu"});
  }
  SECTION("a Gemm with a matrix as its bias") {
    CHECK(f.steps(relu(f.apply("Gemm", {x, x, x}))) == StepTypes{"Gemm", "Relu"});
  }
  SECTION("a bias after the activation") {
    CHECK(f.steps(relu(product(x) + 1) + 1) == StepTypes{"MatMul", "Add"});
  }
  SECTION("a second activation") {
    CHECK(f.steps(f.apply("Tanh", {relu(product(x))})) == StepTypes{"MatMul", "Tanh"});
  }
  SECTION("a bound that is an input") {
    CHECK(f.steps(f.apply("Clip", {product(x), f.input(Dims{})})) == StepTypes{"MatMul", "Clip"});
  }
  SECTION("a result with another user") {
    const Term y = product(x);
    CHECK(f.steps(relu(y) - y) == StepTypes{"MatMul", "Relu", "Sub"});
  }
  SECTION("bounds in attributes") {
    Formula old(10);
    CHECK(old.steps(old.apply("Clip", {product(old.input({4, 4}))}, {{"max", 0.25}})) ==
          StepTypes{"MatMul"});
  }
}

TEST_CASE("A residual joins the convolution, before its activation", "[device][rewrite]") {
  Formula f;
  const Term x = f.input({2, 4, 3, 3});
  const auto relu = [&](const Term& input) { return f.apply("Relu", {input}); };
  SECTION("the block's input") {
    CHECK(f.steps(relu(x + conv(relu(conv(x))))) == StepTypes{"Conv", "Conv"});
  }
  SECTION("another convolution") {
    CHECK(f.steps(relu(conv(x) + conv(x))) == StepTypes{"Conv", "Conv"});
  }
  SECTION("but not after the activation") {
    CHECK(f.steps(relu(conv(x)) + x) == StepTypes{"Conv", "Add"});
  }
  SECTION("nor one that broadcasts") {
    CHECK(f.steps(conv(x) + f.input({2, 4, 1, 1})) == StepTypes{"Conv", "Add"});
  }
  SECTION("nor the result itself") {
    const Term y = conv(x);
    CHECK(f.steps(y + y) == StepTypes{"Conv", "Add"});
  }
  SECTION("nor where it is turned off") {
    CHECK(f.steps(conv(x) + x, {.disabled_rewrites = {"conv_residual"}}) ==
          StepTypes{"Conv", "Add"});
  }
}

TEST_CASE("A residual joins the norm after it", "[device][rewrite]") {
  using Types = std::pair<std::string, std::string>;
  const Types types = GENERATE(Types{"LayerNormalization", "ResidualLayerNorm"},
                               Types{"RMSNormalization", "ResidualRmsNorm"});
  Formula f(23);
  const Term x = f.input({2, 3, 8});
  const Term sum = x + f.input({2, 3, 8});
  SECTION("over two axes") {
    CHECK(f.steps(f.apply(types.first, {sum, f.weight({3, 8})}, {{"axis", 1}, {"epsilon", 0.5}})) ==
          StepTypes{types.second});
  }
  SECTION("and gives the sum to its other users") {
    f.output(sum);
    const Term earlier = f.apply("Tanh", {sum});
    CHECK(f.steps(f.apply(types.first, {sum, f.weight({8})}) - earlier) ==
          StepTypes{types.second, "Tanh", "Sub"});
  }
  SECTION("but not if the scale follows from the sum") {
    const Term scale = f.reshape(f.mean(sum, {0, 1}), {8});
    CHECK(f.steps(f.apply(types.first, {sum, scale})) ==
          StepTypes{"Add", "ReduceMean", types.first});
  }
  SECTION("nor if a term broadcasts") {
    CHECK(f.steps(f.apply(types.first, {x + f.input({8}), f.weight({8})})) ==
          StepTypes{"Add", types.first});
  }
}

}  // namespace
}  // namespace cuactor::test::epilogues_tests
