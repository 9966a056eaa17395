// Work that a model repeats: for each query, in each layer, or in each run.

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "onnx/precision/narrow_checks.hpp"

namespace cuactor::test::redundancy_tests {
namespace {

using namespace formulas;

Term mask_input(Formula& f) {
  const HostArray mask({2, 1, 1, 3}, std::vector<std::int64_t>{1, 1, 0, 1, 0, 0});
  return f.apply("Cast", {f.input(mask)}, {{"to", 9}});
}

/// The steps that send requests, as in "Where [2, 3] 1", where the last figure counts those.
StepTypes steps_in_detail(Formula& f, const ModelOptions& options = {}) {
  const TestDevice device;
  StepTypes steps;
  for (const ModelStep& step : loaded(device.gpu, f.writer, options).explain({}).get().value()) {
    if (!step.requests.empty()) {
      steps.push_back(step.type + " " + to_string(step.shape) + " " +
                      std::to_string(step.requests.size()));
    }
  }
  return steps;
}

TEST_CASE("A mask becomes a bias before it is spread over the queries", "[device][rewrite]") {
  Formula f;
  const Term mask = mask_input(f);
  const Term all_true = f.apply("Less", {f.weight({3, 1}), f.number(5)});
  const Term spread = GENERATE(false, true) ? f.apply("And", {all_true, mask})
                                            : f.apply("Expand", {mask, f.integers({3, 3})});
  const Term bias = f.apply("Where", {spread, f.number(0), f.number(-3e38)});
  const Term x = f.input({2, 1, 3, 8});
  const Term scores = f.apply("MatMul", {x, f.transpose(x, {0, 1, 3, 2})}) / 16;
  const Term y = f.apply("MatMul", {f.apply("Softmax", {scores + bias}), x});
  CHECK(narrowed_steps(y).size() == 5);
  CHECK(steps_in_detail(f, {.dtype = DType::f16})[1] == "Where [2, 1, 1, 3] 1");
  CHECK(has_step(steps_in_detail(f, {.disabled_rewrites = {"broadcast"}}), "Where [2, 1, 3, 3] 1"));
}

TEST_CASE("An And that hides something stays", "[rewrite]") {
  Formula f;
  const Term some = f.apply("Less", {f.constant(f.array({3, 1}, {0, 1, 0})), f.number(1)});
  CHECK(f.steps(f.cast(f.apply("And", {mask_input(f), some}), DType::f32)) ==
        StepTypes{"Cast", "And", "Cast"});
}

TEST_CASE("Nodes that compute the same become one", "[rewrite]") {
  Formula f;
  const Term x = f.input({2, 3});
  const auto leaky = [&](double shift, double alpha) {
    return f.apply("LeakyRelu", {x + shift}, {{"alpha", alpha}});
  };
  f.output(leaky(1, 0.5));
  SECTION("through several steps") {
    CHECK(f.steps(leaky(1, 0.5)) == StepTypes{"Add", "LeakyRelu"});
  }
  SECTION("but not with another attribute") {
    CHECK(f.steps(leaky(1, 0.25)) == StepTypes{"Add", "LeakyRelu", "LeakyRelu"});
  }
  SECTION("nor with another constant") {
    CHECK(f.steps(leaky(2, 0.5)).size() == 4);
  }
}

TEST_CASE("Large constants are summed once", "[rewrite]") {
  Formula f;
  const Term first = f.weight({2, 30, 40}) + f.input({2, 30, 40});
  SECTION("in a row") {
    CHECK(f.steps(first + f.weight({30, 40}) + f.weight({30, 40})) == StepTypes{"Add"});
  }
  SECTION("but not a small one") {
    CHECK(f.steps(first + 1) == StepTypes{"Add", "Add"});
  }
  SECTION("nor if their sum is larger than both") {
    CHECK(f.steps(first + f.weight({3, 1, 30, 40})) == StepTypes{"Add", "Add"});
  }
  SECTION("nor if the first sum is needed") {
    f.output(first);
    CHECK(f.steps(first + f.weight({30, 40})) == StepTypes{"Add", "Add"});
  }
}

TEST_CASE("Random draws are never merged", "[rewrite]") {
  Formula f;
  const Term chances = f.apply("Sigmoid", {f.input({4})});
  f.output(f.apply("Bernoulli", {chances}) - f.apply("Bernoulli", {chances}));
  CHECK(steps_in_detail(f).size() == 4);
}

TEST_CASE("Many constant indices are looked up once", "[device][rewrite]") {
  Formula f;
  std::vector<std::int64_t> places(1200);
  for (std::size_t index = 0; index < places.size(); ++index) {
    places[index] = static_cast<std::int64_t>(index * index % 7);
  }
  const auto sum_with_table = [&] {
    const Term indices = f.constant(HostArray({1200}, places));
    return f.input({1200}) + f.apply("Gather", {f.weight({7}), indices});
  };
  SECTION("in a table") {
    CHECK(f.steps(sum_with_table()) == StepTypes{"Add"});
  }
  SECTION("and a bad one is reported") {
    places.back() = 7;
    f.output(sum_with_table());
    const TestDevice device;
    check_error(Model::load(device.gpu, f.writer.bytes()).get(), ErrorCode::invalid_argument,
                "index 7 is outside");
  }
}

TEST_CASE("No constant of a whole batch's size is kept for one shape", "[rewrite]") {
  Formula f;
  const std::int64_t batch = GENERATE(40, 400);
  const bool is_small = batch == 40;
  const Term x = f.input({batch, 30, 40});
  const auto for_batch = [&](const Term& row, std::vector<std::int64_t> shape) {
    shape.insert(shape.begin(), batch);
    return f.apply("Expand", {row, f.integers(shape)});
  };
  SECTION("as a sum") {
    const Term sum = x + for_batch(f.weight({30, 40}), {30, 40}) + f.weight({30, 40});
    CHECK(f.steps(sum, {.disabled_rewrites = {"broadcast"}}).size() == (is_small ? 1 : 2));
  }
  SECTION("as rows of a table") {
    std::vector<std::int64_t> positions(30);
    std::iota(positions.begin(), positions.end(), 0);
    const Term rows =
        f.apply("Gather", {f.weight({30, 40}), for_batch(f.integers(positions), {30})});
    CHECK(has_step(f.steps(x + rows), "Gather") != is_small);
  }
}

TEST_CASE("A GatherND of all positions in order is a view", "[device][rewrite]") {
  Formula f;
  const bool is_in_order = GENERATE(false, true);
  const std::vector<std::int64_t> coordinates{0, 0, 0, is_in_order ? -1 : 0, 1, 0, 1, 1};
  const HostArray x = f.array({2, 2, 1}, {1, 2, 3, 4});
  f.output(f.apply("GatherND", {f.input(x), f.constant(HostArray({1, 4, 2}, coordinates))}));
  const TestDevice device;
  CHECK(loaded(device.gpu, f.writer).run(f.inputs).get().value()[0].to_reals() ==
        std::vector<double>{1, is_in_order ? 2.0 : 1.0, 3, 4});
  CHECK(steps_in_detail(f).empty() == is_in_order);
}

TEST_CASE("Narrow convolutions are laid out by the cast before them", "[device][precision]") {
  Formula f;
  const bool is_sequence = GENERATE(false, true);
  const auto conv = [&](const Term& x) {
    return f.apply("Conv", {x, f.weight(is_sequence ? Dims{8, 8, 1} : Dims{8, 8, 1, 1}) * 0.125});
  };
  const Term x = conv(f.input(is_sequence ? Dims{2, 8, 5} : Dims{2, 8, 5, 5}));
  const Term y = f.apply("Relu", {conv(f.apply("Tanh", {x}))}) + x;
  narrowed_steps(conv(f.apply("Abs", {conv(y)}) * y));
  for (const std::string& step : steps_in_detail(f, {.dtype = DType::f16})) {
    CHECK(step.ends_with(" 1"));
  }
}

TEST_CASE("A tiny class token does not keep the patches in f32", "[precision]") {
  Formula f;
  const Term tokens =
      f.apply("Concat", {f.weight({1, 1, 8}) * 1e-7, dense(f.input({1, 4, 8}))}, {{"axis", 1}});
  SECTION("if it is only added to the positions") {
    CHECK(has_step(narrowed_steps(tokens + f.weight({5, 8})), "Concat f16"));
  }
  SECTION("but it does if it is read as it is") {
    CHECK(has_step(narrowed_steps(tokens), "Concat f32"));
  }
}

}  // namespace
}  // namespace cuactor::test::redundancy_tests
