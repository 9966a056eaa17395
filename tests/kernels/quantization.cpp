#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <cuactor/messages/ops/quantization/quantize.hpp>

#include "support/family.hpp"
#include "support/graphs.hpp"

namespace cuactor::test::quantization_tests {
namespace {

using Bytes = std::vector<std::uint8_t>;

Future<void> send(const Sender& sender, const Call& call) {
  const AnyTensor x = call.tensor("x");
  const AnyTensor scale = call.tensor("scale");
  const AnyTensor zero_point = call.tensor("zero_point");
  const AnyTensor y = call.tensor("y");
  const std::int64_t axis = call.integer("axis");
  const std::int64_t block_size = call.integer("block_size");
  if (call.is("Quantize")) {
    const auto precision = call.flag("in_f32") ? std::optional(DType::f32) : std::nullopt;
    return sender.send(Quantize<Any, Any>{x, scale, zero_point, y, axis, block_size, precision});
  }
  if (call.is("Dequantize")) {
    return sender.send(Dequantize<Any, Any>{x, scale, zero_point, y, axis, block_size});
  }
  return sender.send(DynamicQuantize<Any>{x, y.as<std::uint8_t>(), scale.as<float>(),
                                          zero_point.as<std::uint8_t>()});
}

const Family family{"quantization", send};

Array in_dtype(Array array, DType dtype) {
  array.dtype = dtype;
  return array;
}

/// Every tensor has a dtype of its own, so that the mock computes in the same ones.
OperationCase drawn_conversion(Draws& draws) {
  const Dims shape = random_shape(draws, 0, 7);
  const std::int64_t axis = shape.empty() ? 0 : draws.between(0, std::ssize(shape) - 1);
  const auto along = static_cast<std::size_t>(axis);
  const std::int64_t block_size = draws.one_of(std::array{0, 0, 0, 1, 3, 4, 8, 32});
  Dims scales;
  if (!shape.empty() && block_size > 0) {
    scales = shape;
    scales[along] = (shape[along] + block_size - 1) / block_size;
  } else if (!shape.empty() && draws.between(0, 2) > 0) {
    scales = {shape[along]};
  }
  const bool forward = draws.between(0, 1) == 0;
  const DType real = draws.one_of(floating_dtypes);
  const DType integer =
      draws.one_of(std::array{DType::i8, DType::u8, forward ? DType::u8 : DType::i32});
  const std::int64_t least = integer == DType::u8 ? 0 : -128;
  OperationCase given{
      forward ? "Quantize" : "Dequantize",
      {{"axis", {static_cast<double>(axis - (draws.between(0, 1) * std::ssize(shape)))}},
       {"block_size", {static_cast<double>(block_size)}}},
      {{"x", forward ? in_dtype(random_array(draws, shape, 8), real)
                     : random_integers(draws, shape, least, least + 255, integer)},
       {"scale", in_dtype(random_array(draws, scales, 0.04, 0.06),
                          draws.one_of(std::array{real, real, DType::f32, DType::f64}))}},
      {{"y", {shape, {}, forward ? integer : real}}}};
  if (draws.between(0, 3) > 0) {
    given.inputs["zero_point"] = random_integers(draws, scales, least, least + 255, integer);
  }
  given.dtypes = {DType::u8};
  return given;
}

OperationCase dynamic_case(Draws& draws, const Dims& shape, DType dtype) {
  const auto mean = static_cast<double>(draws.between(-4, 4));
  return {.operation = "DynamicQuantize",
          .inputs = {{"x", in_dtype(random_array(draws, shape, 3, mean), dtype)}},
          .outputs = {{"y", {shape}}, {"scale", {{}, {}, DType::f32}}, {"zero_point", {}}},
          .dtypes = {DType::u8}};
}

TEST_CASE("Quantization matches ONNX's formulas in PyTorch", "[device][quantization]") {
  check_fixtures(family);
}

TEST_CASE("Quantization matches the mock on random cases", "[device][quantization]") {
  check_random_cases(family, drawn_conversion);
  check_random_cases(
      family,
      [](Draws& draws) {
        const Dims shape = random_shape(draws, 0, 4);
        return dynamic_case(draws, shape, draws.one_of(floating_dtypes));
      },
      20);
}

TEST_CASE("Quantization gives the mock's very bits", "[device][quantization]") {
  TestDevice device;
  const Device mock = device.runtime.open({.backend = Backend::mock}).value();
  Draws draws(7);
  for (int number = 0; number < 20; ++number) {
    const OperationCase given =
        number % 4 == 0 ? dynamic_case(draws, {333}, DType::f32) : drawn_conversion(draws);
    INFO(given);
    // The mock takes these elements one by one.
    const Arrays expected = run_case(mock, family, given, DType::u8, Placement::strided);
    for (const auto& [name, array] : run_case(device.gpu, family, given, DType::u8)) {
      CHECK(array.values == expected.at(name).values);
    }
  }
}

TEST_CASE("Quantization takes repeated elements and eight axes", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Dims shape{2, 2, 2, 2, 2, 2, 2, 3};
  const Tensor<float> x = filled<float>(gpu, {}, 12).expand(shape);
  const Tensor<float> scale = gpu.upload<float>({2}, {2, 3}).expand(Dims::filled(8, 2));
  const auto y = gpu.compute(
      Quantize<float, std::uint8_t>{.x = x, .scale = scale, .axis = 7, .block_size = 2});
  CHECK(holds_only<std::uint8_t>(gpu, y.slice(7, 0, 2), 6));
  CHECK(holds_only<std::uint8_t>(gpu, y.slice(7, 2, 3), 4));
  CHECK(holds_only<std::uint8_t>(gpu, gpu.compute(DynamicQuantize<float>{x}).y, 255));
}

TEST_CASE("DynamicQuantize finds a range anywhere in a long tensor", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto check_length = [&]<class T>(std::int64_t length, std::int64_t offset) {
    const Tensor<T> x = gpu.zeros<T>({offset + length}).slice(0, offset, offset + length);
    gpu.send(Fill<Any>{x.slice(0, length / 2, (length / 2) + 1), -10});
    gpu.send(Fill<Any>{x.slice(0, length - 1, length), 117.5});
    const auto [y, scale, zero_point] = gpu.compute(DynamicQuantize<T>{x});
    CHECK(holds_only(gpu, scale, 0.5F));
    CHECK(holds_only<std::uint8_t>(gpu, zero_point, 20));
    CHECK(read(gpu, y.slice(0, length - 2, length)) == Bytes{20, 255});
  };
  check_length.operator()<float>(70'001, 0);
  check_length.operator()<Half>(66'000, 1);
  if (backend() != Backend::mock) {
    check_length.operator()<BFloat16>(20'000'003, 0);
  }
}

TEST_CASE("DynamicQuantize has a scale for every input", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const auto scale_of = [&](float first, float second) {
    const auto result =
        gpu.compute(DynamicQuantize<float>{gpu.upload<float>({2}, {first, second})});
    return read(gpu, result.scale).at(0);
  };
  using Limits = std::numeric_limits<float>;
  CHECK(scale_of(0, -0.0F) == 1);
  CHECK(scale_of(0, Limits::denorm_min()) == 1);
  CHECK(scale_of(Limits::max(), Limits::lowest()) == Limits::max() / 255 * 2);
  CHECK(scale_of(1, -Limits::infinity()) == Limits::infinity());
  CHECK(std::isnan(scale_of(Limits::quiet_NaN(), 1)));
}

TEST_CASE("compute chooses the dtypes of quantized tensors", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const AnyTensor x = gpu.zeros<float>({1, 2, 3, 4}, Format::channels_last);
  const AnyTensor scale = filled<Half>(gpu, {}, 1);
  const AnyTensor q = gpu.compute(Quantize<Any, Any>{x, scale});
  CHECK(q.dtype() == DType::u8);
  CHECK(q.is_contiguous(Format::channels_last));
  CHECK(gpu.compute(Quantize<Any, Any>{x, scale}, {.dtype = DType::i8}).dtype() == DType::i8);
  CHECK(holds_only<std::int8_t>(
      gpu,
      gpu.compute(Quantize<Any, Any>{x, scale, filled<std::int8_t>(gpu, {}, -3)}).as<std::int8_t>(),
      -3));
  CHECK(gpu.compute(Dequantize<Any, Any>{q, scale}).dtype() == DType::f16);
}

TEST_CASE("A graph finds a new range on each replay", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.zeros<float>({9});
  const Tensor<float> back = gpu.zeros<float>({9});
  const Graph graph = recorded(gpu, [&](const Recorder& to) {
    const auto [q, scale, zero_point] = to.compute(DynamicQuantize<float>{x});
    to.send(Dequantize<std::uint8_t, float>{q, scale, zero_point, back});
  });
  for (const float value : {510.0F, -63.75F}) {
    gpu.send(Fill<float>{x, value});
    gpu.send(graph);
    CHECK(holds_only(gpu, back, value));
  }
}

TEST_CASE("A bad quantization is refused with its reason", "[device][quantization]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const Tensor<float> x = gpu.zeros<float>({2, 5});
  const Tensor<std::uint8_t> q = gpu.zeros<std::uint8_t>({2, 5});
  const Tensor<float> one = gpu.zeros<float>({});
  const Tensor<float> two = gpu.zeros<float>({2});
  const Tensor<std::uint8_t> zero = gpu.zeros<std::uint8_t>({});
  const auto refused = [&](const auto& request, std::string_view reason) {
    check_error(gpu.send(request).get(), ErrorCode::invalid_argument, reason);
  };
  using Forward = Quantize<Any, Any>;
  refused(Forward{x, {}, {}, q}, "Quantize: scale is not set");
  refused(Forward{x, zero, {}, q}, "scale holds u8");
  refused(Forward{q, one, {}, q}, "x holds u8");
  refused(Forward{x, one, {}, x}, "y holds f32, but must hold i8 or u8");
  refused(Forward{x, one, {}, q.reshape({10})}, "y has shape [10], but must have [2, 5]");
  refused(Forward{x, one, gpu.zeros<std::int8_t>({}), q}, "zero_point holds i8, but y holds u8");
  refused(Forward{x, two, {}, q}, "scale has shape [2], but must have one element or shape [5]");
  refused(Forward{x, two, {}, q, 2}, "axis is 2");
  refused(Forward{x, two, zero, q, 0}, "zero_point has shape [], but scale has [2]");
  refused(Forward{x, two, {}, q, 1, 2}, "or shape [2, 3], for x of shape [2, 5], axis 1 and");
  refused(Forward{x, one, {}, q, 1, -1}, "block_size is -1");
  refused(Forward{x, one, {}, q, 1, 0, DType::i32}, "precision is i32");
  refused(Forward{x, one, {}, q, 1, 0, static_cast<DType>(99)}, "precision is 99");
  using Backward = Dequantize<Any, Any>;
  refused(Backward{x, one, {}, x}, "Dequantize: x holds f32");
  refused(Backward{q, one, gpu.zeros<std::int32_t>({}), x}, "zero_point holds i32");
  refused(Backward{q, two, {}, x}, "scale has shape [2]");
  refused(DynamicQuantize<float>{x, q, two, zero}, "DynamicQuantize: scale has shape [2]");
  refused(DynamicQuantize<float>{x, q, one, q}, "zero_point has shape [2, 5]");
}

}  // namespace
}  // namespace cuactor::test::quantization_tests
