#include <algorithm>
#include <cmath>

#include "kernels/pooling/requests.hpp"

namespace cuactor::test::pooling_gradients_tests {
namespace {

const Family family{"pooling", send_pool};

OperationCase draw_forward(Draws& draws, Dims x, std::int64_t largest) {
  const std::int64_t ceiling = draws.between(0, 1);
  OperationCase given{"PoolForward"};
  const auto add = [&](const char* name, std::int64_t value) {
    given.parameters[name].push_back(static_cast<double>(value));
    return value;
  };
  add("mode", std::max<std::int64_t>(draws.between(-1, 2), 0));
  add("ceiling", ceiling);
  Dims y = x;
  for (std::int64_t rank = draws.between(1, 3); rank > 0; --rank) {
    const std::int64_t window = add("window", draws.between(1, largest - 2));
    const std::int64_t before = add("before", draws.between(0, window / 2));
    const std::int64_t padding = before + add("after", draws.between(0, window / 2));
    const std::int64_t stride = add("stride", draws.between(1, 3));
    const std::int64_t size = draws.between(std::max<std::int64_t>(window - padding, 1), largest);
    const std::int64_t steps = (size + padding - window + (ceiling * (stride - 1))) / stride;
    x.push_back(size);
    y.push_back(steps * stride < size + before ? steps + 1 : steps);
  }
  given.inputs["x"] = random_array(draws, x, 3);
  given.outputs["y"] = {y};
  return given;
}

/// The backward pass of a case, with ties in x.
OperationCase reversed(Draws& draws, OperationCase given) {
  for (double& value : given.inputs.at("x").values) {
    value = std::round(value);
  }
  given.operation = "PoolBackward";
  given.inputs["dy"] = random_array(draws, given.outputs.at("y").shape);
  given.outputs = {{"dx", {given.inputs.at("x").shape}}};
  return given;
}

TEST_CASE("Pooling matches PyTorch in both directions", "[device][pooling]") {
  check_fixtures(family);
}

TEST_CASE("Pooling matches the mock in both directions on random cases", "[device][pooling]") {
  check_random_cases(family, [](Draws& draws) {
    OperationCase given = draw_forward(
        draws, {draws.one_of(std::array{0, 1, 1, 2, 2, 3}), draws.one_of(std::array{1, 3, 8, 16})},
        7);
    if (draws.between(0, 2) > 0) {
      given = reversed(draws, given);
    }
    if (const auto& [name, output] = *given.outputs.begin(); draws.between(0, 2) == 0) {
      given.parameters["alpha"] = {-0.3};
      given.parameters["beta"] = {0.7};
      given.inputs[name] = random_array(draws, output.shape);
    }
    return given;
  });
}

TEST_CASE("Large windows agree on their winner, with dx in x's place", "[device][pooling]") {
  Draws draws(3);
  OperationCase given = reversed(draws, {"PoolForward",
                                         {{"window", {24, 23}}, {"stride", {1, 1}}},
                                         {{"x", random_array(draws, {2, 8, 25, 23}, 3)}},
                                         {{"y", {{2, 8, 2, 1}}}}});
  given.inputs.at("x").values[100] = given.inputs.at("x").values[333] = std::nan("");
  given.in_place["dx"] = "x";
  check_against_mock(family, {given});
}

TEST_CASE("Pooling gradients match finite differences", "[device][pooling]") {
  Draws draws(4);
  for (int number = 0; number < 12; ++number) {
    OperationCase given = draw_forward(draws, {1, 2}, 5);
    given.parameters["mode"] = {static_cast<double>(number % 3)};
    check_gradients(family, given, "PoolBackward", {"y"}, {"x"});
  }
}

TEST_CASE("A bad pooling gradient is refused with its reason", "[device][pooling]") {
  const TestDevice device;
  const auto row = [&](std::int64_t size) { return device.gpu.zeros<float>({1, 1, size}); };
  const auto refuses = [&](const PoolBackward<float>& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  refuses({.dy = row(2), .dx = row(4), .window = {2}}, "PoolBackward: x is not set");
  refuses({.x = row(5), .dy = row(2), .dx = row(4), .window = {2}}, "dx has shape [1, 1, 4]");
  refuses({.x = row(5), .dy = row(2), .dx = row(5), .window = {2}, .ceiling = true},
          "dy has shape [1, 1, 2], but pooling dx's shape [1, 1, 5] gives [1, 1, 3]");
  refuses({.x = row(4), .dy = row(2), .dx = row(4), .window = {2}, .stride = {0}, .ceiling = true},
          "stride is [0]");
  const Tensor<float> both = row(4);
  refuses({.x = row(4), .dy = both, .dx = both, .window = {1}}, "overlaps dy");
}

}  // namespace
}  // namespace cuactor::test::pooling_gradients_tests
