#include <cstdint>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::quantization_operator_tests {
namespace {

using namespace math_node;
using I8 = std::int8_t;
using U8 = std::uint8_t;

TEST_CASE("QuantizeLinear and DequantizeLinear give the dtype that is asked for",
          "[device][quantization]") {
  const TestDevice device;
  OneNode node{"QuantizeLinear", 10, {array_of({4}, {-3, 1, 3, 999})}, {array_of({}, {2})}};
  node.outputs = {DType::u8};
  CHECK(node.result(device.gpu).to_integers() == Integers{0, 0, 2, 255});
  node.opset = 21;
  node.inputs = {array_of<std::int32_t>({4}, {-3, 1, 3, 999})};
  node.attributes = {{"output_dtype", 3}};
  node.outputs = {DType::i8};
  CHECK(node.result(device.gpu).to_integers() == Integers{-2, 0, 2, 127});
  node.attributes = {{"output_dtype", 22}};
  check_error(node.load(device.gpu), ErrorCode::unsupported, "INT4");

  const OneNode back{"DequantizeLinear",
                     23,
                     {array_of<U8>({1, 1, 2}, {0, 200})},
                     {array_of({1}, {0.5}), array_of<U8>({}, {100})},
                     {{"output_dtype", 10}},
                     {DType::f16}};
  CHECK(back.result(device.gpu).to_reals() == Reals{-50, 50});
}

TEST_CASE("MatMulInteger takes batches, vectors and a zero point for each column",
          "[device][quantization]") {
  const TestDevice device;
  OneNode node{.type = "MatMulInteger",
               .inputs = {array_of<U8>({2, 1, 2}, {2, 3, 255, 1})},
               .constants = {array_of<I8>({2, 3}, {1, 2, 3, -4, -5, -128}), array_of<U8>({}, {1}),
                             array_of<I8>({3}, {0, 1, 2})},
               .outputs = {DType::i32}};
  CHECK(node.result(device.gpu).to_integers() == Integers{-7, -11, -259, 254, 254, 254});
  node.inputs = {array_of<U8>({2}, {2, 3})};
  CHECK(node.result(device.gpu).shape() == Dims{3});
  node.constants = {array_of<I8>({2}, {10, -1})};
  const HostArray dot = node.result(device.gpu);
  CHECK(dot.shape().empty());
  CHECK(dot.to_integers() == Integers{17});
}

TEST_CASE("Quantized products take a scale for each row, column or channel",
          "[device][quantization]") {
  const TestDevice device;
  OneNode node{.type = "QLinearMatMul",
               .inputs = {array_of<U8>({2, 1}, {4, 8})},
               .constants = {array_of({2}, {1, 2}), array_of<U8>({2}, {0, 0}),
                             array_of<I8>({1, 2}, {1, -1}), array_of({2}, {1, 0.5}),
                             array_of<I8>({2}, {0, 0}), array_of({}, {2}), array_of<U8>({}, {3})},
               .outputs = {DType::u8}};
  CHECK(node.result(device.gpu).to_integers() == Integers{5, 2, 11, 0});

  node.type = "QLinearConv";
  node.inputs = {array_of<U8>({1, 1, 1, 2}, {4, 8})};
  node.constants[0] = array_of({}, {1});
  node.constants[1] = array_of<U8>({}, {0});
  node.constants[2] = array_of<I8>({2, 1, 1, 1}, {1, -1});
  node.constants.push_back(array_of<std::int32_t>({2}, {2, 16}));
  CHECK(node.result(device.gpu).to_integers() == Integers{6, 8, 6, 5});
}

}  // namespace
}  // namespace cuactor::test::quantization_operator_tests
