#include <algorithm>
#include <cmath>
#include <limits>

#include <cuactor/messages/ops/pooling.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::pooling_tests {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array modes{PoolMode::max, PoolMode::average, PoolMode::average_without_padding};

struct Case {
  Dims shape{};
  Dims window{};
  Padding padding{};
  Dims stride{};
  PoolMode mode = PoolMode::max;
  Placement x = Placement::row_major;
  Placement y = Placement::row_major;

  [[nodiscard]] Dims output_shape() const {
    Dims result = shape;
    for (std::size_t axis = 0; axis < window.size(); ++axis) {
      const std::int64_t padded = shape[axis + 2] + padding.before()[axis] + padding.after()[axis];
      result[axis + 2] = ((padded - window[axis]) / stride[axis]) + 1;
    }
    return result;
  }
};

std::vector<double> pool(const Device& gpu, const Case& given, const Operand& x) {
  const Operand y = nan_operand(gpu, x.ref.dtype, given.output_shape(), given.y);
  const Result<void> outcome =
      detail::visit_floating(x.ref.dtype, [&]<class T>() {
        return gpu.send(PoolForward<T>{x.as<T>(), y.as<T>(), given.mode, given.window,
                                       given.padding, given.stride});
      }).get();
  check_success(outcome);
  return outcome ? read(gpu, y) : std::vector<double>{};
}

/// For inputs without NaN.
std::vector<double> reference(const Case& given, const std::vector<double>& x) {
  const std::vector<Dims> taps = all_coordinates(given.window);
  std::vector<double> y;
  for (const Dims& output : all_coordinates(given.output_shape())) {
    double largest = -infinity;
    double sum = 0;
    double found = 0;
    for (const Dims& tap : taps) {
      Dims at = output;
      bool inside = true;
      for (std::size_t axis = 0; axis < tap.size(); ++axis) {
        std::int64_t& position = at[axis + 2];
        position = (position * given.stride[axis]) - given.padding.before()[axis] + tap[axis];
        inside = inside && position >= 0 && position < given.shape[axis + 2];
      }
      if (inside) {
        const double value = x[row_major_index(at, given.shape)];
        largest = std::max(largest, value);
        sum += value;
        ++found;
      }
    }
    const double count = given.mode == PoolMode::average ? static_cast<double>(taps.size()) : found;
    y.push_back(given.mode == PoolMode::max ? largest : sum / count);
  }
  return y;
}

void check_case(const Device& gpu, DType dtype, const Case& given, std::uint32_t seed = 1) {
  CAPTURE(given.shape, given.window, given.padding.before(), given.padding.after(), given.stride,
          given.mode, given.x, given.y);
  const Operand x = random_operand(gpu, dtype, given.shape, given.x, seed);
  const std::vector<double> actual = pool(gpu, given, x);
  const std::vector<double> expected = reference(given, x.values);
  check_elements(actual, expected, dtype, 0.02);
  if (given.mode == PoolMode::max) {
    CHECK(relative_error(actual, expected) == 0);
  }
}

void check_variants(const Device& gpu, Case given, std::span<const Placement> layouts) {
  for (const DType dtype : floating_dtypes) {
    for (const PoolMode mode : modes) {
      for (const Placement placement : layouts) {
        given.mode = mode;
        given.x = placement;
        given.y = placement;
        check_case(gpu, dtype, given);
      }
    }
  }
}

TEST_CASE("Pooling gives the worked example's values", "[device][pooling]") {
  const TestDevice device;
  const Operand x = make_operand(device.gpu, DType::f32, detail::Layout::packed({1, 1, 2, 3}),
                                 {-1, -2, -3, -4, -5, -6});
  const auto with = [&](PoolMode mode) {
    return pool(device.gpu, {{1, 1, 2, 3}, {2, 2}, {1, 1}, {2, 2}, mode}, x);
  };
  CHECK(with(PoolMode::max) == std::vector<double>{-1, -2, -4, -5});
  CHECK(with(PoolMode::average) == std::vector<double>{-0.25, -1.25, -1, -2.75});
  CHECK(with(PoolMode::average_without_padding) == std::vector<double>{-1, -2.5, -4, -5.5});
}

