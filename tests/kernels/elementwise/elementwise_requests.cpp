#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/elementwise.hpp>

#include "kernels/elementwise/elementwise_case.hpp"

namespace cuactor::test::elementwise_requests_tests {
namespace {

const Family family{"elementwise_table", send_elementwise};

template <Element T>
Tensor<T> row(const Sender& sender, const std::vector<T>& values) {
  return sender.upload<T>({std::ssize(values)}, values);
}

TEST_CASE("Every elementwise operation matches PyTorch", "[device][elementwise]") {
  check_fixtures(family);
  const std::vector<OperationCase> cases = read_fixtures(family.name);
  for (const detail::elementwise::RowInfo& info : requested_rows()) {
    INFO(info.name << " needs a case in tests/fixtures/elementwise_table.py");
    CHECK(std::ranges::count(cases, std::string(info.name), &OperationCase::operation) > 0);
  }
}

TEST_CASE("Elementwise operations match the mock on random cases", "[device][elementwise]") {
  check_random_cases(family, draw_elementwise, 200);
}

TEST_CASE("Elementwise operations match the mock in vectors and tails", "[device][elementwise]") {
  check_against_mock(family, vectorized_elementwise_cases());
}

template <Integer T>
void check_integer_edges(const Device& gpu) {
  INFO(to_string(dtype_of<T>));
  using Values = std::vector<T>;
  constexpr T least = std::numeric_limits<T>::min();
  constexpr T most = std::numeric_limits<T>::max();
  constexpr T bits = 8 * sizeof(T);
  constexpr auto all_ones = static_cast<T>(-1);
  const auto binary = [&](BinaryOp op, const Values& a, const Values& b) {
    return read(gpu, gpu.compute(Binary<T>{op, row(gpu, a), row(gpu, b)}));
  };
  const auto unary = [&](UnaryOp op, const Values& x) {
    return read(gpu, gpu.compute(Unary<T>{op, row(gpu, x)}));
  };
  const Tensor<T> large = row<T>(gpu, {most, most - 1});
  CHECK(read(gpu, gpu.compute(Add<T>{large, row<T>(gpu, {1})})) == Values{least, most});
  CHECK(read(gpu, gpu.compute(Multiply<T>{large, large})) == Values{1, 4});
  CHECK(read(gpu, gpu.compute(Compare<T>{CompareOp::less, large, most})) ==
        std::vector<Boolean>{false, true});
  CHECK(read(gpu, gpu.compute(Where<T>{row<Boolean>(gpu, {true, false}), most - 2, large})) ==
        Values{most - 2, most - 1});
  CHECK(binary(BinaryOp::subtract, {least}, {1}) == Values{most});
  CHECK(binary(BinaryOp::divide, {7, most}, {0, 2}) == Values{0, most / 2});
  CHECK(binary(BinaryOp::mod, {7, most}, {0, 2}) == Values{0, 1});
  CHECK(binary(BinaryOp::fmod, {7, most}, {0, 2}) == Values{0, 1});
  CHECK(binary(BinaryOp::power, {0, 2, all_ones}, {0, bits, most}) == Values{1, 0, all_ones});
  CHECK(binary(BinaryOp::shift_left, {1}, {bits - 1, bits, most, all_ones}) ==
        Values{static_cast<T>(std::uint64_t{1} << (bits - 1)), 0, 0, 0});
  CHECK(binary(BinaryOp::shift_right, {most}, {1, bits, most, all_ones}) ==
        Values{most / 2, 0, 0, 0});
  CHECK(unary(UnaryOp::negate, {least, 1}) == Values{least, all_ones});
  CHECK(unary(UnaryOp::abs, {least, most}) == Values{least, most});
  CHECK(unary(UnaryOp::bitwise_not, {least}) == Values{most});
  if constexpr (least < 0) {
    CHECK(binary(BinaryOp::divide, {least}, {-1}) == Values{least});
    CHECK(binary(BinaryOp::mod, {least}, {-1, most}) == Values{0, most - 1});
    CHECK(binary(BinaryOp::fmod, {least}, {-1, most}) == Values{0, -1});
    CHECK(binary(BinaryOp::power, {0, 1, -1, 2}, {-3}) == Values{0, 1, -1, 0});
    CHECK(binary(BinaryOp::shift_right, {least}, {bits, -1}) == Values{-1, -1});
  }
}

TEST_CASE("Integers are exact, wrap, and have a result for every input", "[device][elementwise]") {
  const TestDevice device;
  check_integer_edges<std::int8_t>(device.gpu);
  check_integer_edges<std::uint8_t>(device.gpu);
  check_integer_edges<std::int32_t>(device.gpu);
  check_integer_edges<std::uint32_t>(device.gpu);
  check_integer_edges<std::int64_t>(device.gpu);
}

TEST_CASE("A number keeps f32 in arithmetic, and is rounded to be compared",
          "[device][elementwise]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  for (const std::int64_t count : {3, 16}) {
    const Tensor<Half> x = filled<Half>(gpu, {count}, 0.1);
    CHECK(holds_only(gpu, gpu.compute(Compare<Half>{CompareOp::equal, x, 0.1}), Boolean(true)));
    CHECK(holds_only(gpu, gpu.compute(Binary<Half>{BinaryOp::multiply, x, 100000}),
                     Half(Half(0.1F) * 100000)));
  }
}

TEST_CASE("A number that the dtype cannot hold is refused", "[device][elementwise]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto adding = [&](DType dtype, Scalar number) {
    return gpu.compute(Binary<Any>{BinaryOp::add, gpu.zeros(dtype, {2}), number}).ready().get();
  };
  const auto refused = [](const Result<void>& outcome, std::string_view text) {
    check_error(outcome, ErrorCode::invalid_argument, text);
  };
  check_success(adding(DType::u8, 255.0));
  check_success(adding(DType::i64, -0x1p63));
  check_success(adding(DType::f32, -HUGE_VAL));
  check_success(adding(DType::f32, std::nan("")));
  refused(adding(DType::u8, 2.5), "Add: b is 2.5, which u8 cannot hold");
  refused(adding(DType::u8, 300), "b is 300, which u8 cannot hold");
  refused(adding(DType::u32, -1), "b is -1, which u32 cannot hold");
  refused(adding(DType::i32, std::nan("")), "b is nan");
  refused(adding(DType::i64, 0x1p63), "which i64 cannot hold");
  refused(adding(DType::i64, UINT64_MAX), "b is 1.8446744073709552e+19");
  refused(adding(DType::f16, 1e39), "b is 1e+39, which f32 cannot hold");
  refused(adding(DType::f32, 1e-50), "which f32 cannot hold");

