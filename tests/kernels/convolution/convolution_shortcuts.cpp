// The routes that a GPU prefers to cuDNN's for some shapes. The mock takes its one way.

#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "kernels/activation_options.hpp"
#include "kernels/convolution/convolution_case.hpp"

namespace cuactor::test::convolution_shortcuts_tests {
namespace {

constexpr std::array narrow_dtypes{DType::f16, DType::bf16};
constexpr std::array activations{Activation::identity, Activation::relu, Activation::hard_swish,
                                 Activation::swish};
constexpr double infinity = std::numeric_limits<double>::infinity();

int rounds(int on_gpu) {
  return backend() == Backend::cuda ? on_gpu : 2;
}

/// Which route a shape takes depends on the GPU.
std::string on_hopper(const ConvBench& bench, const char* route) {
  return bench.gpu().properties().compute_capability == 90 ? route : "";
}

/// With cuDNN and our general kernels out of the way, autotuning leaves a shape of any size to the
/// route that is not named here.
PlanOptions without(const char* route) {
  return {.time_engines = true, .barred = {"cuDNN", "tiles", route}};
}

ConvPlacements draw_placements(Draws& draws) {
  if (draws.between(0, 1) == 0) {
    return {draws.between(0, 1) == 0 ? Placement::row_major : Placement::channels_last};
  }
  return {draws.one_of(placements), draws.one_of(placements), draws.one_of(placements),
          draws.one_of(placements), draws.one_of(placements)};
}

/// Checks the case with NaN and both infinities in x.
void check_with_specials(ConvBench& bench, const ConvCase& conv, const std::string& route) {
  ConvOperands operands = bench.operands(conv);
  std::vector<double> x = operands.x.values;
  x[x.size() / 3] = std::nan("");
  x.front() = infinity;
  x.back() = -infinity;
  operands.x = make_operand(bench.gpu(), conv.dtype, operands.x.ref.layout, x);
  bench.check(conv, operands, route);
}

TEST_CASE("A convolution of few channels takes any window and layout", "[device][convolution]") {
  ConvBench bench(without("cuBLASLt"));
  Draws draws(3);
  for (int round = 0; round < rounds(60); ++round) {
    const std::int64_t channels = draws.between(1, round % 4 == 0 ? 7 : 4);
    ConvCase conv{
        .dtype = draws.one_of(narrow_dtypes),
        .x = {draws.between(1, 2), channels},
        .w = {draws.between(0, 1) == 0 ? 8 * draws.between(1, 9) : draws.between(1, 70), channels},
        .fusion = {draws.between(0, 1) == 1, Residual::none, draws.one_of(activations)},
        .placements = draw_placements(draws)};
    const int axes = 1 + (round % 3);
    Dims before;
    Dims after;
    for (int axis = 0; axis < axes; ++axis) {
      conv.w.push_back(draws.between(1, axes == 3 ? 3 : 5));
      conv.stride.push_back(draws.between(1, 2));
      conv.dilation.push_back(draws.between(1, axes == 3 ? 1 : 2));
      before.push_back(draws.between(1, 3));
      after.push_back(draws.between(0, 3));
      conv.x.push_back(draws.between(9, std::array{0, 600, 40, 12}.at(axes)));
    }
    conv.padding = Padding::ends(before, after);
    bench.check(conv, on_hopper(bench, "own kernel, few channels"));
  }
}

TEST_CASE("The first layers of networks leave cuDNN, and spread no NaN", "[device][convolution]") {
  ConvBench bench;
  // On a GPU, a block takes several tiles and banks of filters.
  const Dims image = backend() == Backend::cuda ? Dims{14, 3, 200, 210} : Dims{1, 3, 12, 12};
  for (const auto& [window, stride] : {std::pair{7, 2}, {3, 1}, {4, 4}, {11, 4}}) {
    check_with_specials(bench,
                        {.dtype = window == 3 ? DType::bf16 : DType::f16,
                         .x = image,
                         .w = {window == 3 ? 16 : 40, 3, window, window},
                         .padding = {1, 1},
                         .stride = {stride, stride},
                         .fusion = {.bias = true, .activation = Activation::relu},
                         .placements = {Placement::channels_last}},
                        on_hopper(bench, "own kernel, few channels"));
  }
}

TEST_CASE("A convolution whose windows do not overlap is a matrix product",
          "[device][convolution]") {
  ConvBench bench(without("few channels"));
  Draws draws(5);
  for (int round = 0; round < rounds(60); ++round) {
    const std::int64_t multiple = draws.between(0, 1) == 0 ? 8 : 1;
    const std::int64_t channels = multiple * draws.between(1, 5);
    ConvCase conv{.dtype = draws.one_of(floating_dtypes),
                  .x = {draws.between(1, 3), channels},
                  .w = {multiple * draws.between(1, 5), channels},
                  .fusion = {draws.between(0, 1) == 1, static_cast<Residual>(draws.between(0, 2)),
                             draws.one_of(activations)},
                  .placements = draw_placements(draws)};
    const bool pointwise = round % 2 == 0;
    for (int axis = 0; axis <= round % 3; ++axis) {
      conv.w.push_back(pointwise ? 1 : draws.between(1, 3));
      conv.stride.push_back(pointwise ? 1 : draws.between(3, 4));
      conv.x.push_back(draws.between(0, 1) == 0 ? 8 : draws.between(3, 9));
    }
    bench.check(conv, on_hopper(bench, "cuBLASLt"));
  }
}

TEST_CASE("Without autotuning, a convolution's shape decides its route", "[device][convolution]") {
  if (backend() != Backend::cuda) {
    return;
  }
  ConvBench bench;
  const auto check = [&](DType dtype, const Dims& x, std::int64_t filters, std::int64_t window,
                         Activation activation, const char* route) {
    bench.check({.dtype = dtype,
                 .x = x,
                 .w = {filters, x[1], window, window},
                 .padding = {window / 2, window / 2},
                 .fusion = {.bias = true, .activation = activation},
                 .placements = {Placement::channels_last}},
                on_hopper(bench, route));
  };
  check(DType::f16, {1, 8, 176, 176}, 32, 3, Activation::relu, "own kernel, few channels");
  check(DType::f16, {1, 64, 7, 7}, 64, 1, Activation::relu, "own kernel, tiles");
  check(DType::f16, {1, 256, 7, 7}, 64, 1, Activation::relu, "cuBLASLt, fused");
  check(DType::f16, {1, 256, 7, 7}, 64, 1, Activation::hard_swish, "own kernel, tiles");
  check(DType::f16, {1, 256, 7, 7}, 21, 1, Activation::relu, "own kernel, tiles");
  check(DType::bf16, {1, 256, 7, 7}, 256, 3, Activation::relu, "own kernel, tiles");
  check(DType::f32, {1, 256, 11, 11}, 256, 3, Activation::relu, "own kernel, split products");
}

TEST_CASE("Split products keep NaN and infinities within their windows", "[device][convolution]") {
  ConvBench bench({.barred = {"cuDNN"}});
  check_with_specials(bench, {.x = {2, 32, 9, 9}, .w = {24, 32, 3, 3}, .padding = {1, 1}},
                      on_hopper(bench, "own kernel, split products"));
}

TEST_CASE("Split products keep the largest float finite", "[device][convolution]") {
  const TestDevice device({.plans = {.barred = {"cuDNN"}}});
  const Device& gpu = device.gpu;
  constexpr float largest = std::numeric_limits<float>::max();
  const auto all = [&](float value) {
    return gpu.upload<float>({1, 16, 3, 3}, std::vector<float>(144, value));
  };
  const auto y = gpu.compute(ConvForward<float>{.x = all(largest), .w = all(0x1p-10F)});
  CHECK(std::abs((read(gpu, y).front() / (largest * 0x1p-10F * 144)) - 1) < 1e-5);
}

TEST_CASE("Split products are as exact as cuDNN's products of f32", "[device][convolution]") {
  const std::int64_t channels = GENERATE(16, 512);
  // Sums of one sign show a bias in the rounding most.
  const bool positive = GENERATE(false, true);
  const ConvCase conv{.x = {1, channels, 5, 5}, .w = {16, channels, 3, 3}};
  const auto error_without = [&](const char* barred) {
    ConvBench bench({.barred = {barred, "in 2", "in 4", "in 8"}});
    const Device& gpu = bench.gpu();
    ConvOperands operands = bench.operands(conv);
    for (Operand* operand : {&operands.x, &operands.w}) {
      for (double& value : operand->values) {
        value = positive ? std::abs(value) : value;
      }
      *operand = make_operand(gpu, DType::f32, operand->ref.layout, operand->values);
    }
    const auto wide = [&](const Operand& operand) {
      return gpu.upload<double>(operand.ref.layout.shape, operand.values);
    };
    const auto exact =
        gpu.compute(ConvForward<double>{.x = wide(operands.x), .w = wide(operands.w)});
    bench.check(conv, operands);
    return relative_error(read(gpu, operands.y), read(gpu, exact));
  };
  const double split = error_without("cuDNN");
  const double plain = error_without("split products");
  CAPTURE(channels, positive);
  CHECK(split <= std::max(1.5 * plain, 0x1p-22));
}

TEST_CASE("A data gradient without a stride is a forward pass with flipped filters",
          "[device][convolution]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const bool large = backend() == Backend::cuda;
  const std::int64_t channels = large ? 96 : 4;
  const Dims shape{large ? 4 : 1, channels, 20, 17};
  for (const DType dtype : {DType::f16, DType::f32}) {
    for (const auto& [window, groups, dilation] : std::vector<std::array<std::int64_t, 3>>{
             {3, 1, 1}, {3, 1, 2}, {1, 1, 1}, {5, channels, 1}, {3, channels, 2}}) {
      CAPTURE(to_string(dtype), window, groups, dilation);
      const std::int64_t filters = groups == 1 ? 2 * channels : channels;
      const std::int64_t reach = (window - 1) * dilation;
      const Padding padding = Padding::ends({reach, 0}, {reach / 2, reach});
      const auto random = [&](const Dims& of, std::uint32_t seed) {
        return random_operand(gpu, dtype, of, Placement::channels_last, seed);
      };
      const Operand dy = random({shape[0], filters, shape[2] + (reach / 2), shape[3]}, 1);
      const Operand w = random({filters, channels / groups, window, window}, 2);
      const auto gradient = [&]<class T>(const Tensor<T>& of_y, const Tensor<T>& weights) {
        const Tensor<T> dx = gpu.uninitialized<T>(shape, Format::channels_last);
        gpu.send(ConvBackwardData<T>{.dy = of_y,
                                     .w = weights,
                                     .dx = dx,
                                     .padding = padding,
                                     .dilation = {dilation, dilation},
                                     .groups = groups});
        return converted<double>(read(gpu, dx));
      };
      const std::vector<double> exact = gradient(gpu.upload<double>(dy.ref.layout.shape, dy.values),
                                                 gpu.upload<double>(w.ref.layout.shape, w.values));
      const std::vector<double> got = dtype == DType::f16 ? gradient(dy.as<Half>(), w.as<Half>())
                                                          : gradient(dy.as<float>(), w.as<float>());
      CHECK(relative_error(got, exact) < tolerance(dtype));
    }
  }
}

}  // namespace
}  // namespace cuactor::test::convolution_shortcuts_tests