TEST_CASE("Pooling works in one to three dimensions, in every layout", "[device][pooling]") {
  // On CUDA, aligned channels-last tensors of 8 or 16 channels take the wide loads.
  const TestDevice device;
  check_variants(device.gpu, {{2, 8, 13}, {4}, Padding::ends({0}, {2}), {3}}, placements);
  check_variants(device.gpu, {{2, 16, 9, 8}, {3, 3}, {1, 1}, {2, 2}}, placements);
  check_variants(device.gpu, {{3, 24, 5, 4}, {1, 2}, Padding::ends({0, 1}, {0, 0}), {3, 1}},
                 placements);
  check_variants(device.gpu,
                 {{1, 8, 4, 5, 6}, {2, 3, 4}, Padding::ends({1, 0, 2}, {0, 1, 1}), {1, 2, 3}},
                 placements);
}

TEST_CASE("Pooling takes global and other large windows", "[device][pooling]") {
  // On CUDA, global ones are reductions. Groups of threads share the others, within a warp and
  // across warps.
  const TestDevice device;
  const std::array layouts{Placement::row_major, Placement::channels_last};
  check_variants(device.gpu, {{2, 72, 7, 7}, {7, 7}, {0, 0}, {1, 1}}, layouts);
  check_variants(device.gpu, {{3, 24, 24, 23}, {24, 23}, {0, 0}, {1, 1}}, layouts);
  check_variants(device.gpu, {{1, 3, 17, 16, 18}, {17, 16, 18}, {0, 0, 0}, {1, 1, 1}}, layouts);
  check_variants(device.gpu, {{1, 8, 48, 47}, {48, 47}, {0, 0}, {1, 1}}, layouts);
  check_variants(device.gpu, {{1, 8, 25, 23}, {24, 23}, {0, 0}, {1, 1}}, layouts);
  check_variants(device.gpu, {{1, 8, 20, 20}, {13, 13}, {6, 6}, {5, 4}}, layouts);
}

TEST_CASE("Pooling matches the reference on random cases", "[device][pooling]") {
  const TestDevice device;
  Draws draws(5);
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    Case given{.shape = {draws.between(1, 3), draws.one_of(std::array{1, 3, 4, 8})},
               .mode = draws.one_of(modes),
               .x = draws.one_of(placements)};
    given.y = draws.between(0, 1) == 0 ? given.x : draws.one_of(placements);
    Dims before;
    Dims after;
    const std::int64_t rank = draws.between(1, 3);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const std::int64_t window = draws.between(1, 5);
      const std::int64_t low = draws.between(0, window / 2);
      const std::int64_t high = draws.between(0, window / 2);
      given.window.push_back(window);
      given.stride.push_back(draws.between(1, 4));
      given.shape.push_back(draws.between(std::max<std::int64_t>(window - low - high, 1), 8));
      before.push_back(low);
      after.push_back(high);
    }
    given.padding = Padding::ends(before, after);
    check_case(device.gpu, draws.one_of(floating_dtypes), given, seed);
  }
}

TEST_CASE("Pooling treats NaN and infinity as PyTorch does", "[device][pooling]") {
  const TestDevice device;
  for (const DType dtype : floating_dtypes) {
    const Operand x =
        make_operand(device.gpu, dtype, detail::Layout::packed({1, 1, 10}),
                     {-infinity, nan, 1, 1, nan, infinity, -infinity, infinity, 2, -infinity});
    Case given{{1, 1, 10}, {2}, {1}, {2}};
    check_elements(pool(device.gpu, given, x), {-infinity, nan, nan, infinity, infinity, -infinity},
                   dtype);
    given.mode = PoolMode::average;
    check_elements(pool(device.gpu, given, x), {-infinity, nan, nan, nan, infinity, -infinity},
                   dtype);

    std::vector<double> channels(16, -infinity);
    channels[1] = channels[2] = nan;
    const Dims image{1, 8, 1, 2};
    const Placement last = Placement::channels_last;
    check_elements(pool(device.gpu, {image, {1, 2}, {0, 0}, {1, 1}, PoolMode::max, last, last},
                        make_operand(device.gpu, dtype, layout_of(image, last), channels)),
                   {nan, nan, -infinity, -infinity, -infinity, -infinity, -infinity, -infinity},
                   dtype);

    std::vector<double> values(2000, 1);
    values[777] = nan;
    const Operand wide =
        make_operand(device.gpu, dtype, detail::Layout::packed({1, 2, 1000}), values);
    check_elements(pool(device.gpu, {{1, 2, 1000}, {1000}, {0}, {1}}, wide), {nan, 1}, dtype);
  }
}