  const Tensor<Half> x = gpu.zeros<Half>({2});
  const Tensor<Boolean> mask = gpu.zeros<Boolean>({2});
  refused(gpu.send(Where<Half>{mask, x, -1e9, x}).get(), "Where: b is -1000000000, which f16");
  refused(gpu.send(Compare<Half>{CompareOp::less, 1e-10, x, mask}).get(), "Less: a is 1e-10");
  refused(gpu.send(Binary<Boolean>{BinaryOp::logical_or, mask, 2, mask}).get(),
          "which bool cannot");
}

TEST_CASE("A bad elementwise request is refused under its operation's name",
          "[device][elementwise]") {
  const TestDevice device;
  const auto zeros = [&](const Dims& shape) { return device.gpu.zeros<float>(shape); };
  const auto refuses = [&](const auto& request, std::string_view text) {
    check_error(device.gpu.send(request).get(), ErrorCode::invalid_argument, text);
  };
  const Tensor<float> x = zeros({2, 3});
  const Tensor<Boolean> mask = device.gpu.zeros<Boolean>({2, 3});
  const Tensor<std::int32_t> whole = device.gpu.zeros<std::int32_t>({2, 3});
  refuses(Unary<float>{.x = x, .y = x}, "Unary: op is not set");
  refuses(Unary<float>{UnaryOp{63}, x, x}, "Unary: op is 63, which is no UnaryOp");
  refuses(Unary<float>{UnaryOp{65}, x, x}, "op is 65");
  refuses(Binary<float>{BinaryOp{-1}, x, x, x}, "Binary: op is -1, which is no BinaryOp");
  refuses(Compare<float>{CompareOp{7}, x, x, mask}, "which is no CompareOp");
  refuses(Predicate<float>{PredicateOp{INT64_MAX}, x, mask}, "which is no PredicateOp");
  refuses(Gated<float>{x, x, x, Activation{99}}, "Gated: activation is 99, which is no Activation");
  refuses(Gated<float>{x, x, x, Activation::elu, {.elu_alpha = HUGE_VAL}}, "elu_alpha is inf");

  refuses(Unary<std::int32_t>{UnaryOp::sqrt, whole, whole},
          "Sqrt: x holds i32, but must hold f32, f64, f16 or bf16");
  refuses(Binary<float>{BinaryOp::shift_left, 1, x, x}, "ShiftLeft: b holds f32, but must hold i8");
  refuses(Add<Any>{mask, mask, mask}, "Add: a holds bool");
  refuses(Predicate<Any>{PredicateOp::is_nan, whole, mask}, "IsNan: x holds i32");
  refuses(Binary<Any>{BinaryOp::min, x, whole, x}, "Min: b holds i32, but must hold f32");
  refuses(Where<Any>{mask, 1, x, whole}, "Where: y holds i32, but must hold f32, since b holds");

  refuses(Binary<float>{.op = BinaryOp::divide, .a = x, .y = x}, "Divide: b is not set");
  refuses(Binary<float>{BinaryOp::divide, 1, 2, zeros({})}, "a and b are both numbers");
  refuses(Unary<float>{UnaryOp::log1p, x, zeros({3})}, "Log1p: y has shape [3], but x has [2, 3]");
  refuses(Where<float>{mask, 0, zeros({2}), x}, "condition has shape [2, 3] and b has [2], which");
  refuses(Where<float>{mask, 0, x, zeros({3})},
          "y has shape [3], but [2, 3], a number and [2, 3] broadcast to [2, 3]");
  refuses(Gated<float>{x.slice(0, 0, 1), x, x}, "overlaps gate");
  check_error(Gated<float>{x, zeros({2})}.output_shape(), ErrorCode::invalid_argument,
              "Gated: gate has shape [2, 3] and x has [2]");
}

