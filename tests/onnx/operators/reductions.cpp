#include <cmath>

#include "onnx/operators/math_node.hpp"

namespace cuactor::test::reduction_operator_tests {
namespace {

using namespace math_node;

TEST_CASE("A reduction takes its axes from an attribute or an input", "[device][operators]") {
  const TestDevice device;
  const HostArray x = array_of({2, 2}, {1, 2, 3, 4});
  const HostArray last({1}, Integers{-1});
  for (const OneNode& sum :
       {OneNode{"ReduceSum", 11, {x}, {}, {{"axes", Integers{-1}}}},
        OneNode{"ReduceSum", 13, {x}, {last}}, OneNode{"ReduceSum", 13, {x, last}}}) {
    const HostArray y = sum.result(device.gpu);
    CHECK(y.shape() == Dims{2, 1});
    CHECK(y.to_reals() == Reals{3, 7});
  }
  check_error(OneNode{"ReduceMean", 18, {x}, {}, {{"axes", Integers{0}}}}.load(device.gpu),
              ErrorCode::unsupported, "the attribute axes");
  check_error(OneNode{"ReduceMax", 13, {x}, {}, {{"axes", Integers{2}}}}.run(device.gpu),
              ErrorCode::invalid_argument, "each must be from -2 to 1");
}

TEST_CASE("A reduction over no axes keeps its other steps", "[device][operators]") {
  const TestDevice device;
  const auto reduced = [&](const char* type) {
    const OneNode node{type, 18, {array_of({2}, {-3, 2})}, {}, {{"noop_with_empty_axes", 1}}};
    return node.result(device.gpu).to_reals();
  };
  CHECK(reduced("ReduceMean") == Reals{-3, 2});
  CHECK(reduced("ReduceL2") == Reals{3, 2});
  CHECK(reduced("ReduceSumSquare") == Reals{9, 4});
}

TEST_CASE("Softmax and Hardmax flatten before opset 13", "[device][operators]") {
  const TestDevice device;
  const auto applied = [&](const char* type, std::int64_t opset, const Reals& values) {
    const HostArray y = OneNode{type, opset, {array_of({1, 2, 2}, values)}}.result(device.gpu);
    CHECK(y.shape() == Dims{1, 2, 2});
    return y.to_reals();
  };
  CHECK(relative_error(applied("Softmax", 12, Reals(4, 1)), Reals(4, 0.25)) < 1e-6);
  CHECK(relative_error(applied("Softmax", 13, Reals(4, 1)), Reals(4, 0.5)) < 1e-6);
  CHECK(applied("Hardmax", 12, {1, 2, 5, 5}) == Reals{0, 0, 1, 0});
  CHECK(applied("Hardmax", 13, {1, 2, 5, 5}) == Reals{0, 1, 1, 0});
}

TEST_CASE("TopK takes k from an attribute before opset 10", "[device][operators]") {
  const TestDevice device;
  OneNode top{"TopK", 9, {array_of({3}, {5, 9, 7})}, {}, {{"k", 2}}, {DType::f32, DType::i64}};
  const ModelOutputs outputs = top.run(device.gpu).value();
  CHECK(outputs[0].to_reals() == Reals{9, 7});
  CHECK(outputs[1].to_integers() == Integers{1, 2});
  top.attributes.set("k", 4);
  check_error(top.run(device.gpu), ErrorCode::invalid_argument, "k is 4");
}

TEST_CASE("CumProd overflows only where a running product does", "[device][operators]") {
  const TestDevice device;
  const HostArray axis({}, Integers{0});
  const Reals far{0x1p-100, 0x1p100, 0x1p100};
  CHECK(OneNode{"CumProd", 26, {array_of({3}, far)}, {axis}}.result(device.gpu).to_reals() ==
        Reals{0x1p-100, 1, 0x1p100});
  Reals after_zero(40, 1e30);
  after_zero[0] = 0;
  const OneNode product{"CumProd", 26, {array_of({40}, after_zero)}, {axis}};
  CHECK(product.result(device.gpu).to_reals() == Reals(40, 0));
}

TEST_CASE("A long LogCumSumExp takes few requests", "[device][operators]") {
  const TestDevice device;
  const OneNode scan{"LogCumSumExp", 29, {array_of({1500}, Reals(1500, 0))}};
  Reals expected(1500);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    expected[index] = std::log1p(static_cast<double>(index));
  }
  CHECK(relative_error(scan.result(device.gpu).to_reals(), expected) < 1e-5);
  CHECK(scan.requests(device.gpu).size() < 25);
}

}  // namespace
}  // namespace cuactor::test::reduction_operator_tests
