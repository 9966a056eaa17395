#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/quantization/integer_products.hpp>
#include <cuactor/messages/ops/quantization/quantize.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::integer_products_tests {
namespace {

IntegerConv<Any> conv_of(const Call& call) {
  return {.x = call.tensor("x"),
          .w = call.tensor("w"),
          .x_zero_point = call.tensor("x_zero_point"),
          .w_zero_point = call.tensor("w_zero_point"),
          .y = call.tensor<std::int32_t>("y"),
          .padding = Padding::ends(call.dims("before"), call.dims("after")),
          .stride = call.dims("stride"),
          .dilation = call.dims("dilation"),
          .groups = call.integer("groups", 1)};
}

Future<void> send(const Sender& sender, const Call& call) {
  if (call.is("IntegerConv")) {
    return sender.send(conv_of(call));
  }
  return sender.send(IntegerMatmul<Any>{call.tensor("a"), call.tensor("b"),
                                        call.tensor("a_zero_point"), call.tensor("b_zero_point"),
                                        call.tensor<std::int32_t>("y")});
}

const Family family{"integer_products", send};
/// A GPU keeps cuBLASLt for products that are too large for a test, unless it has no other route.
const Family on_cublas{
    .name = "integer_products", .send = send, .plans = {.barred = {"own kernel"}}};

/// Adds a factor of i8 or u8, and mostly zero points in one of the shapes.
void add_factor(Draws& draws, OperationCase& given, const std::string& name, const Dims& shape,
                const std::vector<Dims>& zero_point_shapes) {
  const DType dtype = draws.one_of(std::array{DType::i8, DType::u8});
  const std::int64_t least = dtype == DType::i8 ? -128 : 0;
  given.inputs[name] = random_integers(draws, shape, least, least + 255, dtype);
  if (draws.between(0, 4) > 0) {
    given.inputs[name + "_zero_point"] =
        random_integers(draws, draws.one_of(zero_point_shapes), least, least + 255, dtype);
  }
}

Dims with_matrix(Dims batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

OperationCase drawn_matmul(Draws& draws) {
  Dims a;
  Dims b;
  Dims y;
  for (std::int64_t axes = draws.one_of(std::array{0, 0, 1, 2}); axes > 0; --axes) {
    const std::int64_t size = draws.between(1, 3);
    const std::int64_t lacking = draws.between(0, 3);
    a.push_back(lacking == 0 ? 1 : size);
    b.push_back(lacking == 1 ? 1 : size);
    y.push_back(size);
  }
  const std::int64_t most = y.empty() ? 40 : 9;
  const std::int64_t m = draws.between(1, most);
  const std::int64_t n = draws.between(1, most);
  const std::int64_t k = draws.one_of(std::array{1, 7, 16, 33, 48, 144, 270});
  OperationCase given{.operation = "IntegerMatmul",
                      .outputs = {{"y", {with_matrix(y, m, n)}}},
                      .dtypes = {DType::i32}};
  add_factor(draws, given, "a", with_matrix(a, m, k), {{}, {m}, with_matrix(a, m, 1)});
  add_factor(draws, given, "b", with_matrix(b, k, n), {{}, {n}, with_matrix(b, 1, n)});
  return given;
}

OperationCase drawn_conv(Draws& draws) {
  const std::int64_t rank = draws.between(1, 3);
  const std::int64_t groups = draws.one_of(std::array{1, 1, 2, 3});
  const std::int64_t channels = draws.one_of(std::array{1, 3, 16, 21});
  const std::int64_t filters = groups * draws.one_of(std::array{1, 2, 9, groups == 1 ? 34 : 8});
  Dims x{draws.between(1, 2), groups * channels};
  Dims w{filters, channels};
  Dims y{x[0], filters};
  OperationCase given{.operation = "IntegerConv",
                      .parameters = {{"groups", {static_cast<double>(groups)}}},
                      .dtypes = {DType::i32}};
  const auto drawn = [&](const char* name, std::int64_t least, std::int64_t most) {
    const std::int64_t figure = draws.between(least, most);
    given.parameters[name].push_back(static_cast<double>(figure));
    return figure;
  };
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const std::int64_t window = draws.between(1, rank == 3 ? 2 : 3);
    const std::int64_t span = ((window - 1) * drawn("dilation", 1, 2)) + 1;
    const std::int64_t size = span + draws.between(0, rank == 1 ? 30 : 4 - rank);
    const std::int64_t before = drawn("before", 0, 4 - rank);
    const std::int64_t padded = before + size + drawn("after", 0, 1);
    x.push_back(size);
    w.push_back(window);
    y.push_back(((padded - span) / drawn("stride", 1, 2)) + 1);
  }
  add_factor(draws, given, "x", x, {Dims{}, Dims{1}});
  add_factor(draws, given, "w", w, {Dims{}, Dims{filters}});
  given.outputs["y"] = {y};
  return given;
}

TEST_CASE("Integer products match PyTorch", "[device][integer_products]") {
  check_fixtures(family);
}

TEST_CASE("Integer products match the mock on random cases", "[device][integer_products]") {
  check_random_cases(family, drawn_matmul, 30);
  check_random_cases(family, drawn_conv, 20);
  if (backend() == Backend::cuda) {
    check_random_cases(on_cublas, drawn_matmul, 20);
    check_random_cases(on_cublas, drawn_conv, 20);
  }
}

TEST_CASE("An integer product of many tiles is that of f64", "[device][integer_products]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const bool large = backend() == Backend::cuda;
  const std::int64_t m = large ? 1000 : 258;
  const std::int64_t k = large ? 2100 : 3;
  const std::int64_t n = 261;
  const auto bytes = [&](DType dtype, const Dims& shape, std::uint32_t seed) {
    return random_operand(gpu, dtype, shape, Placement::row_major, seed, 200).as<Any>();
  };
  const IntegerMatmul<Any> product{bytes(DType::u8, {m, k}, 1), bytes(DType::i8, {k, n}, 2),
                                   bytes(DType::u8, {m}, 3), bytes(DType::i8, {n}, 4)};
  const auto real = [&](const AnyTensor& x, const AnyTensor& zero_point, std::int64_t axis) {
    const Tensor<double> ones = filled<double>(gpu, zero_point.shape(), 1);
    return gpu.compute(
        Dequantize<Any, double>{.x = x, .scale = ones, .zero_point = zero_point, .axis = axis});
  };
  const Tensor<double> expected = gpu.compute(Matmul<double>{
      real(product.a, product.a_zero_point, 0), real(product.b, product.b_zero_point, 1)});
  CHECK((converted<double>(read(gpu, gpu.compute(product))) == read(gpu, expected)));
}

TEST_CASE("An integer product is the same whichever of its tensors are used where they lie",
          "[device][integer_products]") {
  const TestDevice device(
      {.plans = {.barred = {backend() == Backend::cuda ? "own kernel" : "no such route"}}});
  const Device& gpu = device.gpu;
  const auto bytes = [&](DType dtype, const Dims& shape, std::uint32_t seed) {
    return random_operand(gpu, dtype, shape, Placement::row_major, seed, 200).as<Any>();
  };
  const auto check = [&](const IntegerMatmul<Any>& product, const std::string& route) {
    const auto real = [&](const AnyTensor& x, const AnyTensor& zero_point) {
      return gpu.compute(Dequantize<Any, double>{
          .x = x, .scale = filled<double>(gpu, {}, 1), .zero_point = zero_point});
    };
    const Tensor<double> expected = gpu.compute(Matmul<double>{
        real(product.a, product.a_zero_point), real(product.b, product.b_zero_point)});
    IntegerMatmul<Any> request = product;
    request.y = gpu.compute(product);
    CHECK((converted<double>(read(gpu, request.y)) == read(gpu, expected)));
    if (backend() == Backend::cuda) {
      CHECK(gpu.prepare(request).get().value().route == route);
    }
  };
  const AnyTensor a = bytes(DType::i8, {2, 11, 48}, 1);
  const AnyTensor b = bytes(DType::i8, {2, 32, 48}, 2).permute({0, 2, 1});
  const AnyTensor zero_point = filled<std::int8_t>(gpu, {}, -7);
  check({a, b}, "cuBLASLt");
  check({a.slice(1, 0, 1), b.slice(0, 0, 1)}, "cuBLASLt");
  check({a.slice(2, 16, 48), b.slice(1, 0, 32), zero_point}, "cuBLASLt");
  check({a, b, {}, zero_point}, "cuBLASLt");
  check({bytes(DType::u8, {11, 48}, 3), b.slice(0, 1, 2)}, "cuBLASLt, repacking some");
  check({a, bytes(DType::i8, {48, 32}, 4)}, "cuBLASLt, repacking some");
  check({a, b.slice(2, 0, 21)}, "cuBLASLt, repacking some");
}

TEST_CASE("An integer product wraps around as i32 does", "[device][integer_products]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  constexpr std::int64_t k = 140'000;
  const Tensor<std::int8_t> lowest = filled<std::int8_t>(gpu, {}, -128);
  const Tensor<std::int8_t> highest = filled<std::int8_t>(gpu, {}, 127);
  IntegerMatmul<std::int8_t> product{lowest.expand({1, k}), lowest.expand({k, 1})};
  CHECK(holds_only(gpu, gpu.compute(product), static_cast<std::int32_t>(k * 128 * 128)));
  product.a_zero_point = product.b_zero_point = highest;
  CHECK(holds_only(gpu, gpu.compute(product), static_cast<std::int32_t>(k * 255 * 255)));
}

TEST_CASE("A graph reads zero points on each replay", "[device][integer_products]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<std::uint8_t> x = filled<std::uint8_t>(gpu, {1, 2, 1}, 200);
  const Tensor<std::int8_t> w = filled<std::int8_t>(gpu, {1, 2, 3}, -2);
  const Tensor<std::uint8_t> zero_point = gpu.zeros<std::uint8_t>({});
  const Tensor<std::int32_t> y = gpu.zeros<std::int32_t>({1, 1, 3});
  const Graph graph = recorded(gpu, [&](const Recorder& to) {
    const IntegerConv<std::uint8_t, std::int8_t> conv{
        .x = x, .w = w, .x_zero_point = zero_point, .padding = {2}};
    to.send(Copy<std::int32_t>{to.compute(conv), y});
  });
  for (const int value : {0, 255}) {
    gpu.send(Fill<Any>{zero_point, value});
    gpu.send(graph);
    CHECK(holds_only(gpu, y, (200 - value) * -4));
  }
}

TEST_CASE("A bad integer product is refused with its reason", "[device][integer_products]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto u8 = [&](const Dims& shape) { return gpu.zeros(DType::u8, shape); };
  const auto refused = [&](const auto& request, std::string_view reason) {
    check_error(gpu.compute(request).ready().get(), ErrorCode::invalid_argument, reason);
  };
  using Product = IntegerMatmul<Any>;
  const AnyTensor a = u8({2, 3});
  const AnyTensor b = u8({3, 4});
  const AnyTensor i8 = gpu.zeros(DType::i8, {});
  refused(Product{a, a}, "IntegerMatmul: a has 3 columns, but b has 2 rows");
  refused(Product{a, gpu.zeros<float>({3, 4})}, "b holds f32, but must hold i8 or u8");
  refused(Product{a, b, i8}, "a_zero_point holds i8, but a holds u8");
  refused(Product{a, b, u8({3})}, "a_zero_point has shape [3], but for a of shape [2, 3]");
  refused(Product{a, b, u8({2, 3})}, "have shape [2] or broadcast to [2, 1]");
  refused(Product{a, b, {}, u8({2, 1, 4})}, "have shape [4] or broadcast to [1, 4]");
  check_error(gpu.send(Product{.a = a, .b = b, .y = gpu.zeros<std::int32_t>({4, 2})}).get(),
              ErrorCode::invalid_argument, "IntegerMatmul: y has shape [4, 2]");

  using Conv = IntegerConv<Any>;
  const AnyTensor x = u8({1, 2, 5});
  const AnyTensor w = u8({4, 2, 3});
  refused(Conv{x, u8({4, 3, 3})}, "IntegerConv: w has 3 input channels, but x has 2");
  refused(Conv{.x = x, .w = w, .stride = {0}}, "IntegerConv: stride is [0]");
  refused(Conv{x, w, u8({2})}, "x_zero_point has shape [2], but must have one element");
  refused(Conv{x, w, {}, u8({2})}, "w_zero_point has shape [2]");
  refused(Conv{x, w, {}, i8}, "w_zero_point holds i8, but w holds u8");
}

}  // namespace
}  // namespace cuactor::test::integer_products_tests
