// The routes that compete with cuDNN's when engines are timed. The mock takes its one way.

#include <array>
#include <limits>
#include <string>
#include <vector>

#include <cuactor/kernels/common/divisor.hpp>

#include "kernels/activation_options.hpp"
#include "kernels/convolution/convolution_case.hpp"

namespace cuactor::test::convolution_rivals_tests {
namespace {

constexpr ConvPlacements channels_last{Placement::channels_last};
constexpr std::array narrow_dtypes{DType::f16, DType::bf16};
constexpr std::array cheap_activations{Activation::identity, Activation::relu, Activation::clip,
                                       Activation::leaky_relu, Activation::hard_swish};

/// Our tiles need code for compute capability 8.0, and their parts for 9.0.
bool is_hopper(const ConvBench& bench) {
  return bench.gpu().properties().compute_capability == 90;
}

/// Bars the other routes, and every tiling but one.
PlanOptions only_tiles(int sites, int parts) {
  PlanOptions plans{
      .barred = {"cuDNN", "cuBLASLt", "few channels", "tiles of " + std::to_string(192 - sites)}};
  for (const int other : {1, 2, 4, 8}) {
    if (other != parts) {
      plans.barred.push_back("in " + std::to_string(other) + " part");
    }
  }
  return plans;
}

ConvCase draw_tiled(Draws& draws, DType dtype, std::int64_t least_depth) {
  ConvCase conv{
      .dtype = dtype,
      .x = {draws.between(1, 2), 0},
      .w = {draws.between(0, 1) == 0 ? 8 * draws.between(1, 10) : draws.between(1, 80), 0},
      .fusion = {draws.between(0, 1) == 1, static_cast<Residual>(draws.between(0, 2)),
                 draws.one_of(cheap_activations), unusual_options},
      .placements = channels_last};
  if (draws.between(0, 1) == 0) {
    conv.placements = {draws.one_of(placements), draws.one_of(placements), draws.one_of(placements),
                       draws.one_of(placements), draws.one_of(placements)};
  }
  Dims before;
  Dims after;
  for (int axis = 0; axis < 2; ++axis) {
    conv.w.push_back(draws.between(1, 3));
    conv.stride.push_back(draws.between(1, 2));
    conv.dilation.push_back(draws.between(1, 2));
    before.push_back(draws.between(0, 2));
    after.push_back(draws.between(0, 2));
    conv.x.push_back(draws.between(5, 10));
  }
  conv.padding = Padding::ends(before, after);
  conv.x[1] = conv.w[1] = 4 * ((least_depth / (4 * conv.w[2] * conv.w[3])) + draws.between(1, 12));
  return conv;
}

TEST_CASE("A divisor divides every number below 2^31", "[convolution]") {
  for (const std::uint32_t value : {1U, 2U, 3U, 7U, 112U, 65537U, (1U << 30U) + 1, 0x7FFFFFFFU}) {
    for (const std::uint32_t number :
         {0U, value - 1, value, 0x7FFFFFFFU / value * value, (0x7FFFFFFFU / value * value) - 1}) {
      CAPTURE(value, number);
      const auto [quotient, remainder] = detail::Divisor(value).divide(number);
      CHECK(quotient == number / value);
      CHECK(remainder == number % value);
    }
  }
}

TEST_CASE("Every tiling of a convolution takes ragged sizes and every fusion",
          "[device][convolution]") {
  const int sites = GENERATE(64, 128);
  const int parts = GENERATE(1, 2, 4, 8);
  ConvBench bench(only_tiles(sites, parts));
  const std::string tiling = "tiles of " + std::to_string(sites) + " in " + std::to_string(parts);
  Draws draws(static_cast<std::uint64_t>(sites + parts));
  for (int round = 0; round < (backend() == Backend::cuda ? 24 : 1); ++round) {
    const bool splits = round % 4 == 3;
    // Every third is deep enough for each part to reuse its shared memory.
    const ConvCase conv =
        draw_tiled(draws, splits ? DType::f32 : draws.one_of(narrow_dtypes),
                   round % 3 == 2 ? 350 * parts : 64 * (parts + (splits ? 1 : -1)));
    const std::string route = (splits ? "own kernel, split products, " : "own kernel, ") + tiling;
    bench.check(conv, is_hopper(bench) ? route : "");
  }
}

TEST_CASE("A timed convolution is right on whichever route is left, and spreads no NaN",
          "[device][convolution]") {
  struct Rival {
    std::vector<std::string> barred;
    ConvCase conv;
    const char* route;
  };
  const ConvCase stem{.x = {2, 3, 20, 18},
                      .w = {16, 3, 7, 7},
                      .padding = {3, 3},
                      .stride = {2, 2},
                      .fusion = {.bias = true, .activation = Activation::relu},
                      .placements = channels_last};
  ConvCase planar = stem;
  planar.placements = {
      .x = Placement::strided, .y = Placement::channels_last, .bias = Placement::row_major};
  const ConvCase pointwise{.x = {2, 72, 9, 7},
                           .w = {40, 72, 1, 1},
                           .fusion = {true, Residual::separate},
                           .placements = channels_last};
  ConvCase rectified = pointwise;
  rectified.fusion = {true, Residual::in_place, Activation::relu};
  ConvCase clipped = pointwise;
  clipped.fusion = {true, Residual::in_place, Activation::clip, unusual_options};
  ConvCase gated = pointwise;
  gated.fusion.activation = Activation::hard_swish;
  const ConvCase patches{
      .x = {2, 3, 17, 24}, .w = {16, 3, 8, 8}, .stride = {8, 8}, .placements = channels_last};

  for (auto [barred, conv, route] : std::vector<Rival>{
           {{"cuDNN"}, stem, "own kernel, few channels"},
           {{"cuDNN"}, planar, "own kernel, few channels"},
           {{"tiles"}, stem, ""},
           {{"cuDNN", "tiles"}, pointwise, "cuBLASLt, fused"},
           {{"cuDNN", "tiles"}, rectified, ""},
           {{"cuDNN", "tiles"}, clipped, "cuBLASLt, own epilogue"},
           {{"cuDNN", "cuBLASLt"}, clipped, "own kernel, tiles"},
           // These leave cuDNN's compiled engines, if it has any that pass their trial.
           {{"cuDNN, own", "cuBLASLt", "tiles"}, clipped, ""},
           {{"cuDNN, own", "cuBLASLt", "tiles"}, gated, ""},
           {{"cuDNN", "cuBLASLt"}, patches, "own kernel, tiles"},
           {{"cuBLASLt", "tiles"}, patches, "cuDNN, fused;"}}) {
    ConvBench bench({.time_engines = true, .barred = barred});
    for (const DType dtype : narrow_dtypes) {
      conv.dtype = dtype;
      ConvOperands operands = bench.operands(conv);
      std::vector<double> x = operands.x.values;
      x[100] = std::numeric_limits<double>::quiet_NaN();
      operands.x = make_operand(bench.gpu(), dtype, operands.x.ref.layout, x);
      bench.check(conv, operands, is_hopper(bench) ? route : "");
    }
  }
}

}  // namespace
}  // namespace cuactor::test::convolution_rivals_tests
