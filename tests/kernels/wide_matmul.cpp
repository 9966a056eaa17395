// Products of f16 and bf16 into f32. Their reference is the mock's f64 product of the same values.

#include <array>
#include <string>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/matmul.hpp>

#include "kernels/activation_options.hpp"
#include "support/family.hpp"

namespace cuactor::test::wide_matmul_tests {
namespace {

constexpr std::array narrow_dtypes{DType::f16, DType::bf16};

template <class T>
constexpr bool widens = requires { typename WideMatmul<T>; };
static_assert(widens<Half> && widens<float> && !widens<double> && !widens<std::int8_t>);

struct WideCase {
  Dims a{24, 40};
  Dims b{40, 16};
  Dims y{24, 16};
  Placement inputs = Placement::row_major;
  Placement output = Placement::row_major;
  bool bias = false;
  Activation activation = Activation::identity;
  double alpha = 1;
  double beta = 0;
};

/// Gives the route.
std::string check_wide_case(const Device& gpu, const Device& mock, DType dtype,
                            const WideCase& given) {
  CAPTURE(to_string(dtype), given.a, given.b, given.inputs, given.output, given.bias,
          given.activation, given.alpha, given.beta);
  const Operand a = random_operand(gpu, dtype, given.a, given.inputs, 1);
  const Operand b = random_operand(gpu, dtype, given.b, given.inputs, 2);
  const Operand y = random_operand(gpu, DType::f32, given.y, given.output, 3);
  const Operand bias =
      given.bias ? random_operand(gpu, dtype, {given.y[given.y.size() - 1]}, given.inputs, 4)
                 : Operand{};
  const Matmul<Any> request{a.as<Any>(),      b.as<Any>(), y.as<Any>(), bias.as<Any>(),
                            given.activation, given.alpha, given.beta,  unusual_options};
  check_success(gpu.send(request).get());

  const auto exact = [&](const Operand& operand) {
    return operand.ref.is_set() ? mock.upload<double>(operand.ref.layout.shape, operand.values)
                                : Tensor<double>();
  };
  const Tensor<double> wanted =
      mock.compute(Matmul<double>{exact(a), exact(b), exact(y), exact(bias), given.activation,
                                  given.alpha, given.beta, unusual_options});
  check_elements(read(gpu, y), read(mock, wanted), DType::f32, 4);
  return y.values.empty() ? "" : gpu.prepare(request).get().value().route;
}

TEST_CASE("A product into f32 is as exact as f32 on every route", "[device][matmul]") {
  const std::string barred = GENERATE("", "cuBLASLt");
  TestDevice device(
      {.plans = {.barred = barred.empty() ? std::vector<std::string>{} : std::vector{barred}}});
  const Device mock = device.runtime.open({.backend = Backend::mock}).value();
  const std::vector<WideCase> cases{
      {},
      {.bias = true},
      {.inputs = Placement::transposed, .bias = true, .activation = Activation::hard_swish},
      {.output = Placement::transposed},
      {.inputs = Placement::strided,
       .output = Placement::strided,
       .bias = true,
       .activation = Activation::gelu},
      {.inputs = Placement::misaligned, .output = Placement::misaligned, .alpha = 0.3, .beta = 0.7},
      {.bias = true, .beta = 1},
      {.bias = true, .activation = Activation::clip, .alpha = -0.3, .beta = 0.7},
      {.a = {1, 67}, .b = {67, 35}, .y = {1, 35}, .inputs = Placement::transposed, .bias = true},
      {.a = {3, 1, 5, 8}, .b = {2, 8, 3}, .y = {3, 2, 5, 3}, .bias = true},
      // Too many calls, so everything is repacked.
      {.a = {65, 1, 1, 2}, .b = {66, 2, 1}, .y = {65, 66, 1, 1}, .bias = true},
      {.a = {3, 0}, .b = {0, 2}, .y = {3, 2}, .bias = true, .activation = Activation::celu},
      {.a = {0, 3}, .b = {3, 2}, .y = {0, 2}},
  };
  for (const DType dtype : narrow_dtypes) {
    for (const WideCase& given : cases) {
      const std::string route = check_wide_case(device.gpu, mock, dtype, given);
      if (backend() == Backend::cuda && given.a == WideCase{}.a) {
        CAPTURE(route);
        CHECK(route.starts_with(barred.empty() ? "cuBLASLt" : "own kernel"));
      }
    }
  }
}

TEST_CASE("A product into f32 holds what f16 cannot, also in a graph", "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<Half> a = filled<Half>(gpu, {2, 8}, 257);
  const Tensor<Half> b = filled<Half>(gpu, {8, 8}, 129);
  const Tensor<Half> bias = filled<Half>(gpu, {8}, 0.5);
  constexpr float sum = 8 * 257 * 129;
  CHECK(holds_only(gpu, gpu.compute(WideMatmul<Half>{.a = a, .b = b}), sum));
  CHECK(holds_only(gpu, gpu.compute(Matmul<Any>{.a = a, .b = b}, {.dtype = DType::f32}).as<float>(),
                   sum));
  CHECK(gpu.compute(Matmul<Any>{.a = a, .b = b}).dtype() == DType::f16);

  Tensor<float> y;
  const auto layer = [&](const Recorder& to) {
    y = to.compute(WideMatmul<Any>{.a = a, .b = b, .bias = bias});
  };
  gpu.send(gpu.record_graph(layer).get().value());
  CHECK(holds_only(gpu, y, sum + 0.5F));
}

TEST_CASE("A product is refused if y's dtype does not follow from a's", "[device][matmul]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto refuses = [&](const auto& request, std::string_view text) {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<Half> half = gpu.zeros<Half>({2, 2});
  const Tensor<float> single = gpu.zeros<float>({2, 2});
  const Tensor<double> twice = gpu.zeros<double>({2, 2});
  const Tensor<std::int8_t> bytes = gpu.zeros<std::int8_t>({2, 2});
  refuses(Matmul<Any>{half, half, twice},
          "Matmul: y holds f64, but must hold f16 or f32, since a holds f16");
  refuses(Matmul<Any>{single, single, half}, "y holds f16, but must hold f32, since a holds f32");
  refuses(Matmul<Any>{bytes, bytes, single}, "y holds f32, but must hold i8");
  refuses(Matmul<Any>{half, half, single, gpu.zeros<float>({2})},
          "bias holds f32, but must hold f16");
  refuses(WideMatmul<Any>{twice, twice, single}, "WideMatmul: a holds f64, but must hold");
  check_error(WideMatmul<Half>{half, half.slice(0, 0, 1)}.output_shape(),
              ErrorCode::invalid_argument, "WideMatmul: a has 2 columns, but b has 1 rows");
}

}  // namespace
}  // namespace cuactor::test::wide_matmul_tests
