#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "kernels/convolution/convolution_case.hpp"

namespace cuactor::test::convolution_tests {
namespace {

constexpr ConvFusion bias_relu{.bias = true, .activation = Activation::relu};

struct Layer {
  std::int64_t channels;
  std::int64_t size;
  std::int64_t filters;
  std::int64_t window;
  std::int64_t stride;
  ConvFusion fusion;
};

std::vector<Layer> resnet50_layers() {
  std::vector<Layer> layers{{3, 224, 64, 7, 2, bias_relu}};
  std::int64_t channels = 64;
  std::int64_t size = 56;
  for (const std::int64_t width : {64, 128, 256, 512}) {
    const std::int64_t stride = width == 64 ? 1 : 2;
    layers.push_back({channels, size, 4 * width, 1, stride, {.bias = true}});
    layers.push_back({channels, size, width, 1, 1, bias_relu});
    if (stride > 1) {
      layers.push_back({width, size, width, 3, stride, bias_relu});
    }
    size /= stride;
    channels = 4 * width;
    layers.push_back({width, size, width, 3, 1, bias_relu});
    layers.push_back({width, size, channels, 1, 1, all_fused});
    layers.push_back({channels, size, width, 1, 1, bias_relu});
  }
  return layers;
}

ConvCase random_case(std::mt19937& engine) {
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return low + (static_cast<std::int64_t>(engine()) % (high - low + 1));
  };
  const auto any = [&](const auto& options) { return options[engine() % options.size()]; };
  const auto channels = [&] { return any(std::array<std::int64_t, 5>{1, 2, 3, 5, 8}); };
  ConvCase conv{.dtype = any(floating_dtypes), .groups = any(std::array{1, 1, 2, 3})};
  conv.x = {between(1, 3), channels() * conv.groups};
  conv.w = {channels() * conv.groups, conv.x[1] / conv.groups};
  Dims before;
  Dims after;
  const bool equal_ends = between(0, 1) == 0;
  for (std::int64_t axes = between(1, 3); axes > 0; --axes) {
    const std::int64_t window = between(1, 3);
    const std::int64_t dilation = between(1, 2);
    const std::int64_t low = between(0, 2);
    const std::int64_t high = equal_ends ? low : between(0, 2);
    const std::int64_t least = ((window - 1) * dilation) + 1 - low - high;
    conv.x.push_back(std::max<std::int64_t>(least, 1) + between(0, 5));
    conv.w.push_back(window);
    conv.stride.push_back(between(1, 3));
    conv.dilation.push_back(dilation);
    before.push_back(low);
    after.push_back(high);
  }
  conv.padding = Padding::ends(before, after);
  conv.fusion = {between(0, 1) == 1, static_cast<Residual>(between(0, 2)),
                 static_cast<Activation>(between(0, 1))};
  conv.placements = between(0, 1) == 0
                        ? ConvPlacements{any(placements)}
                        : ConvPlacements{any(placements), any(placements), any(placements),
                                         any(placements), any(placements)};
  return conv;
}

TEST_CASE("a convolution does not flip its filter", "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> y = gpu.zeros<float>({1, 1, 4});
  gpu.send(ConvForward<float>{.x = gpu.upload<float>({1, 1, 4}, {1, 2, 3, 4}),
                              .w = gpu.upload<float>({1, 1, 2}, {10, 1}),
                              .y = y,
                              .padding = Padding::ends({1}, {0})});
  CHECK(read(gpu, y) == std::vector<float>{1, 12, 23, 34});
}

TEST_CASE("unequal padding, which cuDNN gets wrong, is evened out for it",
          "[device][convolution]") {
  ConvBench().check({.dtype = DType::f16,
                     .x = {2, 8, 2},
                     .w = {16, 8, 2},
                     .padding = Padding::ends({1}, {0}),
                     .stride = {3},
                     .dilation = {2}},
                    "cuDNN");
}

TEST_CASE("a convolution takes every dtype in every layout", "[device][convolution]") {
  ConvBench bench;
  for (const DType dtype : floating_dtypes) {
    for (const Placement placement : placements) {
      bench.check({.dtype = dtype,
                   .x = {2, 8, 7, 6},
                   .w = {16, 8, 3, 2},
                   .padding = {1, 1},
                   .fusion = all_fused,
                   .placements = {placement}},
                  "cuDNN");
    }
  }
}

TEST_CASE("each tensor of a convolution has a layout of its own", "[device][convolution]") {
  ConvBench bench;
  for (const auto field : {&ConvPlacements::x, &ConvPlacements::w, &ConvPlacements::y,
                           &ConvPlacements::residual, &ConvPlacements::bias}) {
    for (const Placement placement :
         {Placement::row_major, Placement::strided, Placement::misaligned_channels_last}) {
      ConvCase conv{.dtype = DType::f16,
                    .x = {2, 8, 5, 6},
                    .w = {8, 8, 3, 3},
                    .fusion = all_fused,
                    .placements = {Placement::channels_last}};
      conv.placements.*field = placement;
      bench.check(conv);
    }
  }
}

TEST_CASE("a convolution reads inputs that repeat along an axis", "[device][convolution]") {
  ConvBench bench;
  const ConvCase conv{.x = {3, 2, 4}, .w = {2, 2, 2}, .fusion = all_fused};
  const auto repeated = [&](const Dims& shape, const Dims& strides, std::size_t period) {
    const detail::Layout layout{.shape = shape, .strides = strides};
    std::vector<double> values = random_values(period, 1);
    while (std::ssize(values) < layout.count()) {
      values.push_back(values[values.size() - period]);
    }
    return make_operand(bench.gpu(), conv.dtype, layout, values);
  };
  ConvOperands operands = bench.operands(conv);
  operands.x = repeated(conv.x, {0, 4, 1}, 8);
  operands.bias = repeated({2}, {0}, 1);
  operands.residual = repeated({3, 2, 3}, {0, 0, 1}, 3);
  bench.check(conv, operands);
}

TEST_CASE("bias, residual and ReLU combine in every way", "[device][convolution]") {
  ConvBench bench;
  for (const DType dtype : {DType::f16, DType::f32}) {
    for (const bool bias : {false, true}) {
      for (const Residual residual : {Residual::none, Residual::separate, Residual::in_place}) {
        for (const Activation activation : {Activation::identity, Activation::relu}) {
          bench.check({.dtype = dtype,
                       .x = {2, 16, 9, 9},
                       .w = {24, 16, 3, 3},
                       .fusion = {bias, residual, activation},
                       .placements = {dtype == DType::f16 ? Placement::channels_last
                                                          : Placement::row_major}});
        }
      }
    }
  }
}

TEST_CASE("a convolution takes groups, stride, dilation and padding in one to three dimensions",
          "[device][convolution]") {
  const std::vector<ConvCase> cases{
      {.x = {2, 4, 19}, .w = {6, 4, 5}, .padding = {2}, .stride = {3}},
      {.x = {2, 6, 8, 9}, .w = {9, 2, 3, 3}, .groups = 3},
      {.x = {2, 16, 8, 9}, .w = {16, 1, 3, 3}, .padding = {1, 1}, .groups = 16},
      {.x = {1, 4, 8, 9}, .w = {8, 1, 3, 3}, .stride = {2, 1}, .groups = 4},
      {.x = {1, 8, 11, 12}, .w = {8, 8, 3, 2}, .padding = {2, 0}, .dilation = {2, 3}},
      {.x = {1, 8, 8, 8}, .w = {8, 8, 3, 3}, .padding = Padding::ends({0, 2}, {1, 0})},
      {.x = {1, 8, 3, 3}, .w = {8, 8, 1, 1}, .padding = {3, 2}},
      {.x = {1, 1, 1, 1}, .w = {1, 1, 1, 1}},
      {.x = {3, 8, 4, 1}, .w = {1, 8, 4, 1}},
      {.x = {2, 8, 5, 6, 7}, .w = {8, 4, 2, 3, 3}, .padding = {1, 0, 1}, .groups = 2},
      {.x = {3, 2, 23, 17}, .w = {2, 2, 2, 2}},
  };
  ConvBench bench;
  for (ConvCase conv : cases) {
    conv.fusion = bias_relu;
    bench.check(conv);
    conv.dtype = DType::f16;
    conv.placements = {Placement::channels_last};
    bench.check(conv);
  }
}

TEST_CASE("f32 convolutions keep the bits that TF32 would drop", "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Format format = GENERATE(Format::row_major, Format::channels_last);
  const bool with_bias = GENERATE(false, true);
  constexpr float fine = 1 + 0x1p-14F;
  const Tensor<float> x = gpu.zeros<float>({8, 64, 32, 32}, format);
  const Tensor<float> w = gpu.zeros<float>({64, 64, 3, 3}, format);
  const Tensor<float> y = gpu.zeros<float>({8, 64, 30, 30}, format);
  gpu.send(Fill<float>{x, fine});
  gpu.send(Fill<float>{w, 1});
  gpu.send(ConvForward<float>{
      .x = x, .w = w, .y = y, .bias = with_bias ? gpu.zeros<float>({64}) : Tensor<float>()});
  // Every partial sum fits in 24 bits, so the order of summation does not matter.
  CHECK(holds_only(gpu, y, 64 * 9 * fine));
}

TEST_CASE("every layer of ResNet-50 runs", "[device][convolution]") {
  const DType dtype = GENERATE(DType::f16, DType::f32);
  ConvBench bench;
  for (const Layer& layer : resnet50_layers()) {
    bench.check(
        {.dtype = dtype,
         .x = {1, layer.channels, layer.size, layer.size},
         .w = {layer.filters, layer.channels, layer.window, layer.window},
         .padding = {layer.window / 2, layer.window / 2},
         .stride = {layer.stride, layer.stride},
         .fusion = layer.fusion,
         .placements = {dtype == DType::f16 ? Placement::channels_last : Placement::row_major}});
  }
}

TEST_CASE("random convolutions match the reference", "[device][convolution]") {
  std::mt19937 engine(7);
  ConvBench bench;
  for (int round = 0; round < 150; ++round) {
    ConvCase conv = random_case(engine);
    bench.check(conv);
    conv.best = detail::ConvRoute::own_kernel;
    bench.check(conv);
  }
}

TEST_CASE("a convolution with nothing to sum gives its bias and residual",
          "[device][convolution]") {
  ConvBench bench;
  for (const ConvFusion& fusion : {ConvFusion{}, all_fused}) {
    bench.check({.x = {2, 0, 5, 5}, .w = {4, 0, 3, 3}, .fusion = fusion}, "own kernel");
    bench.check({.x = {2, 3, 0, 5}, .w = {4, 3, 1, 3}, .padding = {1, 0}, .fusion = fusion},
                "own kernel");
  }
}

TEST_CASE("a convolution takes steps that do not fit in 32 bits", "[device][convolution]") {
  constexpr std::int64_t far = std::int64_t{1} << 40U;
  ConvBench bench;
  bench.check({.x = {2, 3, 4}, .w = {2, 3, 2}, .padding = {far}, .stride = {far}}, "own kernel");
  bench.check(
      {.x = {2, 3, 4}, .w = {2, 3, 2}, .padding = Padding::ends({far}, {0}), .dilation = {far}},
      "own kernel");
}

TEST_CASE("a convolution with no images or no filters succeeds", "[device][convolution]") {
  ConvBench bench;
  bench.check({.x = {0, 3, 32, 32}, .w = {8, 3, 3, 3}, .padding = {1, 1}, .fusion = all_fused});
  bench.check({.x = {2, 3, 32, 32}, .w = {0, 3, 3, 3}, .fusion = all_fused});
}

}  // namespace
}  // namespace cuactor::test::convolution_tests
