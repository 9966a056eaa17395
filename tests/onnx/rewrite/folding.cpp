// The rewrites that change a layer's weights, bias or padding.

#include <cstdint>
#include <string>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::folding_tests {
namespace {

using namespace formulas;
using Figures = std::vector<std::int64_t>;

Term batch_norm(const Term& x, std::int64_t channels) {
  Formula& f = *x.formula;
  const Term variance = f.apply("Abs", {f.weight({channels})}) + 0.5;
  return f.apply("BatchNormalization",
                 {x, f.weight({channels}), f.weight({channels}), f.weight({channels}), variance},
                 {{"epsilon", 0.25}});
}

Term conv(const Term& x, const Attributes& attributes = {}) {
  return x.formula->apply("Conv", {x, x.formula->weight({4, 4, 3, 3})}, attributes);
}

TEST_CASE("A batch norm is folded into the layer before it", "[device][rewrite]") {
  Formula f(17, GENERATE(DType::f32, DType::f16));
  SECTION("a grouped Conv with a bias, whose filter only the device has") {
    const Term y = f.apply("Conv", {f.input({2, 32, 4, 4}), f.weight({8, 16, 3, 3}), f.weight({8})},
                           {{"group", 2}});
    CHECK(f.steps(batch_norm(y, 8)) == StepTypes{"Conv"});
  }
  SECTION("a grouped ConvTranspose") {
    const Term y = f.apply("ConvTranspose", {f.input({1, 4, 5}), f.weight({4, 3, 2})},
                           {{"group", 2}, {"strides", Figures{2}}});
    CHECK(f.steps(batch_norm(y, 6)) == StepTypes{"ConvTranspose"});
  }
  SECTION("a Gemm") {
    const Term y = f.apply("Gemm", {f.input({3, 5}), f.weight({5, 5}), f.weight({1, 5})},
                           {{"transB", GENERATE(0, 1)}, {"alpha", 0.5}});
    CHECK(f.steps(batch_norm(y, 5)) == StepTypes{"Gemm"});
  }
  SECTION("with more channels than the host computes") {
    const Term y = f.apply("Gemm", {f.input({1, 2}), f.weight({2, 1030})}, {{"beta", 0.0}});
    CHECK(f.steps(batch_norm(y, 1030)) == StepTypes{"Gemm"});
  }
  SECTION("spelled as a product and a sum") {
    const Term y = conv(f.input({1, 4, 6, 6})) * f.weight({4, 1, 1});
    CHECK(f.steps((f.weight({1, 4, 1, 1}) + y) * 0.5) == StepTypes{"Conv"});
  }
}

TEST_CASE("What is not a constant scale of each channel is not folded", "[rewrite]") {
  Formula f;
  const Term x = f.input({1, 4, 6, 6});
  SECTION("a scale of each column") {
    CHECK(f.steps(conv(x) * f.weight({4})) == StepTypes{"Conv", "Mul"});
  }
  SECTION("one that adds an axis") {
    CHECK(f.steps(conv(x) * f.weight({1, 1, 4, 1, 1})) == StepTypes{"Conv", "Mul"});
  }
  SECTION("a scale that is an input") {
    CHECK(f.steps(conv(x) * f.input({4, 1, 1})) == StepTypes{"Conv", "Mul"});
  }
  SECTION("a filter that is an input") {
    const Term y = f.apply("Conv", {x, f.input({4, 4, 1, 1})});
    CHECK(f.steps(batch_norm(y, 4)) == StepTypes{"Conv", "BatchNormalization"});
  }
  SECTION("a result with another user") {
    const Term y = conv(x);
    f.output(y);
    CHECK(f.steps(batch_norm(y, 4)) == StepTypes{"Conv", "BatchNormalization"});
  }
  SECTION("a batch norm that takes its statistics from the batch") {
    const Term w = f.weight({4});
    const Term y = f.apply("BatchNormalization", {conv(x), w, w, w, w}, {{"training_mode", 1}});
    CHECK(f.steps(y) == StepTypes{"Conv", "BatchNormalization"});
  }
  SECTION("a Gemm whose C has several rows") {
    const Term y = f.apply("Gemm", {f.input({3, 3}), f.weight({3, 3}), f.weight({3, 1})});
    CHECK(f.steps(batch_norm(y, 3)) == StepTypes{"Gemm", "BatchNormalization"});
  }
}

TEST_CASE("A constant that is added to each channel becomes the bias", "[device][rewrite]") {
  Formula f;
  SECTION("of a Conv") {
    CHECK(f.steps(conv(f.input({1, 4, 5, 5})) + f.weight({4, 1, 1}) + 2) == StepTypes{"Conv"});
  }
  const auto product = [&](const Dims& a, const Dims& b) {
    return f.apply("MatMul", {f.input(a), f.weight(b)});
  };
  SECTION("of a MatMul") {
    CHECK(f.steps(f.weight({5}) + product({2, 3, 4}, {4, 5}) + f.weight({1, 5})) ==
          StepTypes{"MatMul"});
  }
  SECTION("but not one for each row") {
    CHECK(f.steps(product({3, 4}, {4, 3}) + f.weight({3, 1})) == StepTypes{"MatMul", "Add"});
  }
  SECTION("nor after a product with a vector") {
    CHECK(f.steps(product({3, 4}, {4}) + f.weight({3})) == StepTypes{"MatMul", "Add"});
  }
}

TEST_CASE("Zeros around an image become the convolution's padding", "[device][rewrite]") {
  const Figures pads{0, 0, 1, 0, 0, 0, 2, 3};
  Formula f(18);
  const Term x = f.input({1, 4, 5, 5});
  SECTION("beside its own") {
    const Term y = conv(f.apply("Pad", {x, f.integers(pads)}), {{"pads", Figures{0, 1, 1, 0}}});
    CHECK(f.steps(y) == StepTypes{"Conv"});
  }
  SECTION("for listed axes, and beside automatic padding") {
    const Term padded = f.apply("Pad", {x, f.integers({1, 2}), f.number(0), f.integers({-1})});
    CHECK(f.steps(conv(padded, {{"auto_pad", "SAME_UPPER"}, {"strides", Figures{2, 2}}})) ==
          StepTypes{"Conv"});
  }
  SECTION("in an old opset") {
    Formula old(10);
    CHECK(old.steps(conv(old.apply("Pad", {old.input({1, 4, 5, 5})}, {{"pads", pads}}))) ==
          StepTypes{"Conv"});
  }
  SECTION("but no other Pad does") {
    const std::vector<Term> others{f.apply("Pad", {x, f.integers(pads), f.number(1)}),
                                   f.apply("Pad", {x, f.integers(pads)}, {{"mode", "edge"}}),
                                   f.apply("Pad", {x, f.integers({1, 0, 0, 0, 0, 0, 0, 0})}),
                                   f.apply("Pad", {x, f.integers({0, 0, -1, 0, 0, 0, 0, 0})})};
    CHECK(f.steps(conv(others[GENERATE(0U, 1U, 2U, 3U)])) == StepTypes{"Pad", "Conv"});
  }
}

TEST_CASE("Each fold can be turned off by its name", "[rewrite]") {
  const auto [name, left] = GENERATE(table<std::string, std::string>(
      {{"padding", "Pad"}, {"bias", "Add"}, {"batch_norm", "BatchNormalization"}}));
  Formula f;
  const Term padded = f.apply("Pad", {f.input({1, 4, 3, 3}), f.integers({0, 0, 1, 1, 0, 0, 1, 1})});
  CHECK(has_step(f.steps(batch_norm(conv(padded) + 1, 4), {.disabled_rewrites = {name}}), left));
}

}  // namespace
}  // namespace cuactor::test::folding_tests
