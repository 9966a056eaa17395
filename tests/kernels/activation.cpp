#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/activation.hpp>

#include "kernels/activation_options.hpp"
#include "support/blends.hpp"
#include "support/family.hpp"

namespace cuactor::test::activation_tests {
namespace {

constexpr auto last_activation = static_cast<std::int64_t>(Activation::thresholded_relu);

Future<void> send(const Sender& sender, const Call& call) {
  const auto activation = static_cast<Activation>(call.integer("activation"));
  const double alpha = call.number("alpha", 1);
  const double beta = call.number("beta");
  const ActivationOptions options = activation_options_of(call);
  const AnyTensor x = call.tensor("x");
  return call.is("ActivationForward")
             ? sender.send(
                   ActivationForward<Any>{x, call.tensor("y"), activation, alpha, beta, options})
             : sender.send(ActivationBackward<Any>{x, call.tensor("dy"), call.tensor("dx"),
                                                   activation, alpha, beta, options});
}

const Family family{"activation", send};

OperationCase forward_case(Draws& draws, const Dims& shape, std::int64_t activation) {
  return {"ActivationForward",
          {{"activation", {static_cast<double>(activation)}},
           {"unusual", {static_cast<double>(draws.between(0, 1))}}},
          {{"x", random_array(draws, shape, 5)}}};
}

TEST_CASE("Activations match PyTorch in both directions", "[device][activation]") {
  check_fixtures(family);
}

TEST_CASE("Activations match the mock on random cases", "[device][activation]") {
  check_random_cases(family, [](Draws& draws) {
    const Dims shape = random_shape(draws, 0, 5);
    OperationCase given = forward_case(draws, shape, draws.between(0, last_activation));
    const bool backward = draws.between(0, 1) == 1;
    if (backward) {
      given.operation = "ActivationBackward";
      given.inputs["dy"] = random_array(draws, shape);
    }
    draw_blended_output(draws, given, backward ? "dx" : "y");
    return given;
  });
}

TEST_CASE("The common activations are right on whole vectors", "[device][activation]") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array special{
      std::numeric_limits<double>::quiet_NaN(), infinity, -infinity, 0.0, 3.0, -3.0, 0.5, -1.0};
  const TestDevice device;
  // More than two blocks in every dtype, of which the last is not full.
  std::vector<double> values = random_values(8 * 1100, 1);
  std::ranges::transform(values, values.begin(), [](double value) { return 4 * value; });
  std::ranges::copy(special, values.begin());
  const auto layout = detail::Layout::packed({std::ssize(values)});
  for (const Activation activation :
       {Activation::identity, Activation::relu, Activation::clip, Activation::leaky_relu,
        Activation::hard_swish, Activation::sigmoid, Activation::swish,
        Activation::approximate_gelu, Activation::gelu, Activation::mish,
        Activation::hard_sigmoid}) {
    CAPTURE(activation);
    const detail::ActivationFunction function(activation, unusual_options);
    const auto wanted = [&](std::vector<double> inputs) {
      for (double& input : inputs) {
        input = detail::activate(function, input);
      }
      return inputs;
    };
    for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
      const Operand x = make_operand(device.gpu, dtype, layout, values);
      device.gpu.send(
          ActivationForward<Any>{x.as<Any>(), x.as<Any>(), activation, 1, 0, unusual_options});
      check_elements(read(device.gpu, x), wanted(x.values), dtype);
    }
    if (!detail::CheapActivation::of(function)) {
      continue;
    }
    std::array<float, special.size()> lanes{};
    std::ranges::copy(special, lanes.begin());
    detail::CheapActivation::of(function).value()(lanes);
    check_elements({lanes.begin(), lanes.end()}, wanted({special.begin(), special.end()}),
                   DType::f32);
  }
  CHECK(!detail::CheapActivation::of(Activation::swish));
}

TEST_CASE("The gradient of the approximate GELU is right on whole vectors",
          "[device][activation]") {
  Draws draws(2);
  const Dims shape{8 * 600};
  OperationCase given =
      forward_case(draws, shape, static_cast<std::int64_t>(Activation::approximate_gelu));
  given.operation = "ActivationBackward";
  given.inputs["dy"] = random_array(draws, shape);
  given.outputs["dx"] = {shape};
  check_against_mock(family, {given});
}

TEST_CASE("An activation keeps its options in a graph", "[device][activation]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.upload<float>({3}, {-1, 2, 7});
  Tensor<float> y;
  const auto relu6 = [&](const Recorder& to) {
    y = to.compute(ActivationForward<float>{
        .x = x, .activation = Activation::clip, .activation_options = {.min = 0, .max = 6}});
  };
  gpu.send(gpu.record_graph(relu6).get().value());
  CHECK(read(gpu, y) == std::vector<float>{0, 2, 6});
}

TEST_CASE("Activation gradients match finite differences", "[device][activation]") {
  Draws draws(1);
  for (std::int64_t activation = 0; activation <= last_activation; ++activation) {
    OperationCase given = forward_case(draws, {3, 5}, activation);
    given.outputs["y"] = {{3, 5}};
    check_gradients(family, given, "ActivationBackward", {"y"}, {"x"});
  }
}

