#include <algorithm>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::elementwise_operator_tests {
namespace {

using namespace math_node;

TEST_CASE("A constant of one element broadcasts as any tensor does", "[device][operators]") {
  const TestDevice device;
  const HostArray x = array_of({2}, {5, 7});
  for (const auto& [shape, expected] : {std::pair(Dims{}, Dims{2}), std::pair(Dims{1}, Dims{2}),
                                        std::pair(Dims{1, 1}, Dims{1, 2})}) {
    const HostArray y = OneNode{"Sub", 14, {x}, {array_of(shape, {2})}}.result(device.gpu);
    CHECK(y.shape() == expected);
    CHECK(y.to_reals() == Reals{3, 5});
  }
  const HostArray large({}, Integers{(std::int64_t{1} << 60) + 1});
  const OneNode where{"Where",
                      16,
                      {array_of<Boolean>({2}, {1, 0})},
                      {large, array_of<std::int64_t>({1}, {-1})},
                      {},
                      {DType::i64}};
  CHECK(where.result(device.gpu).to_integers() == Integers{large.to_integers()[0], -1});
  check_error(OneNode{"Add", 14, {x}, {large}}.run(device.gpu), ErrorCode::invalid_argument,
              "input 1 holds i64, but input 0 holds f32");
}

TEST_CASE("Pow with a known exponent sends the cheapest request", "[device][operators]") {
  const TestDevice device;
  const auto check_power = [&](const HostArray& exponent, const char* request, double of_four) {
    const OneNode pow{"Pow", 15, {array_of({1}, {4})}, {exponent}};
    CHECK(pow.requests(device.gpu) == Names{request});
    CHECK(pow.result(device.gpu).to_reals()[0] == Approx(of_four));
  };
  check_power(array_of({}, {2}), "Multiply", 16);
  check_power(array_of<std::int64_t>({}, {2}), "Multiply", 16);
  check_power(array_of({}, {0.5}), "Sqrt", 2);
  check_power(array_of({}, {-0.5}), "Rsqrt", 0.5);
  check_power(array_of({}, {-1}), "Reciprocal", 0.25);
  check_power(array_of({}, {1.5}), "Power", 8);
}

TEST_CASE("Pow of mixed dtypes loses nothing of either input", "[device][operators]") {
  const TestDevice device;
  const OneNode of_integers{
      "Pow", 15, {array_of<std::int64_t>({2}, {3, 10}), array_of({2}, {39, 0.5})},
      {},    {}, {DType::i64}};
  CHECK(of_integers.result(device.gpu).to_integers() == Integers{4052555153018976267, 3});
  const OneNode odd{"Pow", 15, {array_of({1}, {-1})}, {array_of<std::int32_t>({}, {16777217})}};
  CHECK(odd.result(device.gpu).to_reals() == Reals{-1});
}

TEST_CASE("Sum and Mean of f16 do not overflow on the way", "[device][operators]") {
  const TestDevice device;
  const HostArray large = array_of<Half>({1}, {60000});
  const OneNode sum{"Sum", 13, {large, large}, {array_of<Half>({}, {-60000})}, {}, {DType::f16}};
  CHECK(sum.result(device.gpu).to_reals() == Reals{60000});
  const OneNode mean{"Mean", 13, {large, large}, {}, {}, {DType::f16}};
  CHECK(mean.result(device.gpu).to_reals() == Reals{60000});
}

TEST_CASE("Clip takes its bounds from attributes, constants or inputs", "[device][operators]") {
  const TestDevice device;
  const HostArray x = array_of({3}, {-2, 3, 9});
  const HostArray low = array_of({}, {0});
  const HostArray high = array_of({1}, {6});
  const OneNode constant{"Clip", 13, {x}, {low, high}};
  CHECK(constant.requests(device.gpu) == Names{"ActivationForward"});
  for (const OneNode& clip : {constant, OneNode{"Clip", 9, {x}, {}, {{"min", 0.0}, {"max", 6.0}}},
                              OneNode{"Clip", 13, {x, low}, {high}}}) {
    CHECK(clip.result(device.gpu).to_reals() == Reals{0, 3, 6});
  }
  check_error(OneNode{"Clip", 13, {x, x}}.run(device.gpu), ErrorCode::invalid_argument,
              "must be one number");
}

TEST_CASE("A cast between integers keeps the low bits", "[device][operators]") {
  const TestDevice device;
  const auto cast = [&](const HostArray& x, std::int64_t to, DType dtype) {
    return OneNode{"Cast", 13, {x}, {}, {{"to", to}}, {dtype}}.result(device.gpu).to_integers();
  };
  const HostArray wide = array_of<std::int64_t>({3}, {200, -1, 0x1p32 + 5});
  CHECK(cast(wide, 3, DType::i8) == Integers{-56, -1, 5});
  CHECK(cast(wide, 2, DType::u8) == Integers{200, 255, 5});
  CHECK(cast(wide, 6, DType::i32) == Integers{200, -1, 5});
  CHECK(cast(wide, 9, DType::boolean) == Integers{1, 1, 1});
  const HostArray narrow = array_of<std::int8_t>({2}, {-2, 7});
  CHECK(cast(narrow, 2, DType::u8) == Integers{254, 7});
  CHECK(cast(narrow, 12, DType::u32) == Integers{4294967294, 7});
}

TEST_CASE("BitCast keeps every bit, in each of many runs", "[device][operators]") {
  const TestDevice device;
  const HostArray bits({2}, std::vector<std::int32_t>{0x7f800001, -1});  // Both are NaN.
  const OneNode cast{"BitCast", 26, {bits}, {}, {{"to", 1}}};
  const Model model = cast.load(device.gpu).value();
  for (int run = 0; run < 5; ++run) {
    const ModelOutputs outputs = cast.run(model).value();
    CHECK(std::ranges::equal(outputs[0].bytes(), bits.bytes()));
  }
  check_error(OneNode{"BitCast", 26, {bits}, {}, {{"to", 7}}, {DType::i64}}.run(device.gpu),
              ErrorCode::invalid_argument, "differ in width");
}

TEST_CASE("Dropout keeps everything, and is refused in training", "[device][operators]") {
  const TestDevice device;
  const HostArray x = array_of({2}, {3, 4});
  for (const auto& [opset, mask] : {std::pair(9, DType::f32), std::pair(13, DType::boolean)}) {
    const ModelOutputs outputs =
        OneNode{"Dropout", opset, {x}, {}, {}, {DType::f32, mask}}.run(device.gpu).value();
    CHECK(outputs[0].to_reals() == Reals{3, 4});
    CHECK(outputs[1].dtype() == mask);
    CHECK(outputs[1].to_reals() == Reals{1, 1});
  }
  const OneNode training{"Dropout", 13, {x}, {array_of({}, {0.25}), array_of<Boolean>({}, {1})}};
  check_error(training.run(device.gpu), ErrorCode::unsupported, "training mode");
}

TEST_CASE("An elementwise attribute with a bad value fails the load", "[operators]") {
  const TestDevice device;
  const HostArray x = array_of({1}, {1});
  check_error(OneNode{"Gelu", 20, {x}, {}, {{"approximate", "fast"}}}.load(device.gpu),
              ErrorCode::invalid_argument, "approximate is fast");
  check_error(OneNode{"Mod", 13, {x, x}, {}, {{"fmod", 2}}}.load(device.gpu),
              ErrorCode::invalid_argument, "fmod is 2");
  check_error(OneNode{"BitShift", 11, {x, x}}.load(device.gpu), ErrorCode::invalid_argument,
              "direction is missing");
  check_error(OneNode{"Cast", 13, {x}, {}, {{"to", 5}}}.load(device.gpu), ErrorCode::unsupported,
              "INT16");
}

TEST_CASE("PRelu and SwiGLU refuse shapes that would only broadcast", "[operators]") {
  const TestDevice device;
  const std::vector<HostArray> inputs{random_floats({3}), random_floats({2, 3})};
  check_error(OneNode{"PRelu", 16, inputs}.run(device.gpu), ErrorCode::invalid_argument,
              "does not broadcast to [3]");
  check_error(OneNode{"SwiGLU", 28, inputs}.run(device.gpu), ErrorCode::invalid_argument,
              "the gate has shape [3]");
}

}  // namespace
}  // namespace cuactor::test::elementwise_operator_tests