TEST_CASE("An f16 average holds sums that f16 cannot", "[device][pooling]") {
  const TestDevice device;
  const Case given{{1, 1, 64, 64}, {64, 64}, {0, 0}, {1, 1}, PoolMode::average};
  const Operand x = make_operand(device.gpu, DType::f16, {given.shape, {0, 0, 0, 0}},
                                 std::vector<double>(4096, 1024));
  CHECK(pool(device.gpu, given, x) == std::vector<double>{1024});
}

TEST_CASE("Pooling strides by its window unless told, and takes an empty batch",
          "[device][pooling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  PoolForward<float> request{.x = gpu.upload<float>({1, 1, 5}, {1, 2, 4, 3, 9}), .window = {2}};
  request.y = gpu.zeros<float>(request.output_shape().value());
  check_success(gpu.send(request).get());
  CHECK(read(gpu, request.y) == std::vector<float>{2, 4});

  request = {.x = gpu.zeros<float>({0, 8, 32, 32}), .window = {2, 2}};
  request.y = gpu.zeros<float>(request.output_shape().value());
  CHECK(request.y.shape() == Dims{0, 8, 16, 16});
  check_success(gpu.send(request).get());
}

TEST_CASE("A bad pooling is refused with its reason", "[device][pooling]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](PoolForward<float> request, std::string_view text) {
    check_error(request.output_shape(), ErrorCode::invalid_argument, text);
    request.y = zeros({1, 2, 2, 2});
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = zeros({1, 2, 4, 4});
  refuses({.x = zeros({4, 4}), .window = {2}}, "PoolForward: x has shape [4, 4]");
  refuses({.x = x}, "window is [], but x has 2 spatial axes");
  refuses({.x = x, .window = {2, 0}}, "window is [2, 0]");
  refuses({.x = x, .window = {2, 5}}, "window is [2, 5]");
  refuses({.x = x, .window = {2, 2}, .stride = {1, -1}}, "stride is [1, -1]");
  refuses({.x = x, .window = {2, 2}, .padding = {-1, 0}}, "padding is [-1, 0]");
  refuses({.x = x, .window = {2, 2}, .padding = {INT64_MAX, 0}}, "overflows");
  refuses({.x = x, .window = {3, 3}, .padding = Padding::ends({1, 1}, {1, 4})},
          "padding is 1 and 4 along axis 3, so window 2 holds none of x's 4 elements there");
  refuses({.x = zeros({1, 2, 0, 4}), .window = {2, 2}, .padding = {1, 1}}, "must not be empty");
  refuses({.x = x, .mode = PoolMode{7}, .window = {2, 2}}, "mode is 7");

  const auto sent = [&](const Tensor<float>& y, const Dims& window) {
    return device.gpu.send(PoolForward<float>{.x = x, .y = y, .window = window}).get();
  };
  check_error(sent(zeros({1, 2, 3, 3}), {2, 2}), ErrorCode::invalid_argument,
              "y has shape [1, 2, 3, 3], but pooling x of shape [1, 2, 4, 4] gives [1, 2, 2, 2]");
  check_error(sent(x, {1, 1}), ErrorCode::invalid_argument, "overlap");
}

}  // namespace
}  // namespace cuactor::test::pooling_tests
