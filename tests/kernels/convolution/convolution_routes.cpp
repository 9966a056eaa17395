// A GPU has several ways to run a convolution, and all give the same answer. On the mock, each case
// here takes its one way.

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/activation_options.hpp"
#include "kernels/convolution/convolution_case.hpp"

namespace cuactor::test::convolution_routes_tests {
namespace {

using detail::ConvRoute;

constexpr std::array routes{ConvRoute::fused, ConvRoute::own_activation, ConvRoute::wide_epilogue,
                            ConvRoute::own_epilogue, ConvRoute::own_kernel};

/// A shape for which cuDNN has an engine on every route.
ConvCase common_case(DType dtype, ConvRoute best, ConvFusion fusion = all_fused) {
  return {.dtype = dtype,
          .x = {2, 32, 8, 8},
          .w = {32, 32, 3, 3},
          .padding = {1, 1},
          .fusion = fusion,
          .placements = {Placement::channels_last},
          .best = best};
}

void change(const Sender& sender, Operand& operand, std::size_t index, double value) {
  operand.values[index] = value;
  operand = make_operand(sender, operand.ref.dtype, operand.ref.layout, operand.values);
}

TEST_CASE("evening out padding moves only its excess into x", "[convolution]") {
  const detail::ConvParameters given{
      .window = {{3, 3, 3}, {1, 3, 0}, {1, 1, 2}, {1, 1, 1}, {1, 1, 1}}};
  const auto bytes = std::as_bytes(std::span(&given, 1));
  const detail::TensorView x{detail::Layout::packed({2, 4, 5, 6, 7})};
  const detail::Convolution even =
      detail::Convolution({{x, x, x}, {bytes.begin(), bytes.end()}}).evened();
  CHECK(even.x.shape == Dims{2, 4, 5, 8, 9});
  CHECK(even.window.before == Dims{1, 1, 0});
  CHECK(even.window.after == Dims{1, 1, 0});
}

TEST_CASE("each route of a convolution can be reached", "[device][convolution]") {
  ConvBench bench;
  bench.check(common_case(DType::f16, ConvRoute::fused, {}), "cuDNN, fused;");
  bench.check(common_case(DType::f16, ConvRoute::fused, {true, Residual::in_place}),
              "cuDNN, fused;");
  bench.check(common_case(DType::f16, ConvRoute::own_activation), "cuDNN, own activation;");
  bench.check(common_case(DType::f16, ConvRoute::wide_epilogue), "cuDNN, own f32 epilogue");
  bench.check(common_case(DType::f16, ConvRoute::own_epilogue), "cuDNN, own epilogue");
  bench.check(common_case(DType::f16, ConvRoute::own_kernel), "own kernel");

  ConvCase strided = common_case(DType::f16, ConvRoute::fused, {.bias = true});
  strided.placements = {Placement::strided};
  bench.check(strided, "cuDNN, fused, repacked;");
}

TEST_CASE("the split routes of a convolution take every dtype, layout and fusion",
          "[device][convolution]") {
  const ConvRoute route = GENERATE(ConvRoute::own_activation, ConvRoute::own_epilogue);
  ConvBench bench;
  for (const DType dtype : floating_dtypes) {
    for (const Placement placement :
         {Placement::row_major, Placement::misaligned_channels_last, Placement::strided}) {
      for (const ConvFusion& fusion : {ConvFusion{.bias = true, .activation = Activation::relu},
                                       ConvFusion{.activation = Activation::relu},
                                       ConvFusion{false, Residual::in_place, Activation::relu}}) {
        bench.check({.dtype = dtype,
                     .x = {1, 3, 5, 7},
                     .w = {placement == Placement::row_major && fusion.bias ? 8 : 5, 3, 3, 3},
                     .fusion = fusion,
                     .placements = {placement},
                     .best = route},
                    "cuDNN, own");
      }
    }
  }
}

TEST_CASE("a convolution applies the activations that cuDNN does not fuse, on every route",
          "[device][convolution]") {
  ConvBench bench;
  for (const Activation activation :
       {Activation::sigmoid, Activation::tanh, Activation::gelu, Activation::approximate_gelu,
        Activation::swish, Activation::elu, Activation::softplus}) {
    const ConvFusion all{true, Residual::in_place, activation};
    bench.check(common_case(DType::f16, ConvRoute::fused, all), "cuDNN, own activation;");
    bench.check(common_case(DType::f32, ConvRoute::fused, {.activation = activation}),
                "cuDNN, own epilogue");
    bench.check(common_case(DType::bf16, ConvRoute::wide_epilogue, all), "cuDNN, own");
    bench.check(common_case(DType::f64, ConvRoute::own_kernel, all), "own kernel");
  }
}

TEST_CASE("a convolution's activation keeps its options on every route", "[device][convolution]") {
  ConvBench bench;
  const auto small = [](DType dtype, ConvRoute best, const ConvFusion& fusion) {
    ConvCase conv = common_case(dtype, best, fusion);
    conv.x = {1, 32, 3, 3};
    return conv;
  };
  for (const Activation activation :
       {Activation::swish, Activation::elu, Activation::leaky_relu, Activation::clip,
        Activation::hard_sigmoid, Activation::hard_swish, Activation::mish, Activation::selu,
        Activation::celu, Activation::softsign, Activation::thresholded_relu}) {
    const ConvFusion all{true, Residual::in_place, activation, unusual_options};
    // A jump would magnify the rounding of a sum to 16 bits.
    if (activation != Activation::thresholded_relu) {
      bench.check(small(DType::f16, ConvRoute::fused, all), "cuDNN, own");
    }
    bench.check(small(DType::f32, ConvRoute::own_epilogue, all), "cuDNN, own epilogue");
    bench.check(small(DType::bf16, ConvRoute::own_kernel, all), "own kernel");
  }
}

TEST_CASE("a convolution's timings are saved under the key that timings files have",
          "[convolution]") {
  const detail::ConvParameters given{.window = {{3, 5}, {1, 2}, {0, 1}, {2, 1}, {1, 4}},
                                     .groups = 6,
                                     .activation = Activation::elu,
                                     .blend = {.alpha = 2, .beta = 0.5}};
  // Each Dims is its size and eight figures. Then come the groups, the activation, alpha and beta.
  const std::vector<std::int64_t> saved{2,
                                        3,
                                        5,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,  //
                                        2,
                                        1,
                                        2,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,  //
                                        2,
                                        0,
                                        1,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,  //
                                        2,
                                        2,
                                        1,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,  //
                                        2,
                                        1,
                                        4,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,
                                        0,  //
                                        6,
                                        7,
                                        0x4000000000000000,
                                        0x3FE0000000000000};
  const detail::TensorView x{detail::Layout::packed({2, 6, 9, 9})};
  const detail::Convolution conv({{x, x, x}, detail::bytes_of(given)});
  CHECK(std::ranges::equal(conv.timing_key(), std::as_bytes(std::span(saved))));
}

TEST_CASE("NaN and infinity pass through a convolution on every route", "[device][convolution]") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Activation activation = GENERATE(Activation::identity, Activation::relu);
  ConvBench bench;
  for (const DType dtype : floating_dtypes) {
    for (const ConvRoute route : routes) {
      const ConvCase conv = common_case(dtype, route, {true, Residual::separate, activation});
      ConvOperands operands = bench.operands(conv);
      change(bench.gpu(), operands.x, 27, std::numeric_limits<double>::quiet_NaN());
      change(bench.gpu(), operands.bias, 3, infinity);
      change(bench.gpu(), operands.bias, 4, -infinity);
      change(bench.gpu(), operands.residual, 4000, std::numeric_limits<double>::quiet_NaN());
      bench.check(conv, operands);
    }
  }
}

TEST_CASE("our own kernels keep a sum beyond f16's range until the bias brings it back",
          "[device][convolution]") {
  ConvBench bench;
  for (const ConvRoute route : {ConvRoute::wide_epilogue, ConvRoute::own_kernel}) {
    ConvCase conv = common_case(DType::f16, route, {.bias = true});
    conv.padding = {};
    ConvOperands operands = bench.operands(conv);
    const auto fill = [&](Operand& operand, double value) {
      operand = make_operand(bench.gpu(), conv.dtype, operand.ref.layout,
                             std::vector<double>(operand.values.size(), value));
    };
    fill(operands.x, 16);
    fill(operands.w, 16);
    fill(operands.bias, -60000);
    bench.check(conv, operands);
  }
}

}  // namespace
}  // namespace cuactor::test::convolution_routes_tests
