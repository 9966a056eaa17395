// Convolution, pooling and matmul in i8. Their reference is the same request in f64 on the mock,
// which PyTorch's fixtures vouch for, and in which such sums are exact.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/lrn.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/pooling.hpp>

#include "support/family.hpp"

namespace cuactor::test::int8_tests {
namespace {

using detail::Layout;
using Int8 = std::int8_t;
using Bytes = std::vector<Int8>;

template <class T>
constexpr bool has_gradients = requires { typename ConvBackwardFilter<T>; } || requires {
  typename PoolBackward<T>;
} || requires { typename LrnBackward<T>; };
static_assert(has_gradients<Half> && !has_gradients<Int8>);

template <class T>
Tensor<T> tensor(const Call& call, const char* name) {
  const detail::TensorRef& ref = call.operand(name).ref;
  return ref.is_set() ? detail::Tensors::wrap<T>(ref) : Tensor<T>();
}

template <class T>
Future<void> send(const Sender& sender, const Call& call) {
  const auto at = [&](const char* name) { return tensor<T>(call, name); };
  const Tensor<Bias<T>> bias = tensor<Bias<T>>(call, "bias");
  const Activation activation{call.integer("activation")};
  const Padding padding = Padding::ends(call.dims("before"), call.dims("after"));
  const double alpha = call.number("alpha", 1);
  const double beta = call.number("beta");
  // In the units of the sums.
  const ActivationOptions options{
      .negative_slope = 0.25, .min = -3000, .max = 9000, .threshold = 2000};
  if (call.is("Matmul")) {
    return sender.send(
        Matmul<T>{at("a"), at("b"), at("y"), bias, activation, alpha, beta, options});
  }
  if (call.is("PoolForward")) {
    return sender.send(PoolForward<T>{at("x"), at("y"), PoolMode{call.integer("mode")},
                                      call.dims("window"), padding, call.dims("stride"), false,
                                      alpha, beta});
  }
  return sender.send(ConvForward<T>{at("x"), at("w"), at("y"), padding, call.dims("stride"),
                                    call.dims("dilation"), call.integer("groups"), bias,
                                    at("residual"), activation, alpha, beta, options});
}

/// A tensor's whole buffer, which holds a marker around the elements.
std::vector<double> buffer_of(const Layout& layout, const std::vector<double>& values) {
  std::vector<double> buffer(static_cast<std::size_t>(layout.offset + layout.extent() + 16), 99);
  auto value = values.begin();
  for (const Dims& at : all_coordinates(layout.shape)) {
    buffer[static_cast<std::size_t>(std::inner_product(at.begin(), at.end(), layout.strides.begin(),
                                                       layout.offset))] = *value++;
  }
  return buffer;
}

template <class T>
Operand upload(const Sender& sender, const Layout& layout, const std::vector<double>& values) {
  const std::vector<T> buffer = converted<T>(buffer_of(layout, values));
  Tensor<T> whole = sender.upload<T>({std::ssize(buffer)}, buffer);
  return {detail::Tensors::ref(whole).view(layout.shape, layout.strides, layout.offset)};
}

Array whole_numbers(Draws& draws, const Dims& shape, double spread = 128) {
  Array array = random_array(draws, shape, spread);
  std::ranges::transform(array.values, array.values.begin(),
                         [](double x) { return std::floor(x); });
  return array;
}

void add(OperationCase& given, const char* name, std::int64_t value) {
  given.parameters[name].push_back(static_cast<double>(value));
}

/// Draws the last fields of a case whose results are about `typical` before they are scaled.
void draw_output(Draws& draws, OperationCase& given, const Dims& y, double typical) {
  given.outputs["y"] = {y};
  given.inputs["y"] = whole_numbers(draws, y);
  // A power of two makes ties.
  const double fitting = std::exp2(std::round(std::log2(64 / typical)));
  given.parameters["alpha"] = {fitting * draws.one_of(std::array{1.0, 1.0, -0.77, 4.0})};
  given.parameters["beta"] = {draws.one_of(std::array{0.0, 0.0, 0.5, -0.3})};
}

void draw_epilogue(Draws& draws, OperationCase& given, const Dims& y, std::int64_t filters,
                   std::int64_t depth) {
  const double typical = 5000 * std::sqrt(static_cast<double>(depth + 1));
  draw_output(draws, given, y, typical);
  if (draws.between(0, 2) > 0) {
    given.inputs["bias"] = whole_numbers(draws, {filters}, typical);
  }
  constexpr auto last = static_cast<int>(Activation::thresholded_relu);
  add(given, "activation", draws.between(0, draws.one_of(std::array{1, last})));
}

std::int64_t draw_channels(Draws& draws) {
  return draws.between(0, 39) == 0 ? 0 : draws.one_of(std::array{1, 3, 8, 16, 16, 21, 32});
}

OperationCase draw_matmul(Draws& draws) {
  const std::int64_t m = draw_channels(draws);
  const std::int64_t n = draw_channels(draws);
  const std::int64_t k = draw_channels(draws) * draws.between(1, 3);
  const auto [a, b, y] = draws.one_of(std::array<std::array<Dims, 3>, 5>{{
      {Dims{m, k}, {k, n}, {m, n}},
      {Dims{3, m, k}, {k, n}, {3, m, n}},
      {Dims{m, k}, {2, k, n}, {2, m, n}},
      {Dims{2, m, k}, {2, k, n}, {2, m, n}},
      {Dims{2, 1, m, k}, {3, k, n}, {2, 3, m, n}},
  }});
  OperationCase given{
      "Matmul", {}, {{"a", whole_numbers(draws, a)}, {"b", whole_numbers(draws, b)}}};
  draw_epilogue(draws, given, y, n, k);
  return given;
}

/// Draws one to three spatial axes, and appends their sizes to the three shapes.
void draw_window(Draws& draws, OperationCase& given, Dims& x, Dims& window, Dims& y) {
  const bool pools = given.operation == "PoolForward";
  const std::int64_t rank = draws.between(1, 3);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = draws.between(1, pools && rank == 1 ? 40 : 3);
    const std::int64_t dilation = pools ? 1 : draws.between(1, 2);
    const std::int64_t before = draws.between(0, pools ? size / 2 : 2);
    const std::int64_t after = draws.between(0, pools ? size / 2 : 2);
    const std::int64_t stride = draws.between(1, rank);
    const std::int64_t least = ((size - 1) * dilation) + 1 - before - after;
    const std::int64_t input = std::max<std::int64_t>(least, 1) + draws.between(0, 6 / rank);
    add(given, "window", size);
    add(given, "dilation", dilation);
    add(given, "before", before);
    add(given, "after", after);
    add(given, "stride", stride);
    x.push_back(input);
    window.push_back(size);
    y.push_back(((input - least) / stride) + 1);
  }
}

OperationCase draw_convolution(Draws& draws) {
  OperationCase given{"ConvForward"};
  const std::int64_t groups = draws.one_of(std::array{1, 1, 2});
  Dims x{draws.between(1, 2), groups * draw_channels(draws)};
  Dims w{groups * draw_channels(draws), x[1] / groups};
  Dims y{x[0], w[0]};
  add(given, "groups", groups);
  draw_window(draws, given, x, w, y);
  given.inputs = {{"x", whole_numbers(draws, x)}, {"w", whole_numbers(draws, w)}};
  if (draws.between(0, 1) == 1) {
    given.inputs["residual"] = whole_numbers(draws, y);
  }
  draw_epilogue(draws, given, y, w[0], Layout{w}.count() / std::max<std::int64_t>(w[0], 1));
  return given;
}

OperationCase draw_pooling(Draws& draws) {
  OperationCase given{"PoolForward"};
  Dims x{draws.between(1, 2), draw_channels(draws)};
  Dims window;
  Dims y = x;
  add(given, "mode", draws.between(0, 2));
  draw_window(draws, given, x, window, y);
  given.inputs["x"] = whole_numbers(draws, x);
  draw_output(draws, given, y, 64);
  return given;
}

std::vector<double> expected_of(const Sender& mock, OperationCase given) {
  const double alpha = given.parameters.extract("alpha").mapped().at(0);
  const double beta = given.parameters.extract("beta").mapped().at(0);
  std::vector<double> y = run_case(mock, {"", send<double>}, given, DType::f64).at("y").values;
  std::ranges::transform(y, given.inputs.at("y").values, y.begin(), [&](double value, double old) {
    return std::clamp(std::nearbyint(std::fma(alpha, value, beta * old)), -128.0, 127.0);
  });
  return y;
}

void check_case(const Sender& gpu, const OperationCase& given, const std::vector<double>& expected,
                Draws& draws) {
  Call call{given, DType::i8};
  std::string layouts;
  const bool alike = draws.between(0, 1) == 0;
  for (const auto& [name, array] : given.inputs) {
    // Alike, they are as tensor cores want them.
    const Placement best = name == "b"                   ? Placement::transposed
                           : given.operation == "Matmul" ? Placement::row_major
                                                         : Placement::channels_last;
    const Layout layout = layout_of(array.shape, alike ? best : draws.one_of(placements));
    layouts += " " + name + to_string(layout.strides) + "+" + std::to_string(layout.offset);
    call.operands[name] =
        (name == "bias" ? upload<std::int32_t> : upload<Int8>)(gpu, layout, array.values);
  }
  INFO(given << ", strides and offsets:" << layouts);
  const Result<void> outcome = send<Int8>(gpu, call).get();
  check_success(outcome);
  if (outcome) {
    const auto whole = detail::Tensors::wrap<Int8>(call.operand("y").ref.whole());
    check_elements(converted<double>(read(gpu, whole)),
                   buffer_of(call.operand("y").ref.layout, expected), DType::f64);
  }
}

/// The default options, and on a GPU those that leave only our own kernels.
std::vector<PlanOptions> both_routes() {
  return backend() == Backend::cuda ? std::vector<PlanOptions>{{}, {.barred = {"cuBLASLt"}}}
                                    : std::vector<PlanOptions>(1);
}

TEST_CASE("i8 gives exactly the rounded result on random cases", "[device][int8]") {
  for (const PlanOptions& plans : both_routes()) {
    TestDevice device({.plans = plans});
    const Device mock = device.runtime.open({.backend = Backend::mock}).value();
    Draws draws(1);
    for (int number = 0; number < (backend() == Backend::mock ? 100 : 200); ++number) {
      CAPTURE(plans.barred, number);
      for (const auto draw : {draw_matmul, draw_convolution, draw_pooling}) {
        const OperationCase given = draw(draws);
        check_case(device.gpu, given, expected_of(mock, given), draws);
      }
    }
  }
}

TEST_CASE("i8 rounds ties to even and saturates, once", "[device][int8]") {
  for (const PlanOptions& plans : both_routes()) {
    CAPTURE(plans.barred);
    const TestDevice device({.plans = plans});
    const Device& gpu = device.gpu;
    const Tensor<Int8> x = gpu.upload<Int8>({1, 1, 8}, {1, 3, 5, -1, -3, 127, -128, 51});
    const Tensor<Int8> five = filled<Int8>(gpu, {1, 1, 1}, 5);
    const Tensor<Int8> y = filled<Int8>(gpu, {1, 1, 8}, 0);
    const Bytes halves{2, 8, 12, -2, -8, 127, -128, 127};
    gpu.send(ConvForward<Int8>{.x = x, .w = five, .y = y, .alpha = 0.5});
    CHECK(read(gpu, y) == halves);
    gpu.send(PoolForward<Int8>{.x = x, .y = y, .window = {1}, .alpha = -2.5});
    CHECK(read(gpu, y) == Bytes{-2, -8, -12, 2, 8, -128, 127, -128});
    gpu.send(Matmul<Int8>{.a = five, .b = x, .y = y, .alpha = 0.5});
    CHECK(read(gpu, y) == halves);
    // 317.5 - 254 is back in range, and the residual may be y.
    gpu.send(Matmul<Int8>{.a = five, .b = x, .y = y, .alpha = 0.5, .beta = -2});
    CHECK(read(gpu, y) == Bytes{-2, -8, -12, 2, 8, 64, -64, -126});
    gpu.send(ConvForward<Int8>{.x = x, .w = five, .y = y, .residual = y, .alpha = 0.125});
    CHECK(read(gpu, y) == Bytes{0, 1, 2, 0, -1, 87, -88, 16});
  }
}

TEST_CASE("i8 sums lose no bit, however long they are", "[device][int8]") {
  for (const PlanOptions& plans : both_routes()) {
    const TestDevice device({.plans = plans});
    const Device& gpu = device.gpu;
    // Sums beyond f32's digits, near i32's end, and beyond it, which the bias and y take back to 5.
    for (const std::int64_t depth : {2049, 131'055, 140'001, 300'001}) {
      CAPTURE(plans.barred, depth);
      const std::int64_t sum = depth * 127 * 127;
      constexpr std::int64_t unit = 1 << 30;
      const Tensor<std::int32_t> bias =
          gpu.upload<std::int32_t>({1}, {static_cast<std::int32_t>(5 - (sum % unit))});
      const auto rest = static_cast<Int8>(sum / unit);
      const Tensor<Int8> x = filled<Int8>(gpu, {1, depth, 1}, 127);
      const Tensor<Int8> y = filled<Int8>(gpu, {2, 1, 1}, rest);
      gpu.send(
          ConvForward<Int8>{.x = x, .w = x, .y = y.slice(0, 0, 1), .bias = bias, .beta = -unit});
      gpu.send(Matmul<Int8>{
          .a = x.permute({0, 2, 1}), .b = x, .y = y.slice(0, 1, 2), .bias = bias, .beta = -unit});
      CHECK(read(gpu, y) == Bytes{5, 5});
    }
  }
}

TEST_CASE("An i8 average is exact over a window whose sum overflows i32", "[device][int8]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t size = 17'000'000;
  const Tensor<Int8> x = filled<Int8>(gpu, {1, 1, size}, 127);
  gpu.send(Fill<Int8>{x.slice(2, 0, 7), 126});
  const Tensor<Int8> y = filled<Int8>(gpu, {1, 1, 1}, 127);
  gpu.send(PoolForward<Int8>{
      .x = x, .y = y, .mode = PoolMode::average, .window = {size}, .alpha = size, .beta = -size});
  CHECK(read(gpu, y) == Bytes{-7});
}

TEST_CASE("Common i8 layers run on tensor cores", "[device][int8]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto takes = [&](const auto& request, const std::string& route) {
    const PlanInfo plan = gpu.prepare(request).get().value();
    CAPTURE(plan.passed_over);
    CHECK(plan.route == (backend() == Backend::cuda ? route : "mock"));
    gpu.send(request);
  };
  const Tensor<Int8> a = filled<Int8>(gpu, {40, 64}, 1);
  Matmul<Int8> linear{a, filled<Int8>(gpu, {32, 64}, 1).permute({1, 0}),
                      filled<Int8>(gpu, {40, 32}, 0)};
  takes(linear, "cuBLASLt, own epilogue");
  CHECK(holds_only(gpu, linear.y, Int8{64}));
  linear = {a.slice(0, 0, 1), filled<Int8>(gpu, {64, 10}, -1), filled<Int8>(gpu, {1, 10}, 0)};
  takes(linear, "cuBLASLt, repacking b, own epilogue");
  CHECK(holds_only(gpu, linear.y, Int8{-64}));

  // On a GPU, this many sites make three tiles, the last of them short.
  const std::int64_t images = backend() == Backend::cuda ? 61 : 2;
  const Tensor<Int8> x = gpu.uninitialized<Int8>({images, 64, 58, 60}, Format::channels_last);
  for (std::int64_t image = 0; image < images; ++image) {
    gpu.send(Fill<Int8>{x.slice(0, image, image + 1), static_cast<Int8>(image + 1)});
  }
  for (const std::int64_t groups : {1, 2, 64}) {
    const ConvForward<Int8> conv{
        .x = x,
        .w = filled<Int8>(gpu, {64, 64 / groups, 3, 3}, 1, Format::channels_last),
        .y = filled<Int8>(gpu, {images, 64, 56, 58}, 0, Format::channels_last),
        .groups = groups,
        .alpha = static_cast<double>(groups) / 576};
    takes(conv, groups == 64 ? "own kernel" : "cuBLASLt, own epilogue");
    for (std::int64_t image = 0; image < images; ++image) {
      CAPTURE(groups, image);
      CHECK(holds_only(gpu, conv.y.slice(0, image, image + 1), static_cast<Int8>(image + 1)));
    }
  }
}

}  // namespace
}  // namespace cuactor::test::int8_tests
