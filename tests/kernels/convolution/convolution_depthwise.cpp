// Convolutions with groups: our depthwise kernel, and cuDNN followed by our epilogue.

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/activation_options.hpp"
#include "kernels/convolution/convolution_case.hpp"

namespace cuactor::test::convolution_depthwise_tests {
namespace {

constexpr const char* own_route = "own kernel, depthwise";
constexpr ConvFusion bias_hard_swish{.bias = true, .activation = Activation::hard_swish};

ConvCase depthwise(DType dtype, const Dims& x, std::int64_t window, std::int64_t stride = 1) {
  ConvCase conv{.dtype = dtype,
                .x = x,
                .w = {x[1], 1},
                .groups = x[1],
                .fusion = bias_hard_swish,
                .placements = {Placement::channels_last}};
  Dims padding;
  for (std::size_t axis = 2; axis < x.size(); ++axis) {
    conv.w.push_back(window);
    conv.stride.push_back(stride);
    padding.push_back(window / 2);
  }
  conv.padding = Padding::ends(padding, padding);
  return conv;
}

TEST_CASE("a depthwise convolution takes every window, in small tiles and large ones",
          "[device][convolution]") {
  ConvBench bench;
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    for (const auto& [window, stride] : {std::pair{3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}, {4, 3}}) {
      bench.check(depthwise(dtype, {2, 12, 5, 11}, window, stride), own_route);
      bench.check(depthwise(dtype, {2, 68, 37}, window, stride), own_route);
      // Only a large y gets tall cells. The last tile and the last slab of channels are partial.
      if (backend() == Backend::cuda) {
        bench.check(depthwise(dtype, {37, 328, 6, 9}, window, stride), own_route);
        bench.check(depthwise(dtype, {3, 100, 67, 75 * stride * stride}, window, stride),
                    own_route);
      }
    }
  }
}

TEST_CASE("a depthwise convolution takes dilation, unequal padding and large windows",
          "[device][convolution]") {
  ConvBench bench;
  ConvCase conv = depthwise(DType::f16, {1, 8, 9, 10}, 3);
  conv.dilation = {2, 1};
  bench.check(conv, own_route);
  conv.dilation = {1, 3};
  bench.check(conv, own_route);
  conv.dilation = {};
  conv.stride = {1, 2};
  conv.padding = Padding::ends({4, 0}, {0, 1});
  bench.check(conv, own_route);
  bench.check(depthwise(DType::f16, {1, 64, 3, 3}, 13), own_route);
  bench.check(depthwise(DType::f16, {1, 4, 1, 1}, 1), own_route);
  bench.check(depthwise(DType::f16, {1, 4, 3, 3}, 15), "cuDNN");
}

TEST_CASE("a depthwise convolution applies every part of the epilogue", "[device][convolution]") {
  ConvBench bench;
  for (const ConvFusion& fusion :
       {ConvFusion{}, all_fused,
        ConvFusion{true, Residual::in_place, Activation::clip, unusual_options},
        ConvFusion{false, Residual::in_place, Activation::swish}}) {
    ConvCase conv = depthwise(DType::f16, {2, 8, 6, 7}, 3);
    conv.fusion = fusion;
    conv.placements.bias = Placement::strided;
    bench.check(conv, own_route);
  }
}

TEST_CASE("a depthwise convolution keeps NaN within its windows", "[device][convolution]") {
  ConvBench bench;
  const ConvCase conv = depthwise(DType::f16, {2, 8, 6, 7}, 3);
  ConvOperands operands = bench.operands(conv);
  operands.x.values[48] = std::numeric_limits<double>::quiet_NaN();
  operands.x = make_operand(bench.gpu(), conv.dtype, operands.x.ref.layout, operands.x.values);
  bench.check(conv, operands, own_route);
}

TEST_CASE("cuDNN only convolves where there are groups", "[device][convolution]") {
  ConvBench bench({.barred = {"depthwise"}});
  for (const DType dtype : {DType::f16, DType::f32}) {
    for (const Placement placement : {Placement::row_major, Placement::channels_last}) {
      ConvCase conv = depthwise(dtype, {2, 12, 7, 7}, 3);
      conv.placements = {placement};
      bench.check(conv, "cuDNN, own epilogue");
      conv.groups = conv.w[1] = 3;
      conv.x[1] = 9;
      conv.fusion = all_fused;
      bench.check(conv, "cuDNN, own epilogue");
      conv.fusion = {true, Residual::in_place, Activation::swish};
      bench.check(conv, "cuDNN, own epilogue");
      conv.fusion = {};
      bench.check(conv, "cuDNN, fused");
    }
  }
}

}  // namespace
}  // namespace cuactor::test::convolution_depthwise_tests
