#include <cstdint>
#include <limits>
#include <vector>

#include "onnx/rewrite/formula.hpp"

namespace cuactor::test::attention_rewrite_tests {
namespace {

using namespace formulas;

constexpr double lowest = std::numeric_limits<float>::lowest();
constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// Three sequences, two heads of size 8, five queries and four keys. The heads are views, as they
/// are after a model's projections.
struct Layer : Formula {
  explicit Layer(std::int64_t opset = 17, DType dtype = DType::f32) : Formula(opset, dtype) {}

  Term heads(const Term& x) { return transpose(reshape(x, {3, 0, -1, 8}), {0, 2, 1, 3}); }
  Term transposed(const Term& x) { return transpose(x, {0, 1, 3, 2}); }
  Term product(const Term& a, const Term& b) { return apply("MatMul", {a, b}); }
  Term scores() { return product(q, transposed(k)) * 0.1; }
  Term softmax(const Term& x) { return apply("Softmax", {x}, {{"axis", -1}}); }
  Term attend(const Term& x) { return product(softmax(x), v); }
  Term guarded(const Term& p) { return apply("Where", {apply("IsNaN", {p}), number(0), p}); }

  /// Left padding, holes, and a sequence that is wholly masked.
  Term mask(double seen, double hidden) { return input(mask_values(seen, hidden)); }
  Term is_seen() {
    return input(HostArray({3, 1, 1, 4}, converted<Boolean>(mask_values(1, 0).to_reals())));
  }
  [[nodiscard]] HostArray mask_values(double o, double x) const {
    return array({3, 1, 1, 4}, {x, x, o, o, o, x, o, x, x, x, x, x});
  }

