// The rewrites that join products, or move a scale or a residual into one.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <cuactor/models/weights/joined_contents.hpp>
#include <cuactor/models/weights/stored_contents.hpp>

#include "onnx/precision/narrow_checks.hpp"
#include "support/restarts.hpp"

namespace cuactor::test::products_tests {
namespace {

using namespace formulas;

/// Too large for the host to know.
Term large_product(const Term& x, std::int64_t columns = 32) {
  return x.formula->apply("MatMul", {x, x.formula->weight({40, columns})});
}

Term product_with_weights_of(const Term& x, double value) {
  Formula& f = *x.formula;
  return f.apply("MatMul", {x, f.constant(f.array({40, 32}, std::vector(1280, value)))});
}

TEST_CASE("Products of one input become one", "[device][rewrite]") {
  Formula f(17, GENERATE(DType::f32, DType::f16));
  const Term x = f.input({3, 40});
  SECTION("with and without a bias") {
    f.output(large_product(x) + f.weight({32}));
    f.output(large_product(x, 48));
    CHECK(f.steps(large_product(x, 40) + 1) == StepTypes{"MatMul"});
  }
  SECTION("with weights that are stored transposed") {
    f.output(f.apply("Gemm", {x, f.weight({32, 40}), f.weight({32})}, {{"transB", 1}}));
    CHECK(f.steps(f.apply("MatMul", {x, f.transpose(f.weight({48, 40}), {1, 0})})) ==
          StepTypes{"MatMul"});
  }
  SECTION("with weights that are small or computed") {
    f.output(large_product(x, 8));
    CHECK(f.steps(f.apply("MatMul", {x, f.weight({40, 32}) * 0.5})) == StepTypes{"MatMul"});
  }
  SECTION("before a gate") {
    const Term gate = f.apply("Sigmoid", {large_product(x) * 0.125});
    CHECK(f.steps(gate * large_product(x), {.disabled_rewrites = {"product_scale"}}) ==
          StepTypes{"MatMul", "Mul", "Gated"});
  }
}

TEST_CASE("Products stay apart where joining them would cost", "[rewrite]") {
  Formula f;
  const Term x = f.input({3, 40});
  f.output(large_product(x));
  const StepTypes apart{"MatMul", "MatMul"};
  SECTION("columns that would break the alignment") {
    CHECK(f.steps(large_product(x, 33)) == apart);
  }
  SECTION("an activation") {
    CHECK(f.steps(f.apply("Relu", {large_product(x)})) == apart);
  }
  SECTION("weights that are an input") {
    CHECK(f.steps(f.apply("MatMul", {x, f.input({40, 32})})) == apart);
  }
  SECTION("weights that would have to be copied") {
    CHECK(f.steps(f.apply("MatMul", {x, f.transpose(f.weight({32, 40}), {1, 0})})) == apart);
  }
  SECTION("or where it is turned off") {
    CHECK(f.steps(large_product(x), {.disabled_rewrites = {"joined_products"}}) == apart);
  }
}

TEST_CASE("Joined weights are narrowed only if all of them fit", "[device][rewrite]") {
  Formula f;
  const Term x = f.input({3, 40});
  SECTION("all fit") {
    f.output(large_product(x));
    CHECK(narrowed_steps(large_product(x)) ==
          StepTypes{"Cast f16", "MatMul f16", "Cast f32", "Cast f32"});
  }
  SECTION("stored ones that would vanish") {
    f.output(large_product(x));
    CHECK(narrowed_steps(product_with_weights_of(x, 1e-8)) ==
          StepTypes{"Cast f16", "MatMul f16", "MatMul f32", "Cast f32"});
  }
  SECTION("small ones that would vanish") {
    f.output(large_product(x, 8));
    const Term tiny = f.constant(f.array({40, 8}, std::vector(320, 1e-8)));
    CHECK(narrowed_steps(f.apply("MatMul", {x, tiny})) ==
          StepTypes{"Cast f16", "MatMul f16", "MatMul f32", "Cast f32"});
  }
  SECTION("computed ones that would vanish") {
    f.output(f.apply("MatMul", {x, f.weight({40, 32}) * 0.5}));
    CHECK(narrowed_steps(f.apply("MatMul", {x, f.weight({40, 32}) * 1e-9})) ==
          StepTypes{"MatMul f32"});
  }
}

TEST_CASE("A scale of each column is folded into a product's weights", "[device][rewrite]") {
  Formula f;
  const Term x = f.input({2, 3, 40});
  SECTION("with its bias") {
    CHECK(f.steps((large_product(x) + f.weight({32})) * f.weight({32})) == StepTypes{"MatMul"});
  }
  SECTION("past a Transpose") {
    CHECK(f.steps(f.weight({32, 1}) * f.transpose(large_product(x), {1, 2, 0})) ==
          StepTypes{"MatMul"});
  }
  SECTION("but not one of each row") {
    CHECK(f.steps(f.transpose(large_product(x), {0, 2, 1}) * f.weight({3})) ==
          StepTypes{"MatMul", "Mul"});
  }
  SECTION("in f16, if they fit then") {
    CHECK(narrowed_steps(large_product(x) * f.weight({32})) ==
          StepTypes{"Cast f16", "MatMul f16", "Cast f32"});
  }
  SECTION("with a column that would vanish, only before a residual sum") {
    std::vector<double> factors(32, 1);
    factors[5] = 1e-6;
    const auto scaled = [&] { return large_product(x) * f.constant(f.array({32}, factors)); };
    const bool is_summed = GENERATE(false, true);
    const Term y = is_summed ? scaled() + f.input({2, 3, 32}) : scaled();
    CHECK(has_step(narrowed_steps(y), "Mul f16") == !is_summed);
  }
  SECTION("and not if they would vanish or overflow") {
    CHECK(narrowed_steps(large_product(x) * GENERATE(1e-8, 1e5)) ==
          StepTypes{"Cast f16", "MatMul f16", "Cast f32", "Mul f32"});
  }
  SECTION("nor if they would fit, but the result would overflow") {
    CHECK(narrowed_steps(product_with_weights_of(x, 0.125) * 1e5) ==
          StepTypes{"Cast f16", "MatMul f16", "Cast f32", "Mul f32"});
  }
}

TEST_CASE("A residual joins a product in 16 bits", "[device][rewrite]") {
  Formula f(17, DType::f16);
  const Term y = large_product(f.input({2, 6, 6, 40}));
  SECTION("without a bias") {
    CHECK(f.steps(f.input({2, 6, 6, 32}) + y) == StepTypes{"ResidualMatMul"});
  }
  SECTION("past a Transpose") {
    CHECK(f.steps(f.transpose(y + f.weight({32}), {0, 3, 1, 2}) + f.input({2, 32, 6, 6})) ==
          StepTypes{"ResidualMatMul"});
  }
  SECTION("unless a norm takes it") {
    CHECK(f.steps(f.apply("LayerNormalization", {y + f.input({2, 6, 6, 32}), f.weight({32})})) ==
          StepTypes{"MatMul", "ResidualLayerNorm"});
  }
  SECTION("or it broadcasts") {
    CHECK(f.steps(y + f.input({6, 6, 32})) == StepTypes{"MatMul", "Add"});
  }
}

TEST_CASE("A residual joins a narrowed product only if the sum is narrow too", "[rewrite]") {
  Formula f;
  const Term y = large_product(f.input({64, 40}));
  SECTION("an activation") {
    CHECK(has_step(narrowed_steps(y + large_product(f.input({64, 40}))), "ResidualMatMul f16"));
  }
  SECTION("an input, which may be beyond the range") {
    CHECK(narrowed_steps(y + f.input(f.array({64, 32}, std::vector(2048, 1e6)))) ==
          StepTypes{"Cast f16", "MatMul f16", "Cast f32", "Add f32"});
  }
  SECTION("a sum whose last bits matter") {
    CHECK(narrowed_steps(f.apply("Sin", {y + f.input({64, 32})})) ==
          StepTypes{"MatMul f32", "Add f32", "Sin f32"});
  }
}

TEST_CASE("Products are not joined into a result that takes much memory", "[rewrite]") {
  Formula f;
  const Term x{&f, "x"};
  f.writer.input("x", DType::f32, {"rows", 40});
  for (int product = 0; product < 4; ++product) {
    f.output(large_product(x));
  }
  const TestDevice device;
  const Model model = loaded(device.gpu, f.writer);
  CHECK(working_steps(model, {{"x", {1 << 18, 40}}}).size() == 1);
  CHECK(working_steps(model, {{"x", {1 << 19, 40}}}).size() == 2);
  CHECK(working_steps(model, {{"x", {1 << 20, 40}}}).size() == 4);
}

TEST_CASE("Weights that share a buffer serve other readers, and come back after a restart",
          "[device][rewrite]") {
  Formula f;
  const Term x = f.input({3, 40});
  const Term shared = f.weight({40, 48});
  f.output(large_product(x));
  f.output(f.apply("MatMul", {x, shared}));
  f.output(f.apply("Gather", {shared, f.input(HostArray({2}, std::vector<std::int64_t>{39, 4}))}));
  CHECK(std::ranges::count(f.steps(shared), "MatMul") == 1);

  const TestDevice device;
  const Model model = loaded(device.gpu, f.writer);
  const ModelOutputs before = model.run(f.inputs).get().value();
  restart(device.gpu);
  const ModelOutputs after = model.run(f.inputs).get().value();
  for (std::size_t index = 0; index < model.outputs().size(); ++index) {
    CHECK(after[index].to_reals() == before[index].to_reals());
  }
}

TEST_CASE("Joined contents can be read in any pieces", "[rewrite]") {
  const auto part = [](const Dims& shape, const std::vector<std::uint8_t>& values) {
    return detail::JoinedContents::Part{
        detail::contents_of(as_stored(HostArray(shape, values)), DType::u8).value(),
        static_cast<std::size_t>(shape[1])};
  };
  const detail::JoinedContents joined(
      {part({2, 2}, {0, 1, 6, 7}), part({2, 1}, {2, 8}), part({2, 3}, {3, 4, 5, 9, 10, 11})});
  for (std::size_t begin = 0; begin < 12; ++begin) {
    for (std::size_t end = begin + 1; end <= 12; ++end) {
      std::vector<std::uint8_t> expected(end - begin);
      std::iota(expected.begin(), expected.end(), static_cast<std::uint8_t>(begin));
      std::vector<std::uint8_t> piece(end - begin, 99);
      joined.read(begin, std::as_writable_bytes(std::span(piece))).value();
      CHECK(piece == expected);
    }
  }
}

TEST_CASE("Joined weights take no more memory than they did apart", "[rewrite]") {
  Formula f;
  const Term x = f.input({1, 256});
  const bool is_transposed = GENERATE(false, true);
  for (int product = 0; product < 3; ++product) {
    f.output(f.apply("Gemm", {x, f.weight({256, 256})}, {{"transB", is_transposed ? 1 : 0}}));
  }
  const DType dtype = GENERATE(DType::f32, DType::f16);
  const std::size_t weight_bytes = size_of(dtype) * 3 * 256 * 256;
  const TestDevice device;
  const Client tenant =
      device.gpu.client({.name = "tenant", .memory_limit = weight_bytes * 5 / 4}).value();
  const Model model = Model::load(tenant, f.writer.bytes(), {.dtype = dtype}).get().value();
  CHECK(model.run(f.inputs).get().has_value());

  const std::vector<ModelStep> steps = model.explain({}).get().value();
  const auto product = std::ranges::find(steps, "MatMul", &ModelStep::type);
  REQUIRE(product != steps.end());
  CHECK(product->nodes.size() == 3);
}

}  // namespace
}  // namespace cuactor::test::products_tests
