
#include <cuactor/messages/ops/elementwise.hpp>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::activations_rewrite_tests {
namespace {

using namespace formulas;

constexpr double root_two = 1.4142135623730951;
constexpr double tanh_slope = 0.7978845608028654;

TEST_CASE("GELU is fused in each spelling", "[device][rewrite]") {
  Formula f(14, GENERATE(DType::f32, DType::f16));
  const Term x = f.input({3, 8});
  const auto erf = [&](const Term& t) { return f.apply("Erf", {t}); };
  const auto tanh = [&](const Term& t) { return f.apply("Tanh", {t}); };
  f.output(x * (erf(x / root_two) + 1) * 0.5);
  f.output(x * 0.5 * (1 + erf(x * (1 / root_two))));
  f.output((erf(x / root_two) + 1) / 2 * x);
  f.output(0.5 * x * (1 + tanh(tanh_slope * (x + (0.044715 * power(x, 3))))));
  f.output(0.5 * (x * (1 + tanh(tanh_slope * (x + (0.044715 * (x * (x * x))))))));
  CHECK(f.steps_with_duplicates(0.5 * x * (1 + tanh(x * tanh_slope * (1 + (0.044715 * x * x))))) ==
        StepTypes(6, "Gelu"));
}

TEST_CASE("Swish and hard swish are fused in each spelling", "[device][rewrite]") {
  Formula f(11);
  const Term x = f.input({3, 8});
  SECTION("Swish") {
    f.output(x * f.apply("Sigmoid", {x}));
    CHECK(f.steps_with_duplicates(f.apply("Sigmoid", {1.702 * x}) * x) == StepTypes(2, "Swish"));
  }
  SECTION("Hard swish") {
    f.output(x * f.apply("HardSigmoid", {x}, {{"alpha", 1.0 / 6}}));
    f.output(x * f.apply("Clip", {x + 3, f.number(0), f.number(6)}) / 6);
    CHECK(f.steps_with_duplicates(f.apply("Clip", {(x / 6) + 0.5, f.number(0), f.number(1)}) * x) ==
          StepTypes(3, "HardSwish"));
  }
}

TEST_CASE("What only looks like an activation stays", "[rewrite]") {
  Formula f;
  const Term x = f.input({3, 8});
  const Term other = f.input({3, 8});
  const auto erf = [&](const Term& t) { return f.apply("Erf", {t}); };
  f.output(x * (erf(x / 1.41) + 1) * 0.5);
  f.output(x * (erf(x / root_two) + 2) * 0.5);
  f.output(x * (erf(x / root_two) + 1) * 0.6);
  f.output(other * (erf(x / root_two) + 1) * 0.5);
  f.output(x * (erf(x / root_two) + 1) * f.constant(f.array({1, 1, 1}, {0.5})));
  f.output(0.5 * x * (1 + f.apply("Tanh", {tanh_slope * (x + (0.044715 * power(x, 2)))})));
  f.output(x * f.apply("Sigmoid", {x + 1}));
  f.output(x * f.apply("HardSigmoid", {x}));
  f.output(x * f.apply("Clip", {x + 3, f.number(1), f.number(6)}) / 6);
  const Term shared = erf(x / root_two) + 1;
  f.output(shared);
  const StepTypes steps = f.steps(x * shared * 0.5);
  for (const char* fused : {"Gelu", "Swish", "HardSwish"}) {
    CHECK_FALSE(has_step(steps, fused));
  }
}

TEST_CASE("An activation is fused with what it gates", "[device][rewrite]") {
  Formula f(20);
  const Term gate = f.input({3, 8});
  const Term x = f.input({3, 8});
  SECTION("SwiGLU") {
    CHECK(f.steps(gate * f.apply("Sigmoid", {gate * 1.5}) * x) == StepTypes{"SwiGLU"});
  }
  SECTION("Others") {
    f.output(f.apply("Gelu", {gate}) * x);
    f.output(x * f.apply("Gelu", {gate}, {{"approximate", "tanh"}}));
    f.output(x * f.apply("Relu", {gate}));
    CHECK(f.steps_with_duplicates(x * f.apply("Sigmoid", {gate})) == StepTypes(4, "Gated"));
  }
  SECTION("But not a gate that broadcasts") {
    CHECK_FALSE(has_step(f.steps(x * f.apply("Sigmoid", {f.input({3, 1})})), "Gated"));
  }
}

TEST_CASE("A rewrite can be turned off, and leaves a custom operator alone", "[rewrite]") {
  Formula f;
  const Term x = f.input({3, 8});
  const Term y = x * f.apply("Sigmoid", {x});
  SECTION("By name") {
    CHECK_FALSE(has_step(f.steps(y, {.disabled_rewrites = {"swish"}}), "Swish"));
  }
  SECTION("Custom") {
    const auto twice = [](OperatorCall& call) {
      call.set_output(0, call.compute(Binary<Any>{BinaryOp::add, call.input(0), call.input(0)}));
    };
    CHECK(f.steps(y, {.operators = {{.type = "Sigmoid", .lower = twice}}}) ==
          StepTypes{"Sigmoid", "Mul"});
  }
}

}  // namespace
}  // namespace cuactor::test::activations_rewrite_tests
