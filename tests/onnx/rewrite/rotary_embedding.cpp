#include <cstdint>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::rotary_embedding_rewrite_tests {
namespace {

using namespace formulas;

Term half_of(Formula& f, const Term& x, bool second) {
  return f.apply("Slice", {x, f.integers({second ? 4 : 0}), f.integers({second ? INT64_MAX : 4}),
                           f.integers({-1})});
}

Term joined(Formula& f, const Term& a, const Term& b) {
  return f.apply("Concat", {a, b}, {{"axis", -1}});
}

Term rotated(Formula& f, const Term& x, const Term& angles, bool swaps_halves = true) {
  const Term turned =
      joined(f, f.apply("Neg", {half_of(f, x, swaps_halves)}), half_of(f, x, !swaps_halves));
  return (x * f.apply("Cos", {angles})) + (turned * f.apply("Sin", {angles}));
}

TEST_CASE("A rotary embedding is fused if both halves have the same angles", "[device][rewrite]") {
  Formula f;
  SECTION("Known angles, and constant ones that are too many to be known") {
    const std::int64_t tokens = GENERATE(3, 300);
    const Term angles = f.weight({tokens, 4});
    CHECK(f.steps(rotated(f, f.input({2, 2, tokens, 8}), joined(f, angles, angles))) ==
          StepTypes{"RotaryEmbedding"});
  }
  SECTION("Angles from an input, with heads before or after tokens") {
    const Term angles = f.input({2, 3, 4});
    const std::vector<std::int64_t> shape =
        GENERATE(std::vector<std::int64_t>{2, 1, 3, 8}, std::vector<std::int64_t>{2, 3, 1, 8});
    const Term y = rotated(f, f.input({2, 3, 3, 8}), f.reshape(joined(f, angles, angles), shape));
    CHECK_THAT(f.steps(y),
               Catch::UnorderedEquals(StepTypes{"Concat", "Cos", "Sin", "RotaryEmbedding"}));
  }
}

TEST_CASE("What only looks like a rotary embedding stays", "[rewrite]") {
  Formula f;
  const Term x = f.input({2, 3, 8, 8});
  const Term angles = f.input({8, 4});
  const Term per_head = f.weight({3, 8, 4});
  f.output(rotated(f, x, f.weight({8, 8})));
  f.output(rotated(f, x, f.input({8, 8})));
  f.output(rotated(f, x, joined(f, angles, f.input({8, 4}))));
  f.output(rotated(f, x, f.transpose(joined(f, angles, angles), {1, 0})));
  f.output(rotated(f, x, joined(f, per_head, per_head)));
  CHECK_FALSE(
      has_step(f.steps(rotated(f, x, joined(f, angles, angles), false)), "RotaryEmbedding"));
}

}  // namespace
}  // namespace cuactor::test::rotary_embedding_rewrite_tests
