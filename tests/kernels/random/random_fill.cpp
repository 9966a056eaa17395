#include <algorithm>
#include <cmath>
#include <limits>

#include <cuactor/kernels/common/philox.hpp>
#include <cuactor/messages/ops/random/random_fill.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::random_fill_tests {
namespace {

Future<void> send(const Sender& sender, const Call& call) {
  return sender.send(RandomFill<Any>{.y = call.tensor("y"),
                                     .shape = call.given.outputs.at("y").shape,
                                     .distribution = Distribution{call.integer("distribution")},
                                     .low = call.number("low"),
                                     .high = call.number("high", 1),
                                     .mean = call.number("mean"),
                                     .deviation = call.number("deviation", 1),
                                     .seed = static_cast<std::uint64_t>(call.integer("seed"))});
}

const Family family{"random_fill", send};

/// Kolmogorov's distance from a distribution function, times the root of the count. One sample in
/// a thousand is above 1.95.
double distance_from(std::vector<double> values, double (*distribution)(double)) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  double below = 0;
  double distance = 0;
  for (const double value : values) {
    distance = std::max(distance, std::abs(distribution(value) - (++below / count)));
  }
  return distance * std::sqrt(count);
}

TEST_CASE("RandomFill draws from its distribution", "[device][random]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<double> uniform =
      gpu.compute(RandomFill<double>{.shape = {20001}, .low = -3, .high = 5, .seed = 1});
  CHECK(distance_from(read(gpu, uniform), [](double value) { return (value + 3) / 8; }) < 1.95);

  const Tensor<float> normal = gpu.compute(RandomFill<float>{
      .shape = {20001}, .distribution = Distribution::normal, .mean = 1, .deviation = 2});
  const std::vector<double> values = converted<double>(read(gpu, normal));
  CHECK(distance_from(values, [](double value) {
          return std::erfc((1 - value) / std::sqrt(8.0)) / 2;
        }) < 1.95);
  double products = 0;
  for (std::size_t index = 1; index < values.size(); ++index) {
    products += (values[index - 1] - 1) * (values[index] - 1) / 4;
  }
  CHECK(std::abs(products) < 4 * std::sqrt(20000.0));
}

TEST_CASE("RandomFill is the same in every layout, dtype and backend", "[device][random]") {
  check_random_cases(family, [](Draws& draws) {
    return OperationCase{.operation = "RandomFill",
                         .parameters = {{"distribution", {draws.one_of(std::array{0.0, 1.0})}},
                                        {"low", {-0.5}},
                                        {"mean", {0.25}},
                                        {"deviation", {0.5}},
                                        {"seed", {static_cast<double>(draws.between(0, 99))}}},
                         .outputs = {{"y", {random_shape(draws, 1, 5)}}}};
  });
}

TEST_CASE("Rounding never carries a uniform draw to its upper bound", "[device][random]") {
  const TestDevice device;
  for (const DType dtype : floating_dtypes) {
    // The dtype has just two values in [1, 1 + 2 * step).
    const double step = std::ldexp(1, -std::array{23, 52, 10, 7}[static_cast<std::size_t>(dtype)]);
    for (const double low : {1.0, -1 - (2 * step)}) {
      const OperationCase given{.operation = "RandomFill",
                                .parameters = {{"low", {low}}, {"high", {low + (2 * step)}}},
                                .outputs = {{"y", {{99}}}}};
      const std::vector<double> y = run_case(device.gpu, family, given, dtype).at("y").values;
      CHECK(std::set(y.begin(), y.end()) == std::set{low, low + step});
    }
  }
  CHECK(holds_only(device.gpu, device.gpu.compute(RandomFill<Half>{.high = 0}), Half(0)));
}

TEST_CASE("Each replay of a graph fills with new words of Philox", "[device][random]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> y = gpu.zeros<float>({2, 3});
  const Graph graph = recorded(
      gpu, [&](const Recorder& r) { r.send(RandomFill<float>{.y = y, .seed = 5, .offset = 7}); });
  graph.seed(100);
  for (const std::uint64_t replay : {0U, 1U}) {
    gpu.send(graph);
    const std::uint32_t word = detail::philox(105, 1, 7 + (replay << 32U))[1];
    CHECK(read(gpu, y)[5] == (static_cast<float>(word) + 0.5F) * 0x1p-32F);
  }
}

TEST_CASE("A bad RandomFill is refused with its reason", "[device][random]") {
  const TestDevice device;
  const auto refuses = [&](const RandomFill<Any>& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<Half> y = device.gpu.zeros<Half>({2});
  constexpr Distribution normal = Distribution::normal;
  refuses({.y = y, .shape = {3}}, "RandomFill: shape is [3], but y has shape [2]");
  refuses({.y = y, .distribution = Distribution{2}}, "distribution is 2, which is no Distribution");
  refuses({.y = y, .low = 2}, "low is 2, but must not be above high, which is 1");
  refuses({.y = y, .high = 70000}, "high is 70000, but must be finite in f16");
  refuses({.y = device.gpu.zeros<float>({2}), .low = -3e38, .high = 3e38}, "high - low is 6e+38");
  refuses({.y = y, .distribution = normal, .deviation = -1}, "deviation is -1");
  refuses({.y = y, .distribution = normal, .mean = std::numeric_limits<double>::quiet_NaN()},
          "mean is nan");
  refuses({.y = device.gpu.zeros<std::int32_t>({2})}, "y holds i32");
  check_error(device.gpu.compute(RandomFill<float>{.shape = {-1}}).ready().get(),
              ErrorCode::invalid_argument);
}

}  // namespace
}  // namespace cuactor::test::random_fill_tests
