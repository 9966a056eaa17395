#include <algorithm>
#include <cmath>
#include <optional>

#include "kernels/pooling/requests.hpp"

namespace cuactor::test::general_pooling_tests {
namespace {

const Family family{"general_pooling", send_pool};

struct Axis {
  std::int64_t size;
  std::int64_t window;
  std::int64_t before;
  std::int64_t after;
  std::int64_t stride;
  std::int64_t dilation;

  static Axis draw(Draws& draws, std::int64_t most_dilation) {
    return {draws.between(1, 7), draws.between(1, 4), draws.between(0, 5),
            draws.between(0, 5), draws.between(1, 4), draws.between(1, most_dilation)};
  }

  /// y's size by ONNX's formula. Nothing if there is no window, or one without an element.
  [[nodiscard]] std::optional<std::int64_t> outputs(bool ceiling) const {
    const auto room = static_cast<double>(before + size + after - ((window - 1) * dilation) - 1);
    const double steps = room / static_cast<double>(stride);
    auto count = static_cast<std::int64_t>(ceiling ? std::ceil(steps) : std::floor(steps)) + 1;
    count -= ceiling && (count - 1) * stride >= before + size ? 1 : 0;
    for (std::int64_t output = 0; output < count; ++output) {
      bool found = false;
      for (std::int64_t tap = 0; tap < window; ++tap) {
        const std::int64_t at = (output * stride) - before + (tap * dilation);
        found = found || (at >= 0 && at < size);
      }
      if (!found) {
        return std::nullopt;
      }
    }
    return count > 0 ? std::optional(count) : std::nullopt;
  }
};

OperationCase draw_case(Draws& draws) {
  OperationCase given{"PoolForward"};
  const auto add = [&](const char* name, std::int64_t value) {
    given.parameters[name].push_back(static_cast<double>(value));
    return value;
  };
  const bool maximum = add("mode", std::max<std::int64_t>(draws.between(-1, 2), 0)) == 0;
  const bool ceiling = add("ceiling", draws.between(0, 1)) != 0;
  const std::int64_t most_dilation = draws.one_of(std::array{1, 3});
  Dims x{draws.between(1, 2), draws.one_of(std::array{1, 3, 8})};
  Dims y = x;
  for (const std::int64_t rank = draws.between(3, 5); std::ssize(x) < rank;) {
    const Axis axis = Axis::draw(draws, most_dilation);
    if (const auto count = axis.outputs(ceiling)) {
      add("window", axis.window);
      add("before", axis.before);
      add("after", axis.after);
      add("stride", axis.stride);
      add("dilation", axis.dilation);
      x.push_back(axis.size);
      y.push_back(*count);
    }
  }
  given.inputs["x"] = random_integers(draws, x, 0, 9);
  if (draws.between(0, 2) == 0) {
    given.operation = "PoolBackward";
    given.inputs["dy"] = random_array(draws, y);
    given.outputs["dx"] = {x};
    return given;
  }
  given.dtypes = {DType::f32, DType::f64, DType::f16, DType::bf16, DType::i8, DType::u8};
  given.outputs["y"] = {y};
  if (maximum && draws.between(0, 1) == 0) {
    add("indexing", draws.between(0, 2));
    given.outputs["indices"] = {.shape = y, .dtype = DType::i64};
  }
  return given;
}

TEST_CASE("Pooling with dilation, any padding and indices matches PyTorch", "[device][pooling]") {
  check_fixtures(family);
}

TEST_CASE("Pooling with dilation, any padding and indices matches the mock", "[device][pooling]") {
  check_random_cases(family, draw_case);
}

TEST_CASE("Small channels-last maxima take wide padding and dilation", "[device][pooling]") {
  // On CUDA, the first has a kernel of its own in f16 and bf16, which must decline the second.
  Draws draws(1);
  OperationCase padded{
      "PoolForward",
      {{"window", {3, 2}}, {"before", {2, 1}}, {"after", {2, 0}}, {"stride", {1, 1}}},
      {{"x", random_array(draws, {2, 8, 4, 5})}},
      {{"y", {{2, 8, 6, 5}}}}};
  OperationCase dilated = padded;
  dilated.parameters["dilation"] = {2, 2};
  dilated.outputs["y"] = {{2, 8, 4, 4}};
  check_against_mock(family, {padded, dilated});
}

TEST_CASE("A pool is refused exactly if a window has no element", "[device][pooling]") {
  const TestDevice device;
  const Tensor<float> row = device.gpu.zeros<float>({1, 1, 7});
  Draws draws(2);
  for (int number = 0; number < 4000; ++number) {
    const Axis axis = Axis::draw(draws, 5);
    const bool ceiling = number % 2 == 0;
    const Result<Dims> y = PoolForward<float>{
        .x = row.slice(2, 0, axis.size),
        .window = {axis.window},
        .padding = Padding::ends({axis.before}, {axis.after}),
        .stride = {axis.stride},
        .ceiling = ceiling,
        .dilation = {
            axis.dilation}}.output_shape();
    CAPTURE(axis.size, axis.window, axis.before, axis.after, axis.stride, axis.dilation, ceiling);
    CHECK((y ? (*y)[2] : 0) == axis.outputs(ceiling).value_or(0));
  }
}

TEST_CASE("compute allocates a pool's y beside the given indices", "[device][pooling]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto indices = gpu.uninitialized<std::int64_t>({1, 1, 3});
  const auto y = gpu.compute(
      PoolForward<std::uint8_t>{.x = gpu.upload<std::uint8_t>({1, 1, 5}, {1, 250, 200, 3, 9}),
                                .window = {2},
                                .stride = {1},
                                .dilation = {2},
                                .indices = indices});
  CHECK(read(gpu, y) == std::vector<std::uint8_t>{200, 250, 200});
  CHECK(read(gpu, indices) == std::vector<std::int64_t>{2, 1, 2});
}

TEST_CASE("Bad dilations and indices are refused with their reason", "[device][pooling]") {
  const TestDevice device;
  const auto row = [&](std::int64_t size) { return device.gpu.zeros<float>({1, 1, size}); };
  const auto refuses = [&](PoolForward<float> request, std::string_view text) {
    request.x = row(4);
    request.y = row(2);
    request.window = {2};
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const auto indices = device.gpu.zeros<std::int64_t>({1, 1, 2});
  refuses({.dilation = {0}}, "dilation is [0]");
  refuses({.ceiling = true, .dilation = {1, 1}}, "dilation is [1, 1]");
  refuses({.ceiling = true, .dilation = {INT64_MAX}}, "window is [2] and spans");
  refuses({.padding = {1}, .dilation = {5}}, "so window 0 holds none of x's 4 elements");
  refuses({.mode = PoolMode::average, .indices = indices},
          "indices is set, but mode is an average");
  refuses({.indices = indices.slice(2, 0, 1)},
          "indices has shape [1, 1, 1], but must have [1, 1, 2]");
  refuses({.indices = indices, .indexing = PoolIndexing{3}}, "indexing is 3");
}

}  // namespace
}  // namespace cuactor::test::general_pooling_tests