TEST_CASE("compute gives elementwise outputs their shape, dtype and format",
          "[device][elementwise]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const AnyTensor image = filled<Half>(gpu, {2, 3, 2, 2}, 4, Format::channels_last);
  const AnyTensor roots = gpu.compute(Unary<Any>{.op = UnaryOp::sqrt, .x = image});
  const AnyTensor y = gpu.compute(
      Binary<Any>{.op = BinaryOp::subtract, .a = filled<Half>(gpu, {3, 1, 1}, 5), .b = roots});
  CHECK(y.is_contiguous(Format::channels_last));
  CHECK(holds_only(gpu, y.as<Half>(), Half(3)));
  const Tensor<Boolean> is_nan = gpu.compute(Predicate<Any>{.op = PredicateOp::is_nan, .x = y});
  CHECK(holds_only(gpu, gpu.compute(Where<Any>{is_nan, 0, y}).as<Half>(), Half(3)));
  CHECK(holds_only(gpu, gpu.compute(Where<Any>{is_nan, 0, 2}).as<float>(), 2.0F));
  CHECK(gpu.compute(Where<Any>{is_nan, 0, 2}, {.dtype = DType::i64}).dtype() == DType::i64);
  check_error(gpu.compute(Binary<Any>{.a = y, .b = y}).ready().get(), ErrorCode::invalid_argument,
              "op is not set");
}

TEST_CASE("A graph gates the halves of one tensor", "[device][elementwise]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<BFloat16> both = gpu.zeros<BFloat16>({3, 32});
  const Tensor<BFloat16> gate = both.slice(1, 0, 16);
  const Tensor<BFloat16> x = both.slice(1, 16, 32);
  const Result<Graph> graph = gpu.record_graph([&](const Recorder& r) {
                                   r.send(Gated<BFloat16>{gate, x, gate, Activation::swish});
                                   r.send(Binary<BFloat16>{BinaryOp::subtract, 1, gate, x});
                                 })
                                  .get();
  for (const float value : {32.0F, 64.0F}) {
    gpu.send(Fill<BFloat16>{gate, BFloat16(value)});
    gpu.send(Fill<BFloat16>{x, BFloat16(0.25F)});
    CHECK(gpu.send(graph.value()).get().has_value());
    CHECK(holds_only(gpu, x, BFloat16(1 - (value / 4))));
  }
}

}  // namespace
}  // namespace cuactor::test::elementwise_requests_tests
