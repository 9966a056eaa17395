#include <cmath>

#include <cuactor/messages/ops/lrn.hpp>

#include "support/blends.hpp"

namespace cuactor::test::lrn_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  const auto send_with_parameters = [&](auto request) {
    request.size = call.integer("size");
    request.coefficient = call.number("coefficient");
    request.exponent = call.number("exponent");
    request.k = call.number("k");
    request.alpha = call.number("alpha", 1);
    request.beta = call.number("beta");
    return sender.send(request);
  };
  return detail::visit_floating(call.dtype, [&]<class T>() {
    const Tensor<T> input = call.tensor<T>("x");
    return call.is("LrnBackward") ? send_with_parameters(LrnBackward<T>{input, call.tensor<T>("dy"),
                                                                        call.tensor<T>("dx")})
                                  : send_with_parameters(LrnForward<T>{input, call.tensor<T>("y")});
  });
}

const Family family{"lrn", send};

OperationCase forward_case(Draws& draws, const Dims& shape, std::int64_t size) {
  return {"LrnForward",
          {{"size", {static_cast<double>(size)}},
           {"coefficient", {draws.one_of(std::array{0.1, 2.0})}},
           {"exponent", {draws.one_of(std::array{0.5, 0.75, 1.5})}},
           {"k", {draws.one_of(std::array{1.0, 2.0})}}},
          {{"x", random_array(draws, shape, 3)}},
          {{"y", {shape}}}};
}

TEST_CASE("Local response norm matches PyTorch in both directions", "[device][lrn]") {
  check_fixtures(family);
}

TEST_CASE("Local response norm matches the mock on random cases", "[device][lrn]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 3, 5);
    OperationCase given = forward_case(draws, shape, draws.between(1, 9));
    std::string output = "y";
    if (draws.between(0, 1) == 1) {
      output = "dx";
      given = {"LrnBackward", given.parameters, given.inputs};
      given.inputs["dy"] = random_array(draws, shape);
    }
    draw_blended_output(draws, given, output);
    std::erase_if(given.in_place, [](const auto& pair) { return pair.second == "x"; });
    if (given.in_place.empty() && !given.inputs.contains(output)) {
      given.parameters["beta"] = {0};
    }
    return given;
  });
}

TEST_CASE("Local response norm gradients match finite differences", "[device][lrn]") {
  Draws draws(1);
  for (const std::int64_t size : {1, 2, 3, 4, 15}) {
    check_gradients(family, forward_case(draws, {2, 6, 2}, size), "LrnBackward", {"y"}, {"x"});
  }
}

TEST_CASE("A bad local response norm is refused with its reason", "[device][lrn]") {
  const TestDevice device;
  const Tensor<float> x = device.gpu.zeros<float>({1, 2, 3});
  const Tensor<float> y = device.gpu.zeros<float>({1, 2, 3});
  const auto refused = [&](const auto& request, std::string_view reason) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  };
  using Forward = LrnForward<float>;
  refused(Forward{x.reshape({2, 3}), y.reshape({2, 3})}, "LrnForward: x has shape [2, 3]");
  refused(Forward{x, y.reshape({1, 3, 2})}, "y has shape [1, 3, 2], but x has [1, 2, 3]");
  refused(Forward{.x = x, .y = y, .size = 0}, "size is 0");
  refused(Forward{.x = x, .y = y, .exponent = std::nan("")}, "exponent is nan");
  refused(Forward{x, x}, "overlaps x");
  refused(LrnBackward<float>{x, x.reshape({6}), y}, "LrnBackward: dy has shape [6]");
  refused(LrnBackward<float>{x, x, x}, "overlaps x");
}

}  // namespace
}  // namespace cuactor::test::lrn_tests
