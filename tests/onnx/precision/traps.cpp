// Each of these models gives NaN or nonsense if all its values are rounded to 16 bits.

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "onnx/precision/narrow_checks.hpp"

namespace cuactor::test::traps_tests {
namespace {

using namespace formulas;
using Integers = std::vector<std::int64_t>;

constexpr double lowest_float = std::numeric_limits<float>::lowest();

/// The result of a narrow step, with elements in the hundreds.
Term large_activations(Formula& f) {
  return dense(f.input({4, 8})) * 500;
}

TEST_CASE("A mask of the lowest f32 hides its keys", "[device][precision]") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const std::string narrow(to_string(dtype));
  Formula f(23);
  const Term x = dense(f.input({1, 1, 4, 8})) * 0.25;
  const Term keeps = f.cast(f.input(HostArray({1, 4}, Integers{0, 1, 0, 1})), DType::f32);
  const Term mask = (f.number(1) - keeps) * lowest_float;
  SECTION("in a fused attention") {
    CHECK(has_step(narrowed_steps(f.apply("Attention", {x, x, x, mask}), dtype),
                   "Attention " + narrow));
  }
  SECTION("in one that is not fused") {
    const Term scores = f.apply("MatMul", {x, f.transpose(x, {0, 1, 3, 2})});
    const Term y = f.apply("MatMul", {f.apply("Softmax", {scores + mask}), x});
    const StepTypes steps = narrowed_steps(y, dtype, {.disabled_rewrites = {"attention"}});
    CHECK(has_step(steps, "Softmax f32"));
    CHECK_FALSE(has_step(steps, "MatMul f32"));
  }
}

TEST_CASE("A mask's finite elements stay finite, and minus infinity stays that",
          "[device][precision]") {
  // With equal scores, a query that sees only lowest keys gives their mean, and one that sees none
  // 0.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Formula f(23);
  const HostArray values = f.array({2, 2}, {lowest_float, lowest_float, -infinity, -infinity});
  const Term mask = GENERATE(false, true) ? f.input(values) : f.constant(values);
  const Term v = f.input({1, 1, 2, 8});
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  CHECK(has_step(narrowed_steps(f.apply("Attention", {v * 0, v, v, mask}), dtype),
                 "Attention " + std::string(to_string(dtype))));
}

TEST_CASE("Squares, exponentials and their sums stay f32", "[device][precision]") {
  Formula f(13);
  const ModelOptions unfused{.disabled_rewrites = {"all"}};
  const Term x = large_activations(f);
  const auto sum = [&](const Term& terms) {
    return f.apply("ReduceSum", {terms, f.integers({1})});
  };
  SECTION("a decomposed norm") {
    const Term squares = GENERATE(false, true) ? x * x : power(x, 2);
    const Term y = dense(x / root(f.mean(squares, {1}) + 1e-12));
    CHECK_FALSE(has_step(narrowed_steps(y, DType::f16, unfused), "MatMul f32"));
  }
  SECTION("a sum of exponentials") {
    const Term y = f.apply("Log", {sum(f.apply("Exp", {x * 1e-4 + 20}))});
    CHECK(has_step(narrowed_steps(y), "Exp f32"));
  }
  SECTION("a power spectrum times a filter bank") {
    const Term bands = f.apply("MatMul", {x * x + power(x, 2), f.apply("Abs", {f.weight({8, 3})})});
    CHECK(has_step(narrowed_steps(f.apply("Log", {bands})), "MatMul f32"));
  }
  SECTION("the logarithm of a tiny probability") {
    CHECK(
        has_step(narrowed_steps(f.apply("Log", {f.apply("Softmax", {x * 0.02})})), "Softmax f32"));
  }
  SECTION("a cumulative sum") {
    const Term y =
        f.apply("CumSum", {f.apply("Abs", {x}) + 20000, f.constant(HostArray({}, Integers{1}))});
    CHECK(has_step(narrowed_steps(y), "CumSum f32"));
  }
}

TEST_CASE("A bound that would vanish stays f32", "[device][precision]") {
  Formula f(13);
  const Term x = dense(f.input({4, 8}));
  f.output(x);
  SECTION("L2 normalization of zeros") {
    const Term zeros = f.apply("Relu", {x + -100});
    const Term length = f.apply("ReduceL2", {zeros}, {{"axes", Integers{1}}});
    CHECK(has_step(narrowed_steps(x + zeros / f.apply("Clip", {length, f.number(1e-12)})),
                   "Clip f32"));
  }
  SECTION("the mean of no tokens") {
    const Term keeps = f.cast(f.input(HostArray({4, 1}, Integers(4, 0))), DType::f32);
    const auto sum = [&](const Term& terms) { return f.apply("ReduceSum", {terms}); };
    const Term mean = sum(x * keeps) / f.apply("Clip", {sum(keeps), f.number(1e-9)});
    CHECK(has_step(narrowed_steps(x + mean), "Div f32"));
  }
  SECTION("in a product's activation") {
    const Term y = f.apply("Log", {f.apply("Clip", {dense(f.input({4, 8})), f.number(1e-10)})});
    CHECK(has_step(narrowed_steps(y), "MatMul f32"));
  }
}

TEST_CASE("Weights that overflow or vanish keep their product in f32", "[device][precision]") {
  const double scale = GENERATE(1e6, 1e-9);
  Formula f;
  std::vector<double> values = random_floats({8, 200}).to_reals();
  const Term x = f.input({2, 8});
  SECTION("as they are stored") {
    for (double& value : values) {
      value *= scale;
    }
    const Term y = f.apply("Relu", {f.apply("MatMul", {x, f.constant(f.array({8, 200}, values))})});
    CHECK(narrowed_steps(f.apply("MatMul", {y, f.weight({200, 2})})) ==
          StepTypes{"MatMul f32", "MatMul f32"});
  }
  SECTION("once a scale is folded into them") {
    const Term y = f.apply("Gemm", {x, f.constant(f.array({8, 200}, values))}) * scale;
    CHECK(narrowed_steps(y) == StepTypes{"Gemm f32"});
  }
}

TEST_CASE("A tiny scale keeps only its own branch in f32", "[device][precision]") {
  Formula f;
  const Term x = dense(f.input({2, 8}));
  const Term branch = dense(x) * 1e-9;
  f.output(branch);
  const StepTypes steps = narrowed_steps(dense(x + branch));
  CHECK(has_step(steps, "Mul f32"));
  CHECK_FALSE(has_step(steps, "MatMul f32"));
}

TEST_CASE("Angles, indices and coordinates stay f32", "[device][precision]") {
  Formula f;
  const Term positions = f.cast(f.input(HostArray({2, 1}, Integers{4099, 30001})), DType::f32);
  SECTION("rotary angles, with the product that makes them") {
    const Term angles = f.apply("MatMul", {positions, f.weight({1, 2000})});
    const Term cos = f.apply("Cos", {f.apply("Concat", {angles, angles}, {{"axis", 1}})});
    const Term x = f.apply("MatMul", {f.input({2, 1}), f.weight({1, 4000})});
    const StepTypes steps = narrowed_steps(x * cos);
    CHECK(has_step(steps, "MatMul f32"));
    CHECK(has_step(steps, "Mul f16"));
  }
  SECTION("a table of numbers that become integers") {
    const Term table = f.constant(f.array({600, 2}, std::vector<double>(1200, 4099)));
    const Term row = f.apply("Gather", {table, f.input(HostArray({1}, Integers{5}))});
    const Term odd = f.apply("Mod", {f.apply("Cast", {row}, {{"to", 7}}), f.integers({2})});
    CHECK(has_step(narrowed_steps(f.cast(odd, DType::f32)), "Gather f32"));
  }
  SECTION("a product of integers") {
    const Term y = f.apply("MatMul", {positions * 3, f.weight({1, 8})});
    CHECK(has_step(narrowed_steps(y), "MatMul f32"));
  }
  SECTION("box corners") {
    // The two boxes overlap a little, and would not if their corners were rounded.
    const Term shift =
        f.apply("Tanh", {f.apply("Conv", {f.input({1, 1, 4}), f.weight({1, 1, 1})})});
    const Term anchors = f.constant(f.array({1, 2, 4}, {0, 8193, 1, 8196, 0, 8195.5, 1, 8204}));
    const Term kept = f.apply("NonMaxSuppression", {anchors + shift * 0.01, f.input({1, 1, 2}),
                                                    f.integers({2}), f.number(0.01)});
    CHECK(has_step(narrowed_steps(f.cast(kept, DType::f32) + 1), "Add f32"));
  }
  SECTION("a sampling grid") {
    const Term flow = f.apply("Conv", {f.input({1, 1, 2, 2}), f.weight({2, 1, 1, 1})});
    const Term grid = f.transpose(flow, {0, 2, 3, 1}) * 1e-4 + 0.7;
    CHECK(has_step(narrowed_steps(f.apply("GridSample", {f.input({1, 1, 1, 2000}), grid})),
                   "Add f32"));
  }
  SECTION("a number that decides a shape") {
    const Term count =
        f.apply("MatMul", {f.transpose(positions, {1, 0}), f.constant(f.array({2, 1}, {1, 0}))});
    const Term y = f.apply("Range", {f.number(4090), f.reshape(count, {}), f.number(1)});
    CHECK(has_step(narrowed_steps(y), "MatMul f32"));
  }
}

}  // namespace
}  // namespace cuactor::test::traps_tests
