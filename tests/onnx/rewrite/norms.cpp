#include <cstdint>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::norms_rewrite_tests {
namespace {

using namespace formulas;

using Axes = std::vector<std::int64_t>;

Term layer_norm(Formula& f, const Term& x, const Axes& axes) {
  const Term d = x - f.mean(x, axes);
  return d / root(f.mean(power(d, 2), axes) + 1e-2);
}

TEST_CASE("Layer norm is fused in each spelling", "[device][rewrite]") {
  Formula f(GENERATE(11, 18));
  const Term x = f.input({2, 4, 3, 4});
  f.output(layer_norm(f, x, {-1}));
  f.output((layer_norm(f, x, {3}) * f.weight({4})) + f.weight({4}));
  f.output(f.weight({4}) + (f.weight({1, 3, 4}) * layer_norm(f, x, {-1, -2})));
  f.output(layer_norm(f, x, {-1}) + f.weight({4}));
  const Term d = x - f.mean(x, {-1});
  f.output(f.apply("Reciprocal", {root(1e-2 + f.mean(d * d, {-1}))}) * d);

  // ConvNeXt's is over the channels, and subtracts the mean twice.
  const Term mean = f.mean(x, {1});
  const Term y = (x - mean) / root(f.mean(power(x - mean, 2), {1}) + 1e-6);
  CHECK(f.steps_with_duplicates((f.weight({4, 1, 1}) * y) + f.weight({4, 1, 1})) ==
        StepTypes(6, "LayerNormalization"));
}

TEST_CASE("RMS norm is fused in each spelling", "[device][rewrite]") {
  Formula f;
  const Term x = f.input({2, 3, 8});
  const auto variance = [&] { return f.mean(power(x, 2), {-1}) + 1e-2; };
  f.output(f.weight({8}) * (x * (1 / root(variance()))));
  f.output(x * f.apply("Reciprocal", {root(variance())}) * f.weight({8}));
  f.output(power(variance(), -0.5) * x);
  CHECK(f.steps_with_duplicates(x / root(f.mean(x * x, {1, 2}) + 1e-6)) ==
        StepTypes(4, "RMSNormalization"));
}

TEST_CASE("A norm takes in the casts around it", "[device][rewrite]") {
  Formula f(17, DType::f16);
  const Term x = f.input({2, 3, 8});
  const auto wide = [&] { return f.cast(x, DType::f32); };
  const Term epsilon = f.constant(HostArray({}, std::vector{1e-6F}));
  const Term y = wide() * f.apply("Reciprocal", {root(f.mean(power(wide(), 2), {-1}) + epsilon)});
  CHECK(f.steps(f.weight({8}) * f.cast(y, DType::f16)) == StepTypes{"RMSNormalization"});
}

TEST_CASE("What only looks like a norm stays", "[rewrite]") {
  Formula f;
  const Term x = f.input({4, 4, 4});
  SECTION("A mean over another axis, or of another value, or a difference that is shared") {
    const Term shared = x - f.mean(x, {-1});
    f.output(shared);
    for (const Term& d :
         {x - f.mean(x, {1}), x - f.mean(f.input({4, 4, 4}), {-1}), f.mean(x, {-1}) - x, shared}) {
      f.output(d / root(f.mean(power(d, 2), {-1}) + 1e-2));
    }
    CHECK_FALSE(has_step(f.steps(x + x), "LayerNormalization"));
  }
  SECTION("Another power, numerator or division, or an axis that is dropped") {
    const auto rms = [&] { return root(f.mean(x * x, {-1}) + 1e-2); };
    f.output(x / root(f.mean(power(x, 4), {-1}) + 1e-2));
    f.output(f.input({4, 4, 4}) / rms());
    f.output(rms() / x);
    f.output(x * rms());
    f.output(x * (2 / rms()));
    const Term dropped = f.apply("ReduceMean", {x * x}, {{"axes", Axes{-1}}, {"keepdims", 0}});
    CHECK_FALSE(has_step(f.steps(x / root(dropped + 1e-2)), "RMSNormalization"));
  }
  SECTION("A scale along another axis") {
    CHECK(f.steps(layer_norm(f, x, {-1}) * f.weight({4, 1})) ==
          StepTypes{"LayerNormalization", "Mul"});
  }
}

TEST_CASE("Group norm is fused from an instance norm between reshapes", "[device][rewrite]") {
  Formula f;
  const Term x = f.input({2, 6, 3, 2});
  const auto norm = [&](std::int64_t groups, double scale) {
    const auto all = [&](double value) {
      return f.constant(f.array({groups}, std::vector(static_cast<std::size_t>(groups), value)));
    };
    const Term y = f.apply("InstanceNormalization",
                           {f.reshape(x, {0, groups, -1}), all(scale), all(0)}, {{"epsilon", 0.1}});
    return f.reshape(y, {2, 6, 3, 2});
  };
  SECTION("With and without scale and bias") {
    f.output(norm(3, 1));
    CHECK(f.steps_with_duplicates((norm(2, 1) * f.weight({6, 1, 1})) + f.weight({6, 1, 1})) ==
          StepTypes(2, "GroupNormalization"));
  }
  SECTION("But not with a scale inside, or groups that cut channels") {
    f.output(norm(3, 2));
    CHECK_FALSE(has_step(f.steps(norm(4, 1)), "GroupNormalization"));
  }
}

}  // namespace
}  // namespace cuactor::test::norms_rewrite_tests