  Term q = heads(input({3, 5, 16}));
  Term k = heads(input({3, 4, 16}));
  Term v = heads(input({3, 4, 16}));
};

TEST_CASE("Attention is fused wherever its scale is", "[device][rewrite]") {
  Layer f(GENERATE(11, 20));
  const Term kt = f.transpose(f.reshape(f.input({3, 4, 16}), {3, 4, 2, 8}), {0, 2, 3, 1});
  f.output(f.attend(f.product(f.q, kt)));
  f.output(f.attend(f.product(f.q, kt) / 3));
  f.output(f.attend(f.product(0.3 * f.q, kt)));
  f.output(f.attend(f.product(f.q, f.transposed(f.k / 3))));
  f.output(f.attend(f.product(f.heads(f.input({3, 5, 16}) * 0.3), kt)));
  const Term through_three_axes =
      f.reshape(f.transpose(f.reshape(f.k, {6, 4, 8}), {0, 2, 1}), {3, 2, 8, 4});
  CHECK(f.steps(f.attend(f.product(f.q * 0.6, through_three_axes * 0.6))) ==
        StepTypes(6, "Attention"));
}

TEST_CASE("Fused attention honours an added mask, also of a whole row", "[device][rewrite]") {
  Layer f;
  f.output(f.attend(f.scores() + f.mask(0, lowest)));
  f.output(f.attend(f.mask(0, -1e9) + f.scores()));
  f.output(f.attend(f.scores() + f.weight({2, 5, 4})));
  f.output(f.attend(f.scores() + f.input({5, 1})));
  f.output(f.product(f.guarded(f.softmax(f.scores() + f.mask(0, lowest))), f.v));
  const Term y = f.product(f.guarded(f.softmax(f.scores() + f.mask(0, minus_infinity))), f.v);
  CHECK(f.steps(y) == StepTypes(6, "Attention"));
}

TEST_CASE("Several masks become one bias", "[device][rewrite]") {
  Layer f;
  SECTION("A position bias and padding") {
    CHECK(f.steps(f.attend(f.scores() + f.weight({1, 2, 5, 4}) + f.mask(0, lowest))) ==
          StepTypes{"Add", "Attention"});
  }
  SECTION("A scale after the mask") {
    CHECK(f.steps(f.attend((f.scores() + f.weight({5, 4})) / 2)) == StepTypes{"Attention"});
  }
  SECTION("Swin's windows") {
    const Term windows = f.reshape(f.scores() + f.weight({1, 2, 5, 4}), {1, 3, 2, 5, 4});
    CHECK(f.steps(f.attend(f.reshape(windows + f.weight({3, 1, 5, 4}), {3, 2, 5, 4}))) ==
          StepTypes{"Attention"});
  }
}

TEST_CASE("A Where that masks scores becomes a bias", "[device][rewrite]") {
  Layer f;
  const Term fill = f.number(GENERATE(as<double>{}, lowest, -1e9, minus_infinity));
  const Term masked = GENERATE(true, false) ? f.apply("Where", {f.is_seen(), f.scores(), fill})
                                            : f.apply("Where", {f.is_seen(), fill, f.scores()});
  CHECK(f.steps(f.product(f.guarded(f.softmax(masked)), f.v)) == StepTypes{"Where", "Attention"});
}

TEST_CASE("A mask that each layer makes anew is made once", "[device][rewrite]") {
  Layer f;
  const Term is_seen = f.is_seen();
  const auto layer = [&](double hidden) {
    return f.attend(f.scores() + f.apply("Where", {is_seen, f.number(0), f.number(hidden)}));
  };
  f.output(layer(lowest));
  f.output(layer(-2));
  CHECK(std::ranges::count(f.steps(layer(lowest)), "Where") == 2);
}

TEST_CASE("Attention takes in the casts around its softmax", "[device][rewrite]") {
  Layer f(17, DType::f16);
  const Term p = f.softmax(f.cast(f.scores() + f.weight({5, 4}), DType::f32));
  CHECK(f.steps(f.product(f.cast(p, DType::f16), f.v)) == StepTypes{"Attention"});
}

TEST_CASE("Attention is fused with any number of axes", "[device][rewrite]") {
  Layer f;
  const auto attention = [&](const Dims& q, const Dims& kt, const Dims& v, const Dims& mask) {
    const Term scores = (f.product(f.input(q), f.input(kt)) * 0.1) + f.weight(mask);
    return f.product(f.softmax(scores), f.input(v));
  };
  f.output(attention({5, 8}, {8, 4}, {4, 3}, {4}));
  f.output(attention({3, 5, 8}, {3, 8, 4}, {3, 4, 3}, {3, 1, 4}));
  f.output(attention({2, 3, 2, 5, 8}, {2, 3, 2, 8, 4}, {2, 3, 2, 4, 8}, {3, 1, 5, 4}));
  f.output(attention({3, 2, 5, 8}, {3, 1, 8, 4}, {3, 1, 4, 8}, {4}));
  f.output(attention({3, 2, 5, 8}, {2, 8, 4}, {4, 8}, {4}));
  f.output(attention({1, 5, 8}, {3, 2, 8, 4}, {3, 1, 4, 8}, {4}));

  // BART has three axes, but four where it masks.
  const Term scores =
      f.product(f.input({6, 5, 8}) * 0.1, f.transpose(f.input({6, 4, 8}), {0, 2, 1}));
  const Term masked = f.reshape(f.reshape(scores, {3, 2, 5, 4}) + f.mask(0, lowest), {6, 5, 4});
  const Term y = f.product(f.softmax(masked), f.input({6, 4, 8}));
  CHECK(f.steps(f.reshape(y, {3, 2, 5, 8})) == StepTypes(7, "Attention"));
}

TEST_CASE("Keys and values of grouped heads are not repeated", "[device][rewrite]") {
  Layer f;
  const auto repeated = [&](const Term& x, std::int64_t axis) {
    const Term apart = f.apply("Unsqueeze", {x, f.integers({axis})});
    return f.reshape(f.apply("Expand", {apart, f.integers({3, 2, 2, 4, 8})}), {3, 4, 4, 8});
  };
  const auto attention = [&](std::int64_t key_axis, std::int64_t value_axis) {
    const Term scores = f.product(f.input({3, 4, 5, 8}), f.transposed(repeated(f.k, key_axis)));
    return f.product(f.softmax(scores * 0.1), repeated(f.v, value_axis));
  };
  SECTION("Each head in a row") {
    CHECK(f.steps(attention(2, 2)) == StepTypes{"Attention"});
  }
  SECTION("But heads that take turns are") {
    f.output(attention(1, 1));
    CHECK(std::ranges::count(f.steps(attention(2, 1)), "Attention") == 2);
  }
}

TEST_CASE("What only looks like attention stays", "[rewrite]") {
  Layer f;
  const Term shared_weights = f.softmax(f.scores());
  const Term shared_scores = f.scores();
  f.output(shared_weights);
  f.output(shared_scores);
  f.output(f.product(shared_weights, f.v));
  f.output(f.attend(shared_scores));
  f.output(f.product(f.apply("Softmax", {f.scores()}, {{"axis", 2}}), f.v));
  f.output(f.attend(f.scores() * f.weight({4})));
  f.output(f.attend(f.apply("Where", {f.is_seen(), f.scores(), f.number(-1)})));
  f.output(f.attend(f.cast(f.cast(f.scores(), DType::f16), DType::f32)));
  f.output(f.product(f.input({3, 2, 4, 5}), f.softmax(f.scores())));
  CHECK_FALSE(has_step(f.steps(f.product(f.softmax(f.scores()), f.input({4}))), "Attention"));
}

TEST_CASE("An old softmax over all axes from the second is no attention", "[rewrite]") {
  Layer f(11);
  CHECK_FALSE(has_step(f.steps(f.product(f.apply("Softmax", {f.scores()}), f.v)), "Attention"));
}

}  // namespace
}  // namespace cuactor::test::attention_rewrite_tests