/// The result must be the nearest `T`, but for a hundredth of a step. `precision` is in bits.
template <class T>
void check_every_gelu(const Device& gpu, int precision) {
  std::vector<T> values((1 << 16) + 8);
  std::ranges::generate(values,
                        [bits = std::uint16_t{0}]() mutable { return T::from_bits(bits++); });
  const Tensor<T> x = gpu.upload({std::ssize(values)}, values);
  gpu.send(ActivationForward<T>{x, x, Activation::gelu});
  const std::vector<T> sent = read(gpu, x);
  int wrong = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const float input = values[index];
    const double exact = 0.5 * input * std::erfc(-input / std::numbers::sqrt2);
    const double step = std::ldexp(1.0, std::clamp(std::ilogb(exact), -14, 127) - precision);
    const auto is_near = [&](double got, double slack) {
      return std::isnan(exact) ? std::isnan(got) : got == exact || std::abs(got - exact) <= slack;
    };
    wrong += is_near(detail::narrow_gelu(input), 0.01 * step) && is_near(sent[index], 0.51 * step)
                 ? 0
                 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("The cheaper GELU of f16 and bf16 is exact to their rounding", "[device][activation]") {
  const TestDevice device;
  check_every_gelu<Half>(device.gpu, 10);
  check_every_gelu<BFloat16>(device.gpu, 7);
}

template <class T>
constexpr bool has_backward = requires { typename ActivationBackward<T>; };
static_assert(has_backward<Half> && !has_backward<std::int8_t>);

TEST_CASE("An i8 activation rounds to nearest and saturates", "[device][activation]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  std::vector<std::int8_t> values(256);
  std::iota(values.begin(), values.end(), std::int8_t{-128});
  const ActivationOptions options{.negative_slope = 0.3, .min = -5, .max = 6, .threshold = 9};
  for (std::int64_t number = 0; number <= last_activation; ++number) {
    for (const double alpha : {1.0, -0.4, 100.0}) {
      // Whole vectors with a rest, and then a misaligned view.
      for (const std::int64_t begin : {0, 1}) {
        CAPTURE(number, alpha, begin);
        const auto activation = static_cast<Activation>(number);
        const double beta = alpha < 0 ? 1 : 0;
        const Tensor<std::int8_t> x = gpu.upload({256}, values).slice(0, begin, 255 + begin);
        gpu.send(ActivationForward<std::int8_t>{x, x, activation, alpha, beta, options});
        auto input = static_cast<double>(begin - 128);
        double worst = 0;
        for (const double y : converted<double>(read(gpu, x))) {
          const double exact =
              (alpha * detail::activate({activation, options}, input)) + (beta * input);
          worst = std::max(worst, std::abs(y - std::clamp(exact, -128.0, 127.0)));
          ++input;
        }
        CHECK(worst < 0.501);
      }
    }
  }
}

TEST_CASE("Only an activation with a beta depends on what y held", "[device][activation]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.upload<float>({2}, {3, 3});
  const Tensor<float> y = gpu.zeros<float>({2});
  check_error(gpu.send(ActivationForward<float>{.y = y}).get(), ErrorCode::invalid_argument);
  check_error(gpu.send(ActivationForward<float>{.x = x, .y = y, .beta = 1}).get(),
              ErrorCode::dependency_failed);
  gpu.send(ActivationForward<float>{.x = x, .y = y});
  CHECK(holds_only(gpu, y, 3.0F));
}

TEST_CASE("A bad activation is refused with its reason", "[device][activation]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  using Forward = ActivationForward<float>;
  using Backward = ActivationBackward<float>;
  refuses(Forward{zeros({2}), zeros({3})}, "ActivationForward: y has shape [3], but x has [2]");
  refuses(Forward{zeros({2}), zeros({2}), Activation{last_activation + 1}}, "activation is 18");
  refuses(Backward{zeros({2}), zeros({1}), zeros({2})}, "ActivationBackward: dy has shape [1]");
  refuses(Backward{zeros({2}), zeros({2}), zeros({})}, "dx has shape [], but x has [2]");
  const Tensor<float> row = zeros({4});
  refuses(Forward{row.slice(0, 0, 3), row.slice(0, 1, 4)}, "overlaps");

  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto refuses_options = [&](Activation activation, const ActivationOptions& options,
                                   const std::string& text) {
    refuses(Forward{row, row, activation, 1, 0, options}, "activation_options." + text);
    refuses(Backward{row, row, row, activation, 1, 0, options}, "activation_options." + text);
  };
  refuses_options(Activation::leaky_relu, {.negative_slope = nan}, "negative_slope is nan");
  refuses_options(Activation::clip, {.min = nan}, "min is nan, but must be a number");
  refuses_options(Activation::clip, {.max = nan}, "max is nan");
  refuses_options(Activation::elu, {.elu_alpha = infinity}, "elu_alpha is inf");
  refuses_options(Activation::celu, {.elu_alpha = 0}, "elu_alpha is 0, but celu divides by it");
  refuses_options(Activation::celu, {.elu_alpha = nan}, "elu_alpha is nan");
  refuses_options(Activation::selu, {.selu_alpha = 1e40},
                  "selu_alpha is 1e+40, but must be finite in f32");
  refuses_options(Activation::selu, {.selu_scale = nan}, "selu_scale is nan");
  refuses_options(Activation::hard_sigmoid, {.hard_sigmoid_slope = nan}, "hard_sigmoid_slope is");
  refuses_options(Activation::hard_sigmoid, {.hard_sigmoid_offset = nan}, "hard_sigmoid_offset is");
  refuses_options(Activation::thresholded_relu, {.threshold = nan}, "threshold is nan");
  refuses_options(Activation::swish, {.swish_scale = -infinity}, "swish_scale is -inf");
  check_success(
      device.gpu.send(Forward{zeros({4}), row, Activation::relu, 1, 0, {.min = nan}}).get());
}

}  // namespace
}  // namespace cuactor::test::activation_tests
