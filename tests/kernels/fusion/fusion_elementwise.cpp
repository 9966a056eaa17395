#include <cmath>
#include <functional>
#include <vector>

#include <cuactor/kernels/elementwise/rows.hpp>
#include <cuactor/kernels/fusion/form.hpp>
#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/fusion.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test::fusion_elementwise_tests {
namespace {

using detail::elementwise::Signature;
using Floats = Fusion<float>;
using Nodes = std::function<FusionValue(Floats& f, FusionValue a, FusionValue b)>;

/// Two inputs, of which the first is broadcast, so that cuDNN's form would put it second.
struct TwoInputs : TestDevice {
  [[nodiscard]] Floats fusion(const Nodes& nodes, const Tensor<float>& y) const {
    Floats f;
    const FusionValue first = f.input(a);
    const FusionValue second = f.input(b);
    f.output(nodes(f, first, second), y);
    return f;
  }

  void check_same(const Nodes& nodes, const Tensor<float>& expected) const {
    const Tensor<float> y = gpu.zeros<float>(b.shape());
    check_success(gpu.send(fusion(nodes, y)).get());
    check_elements(converted<double>(read(gpu, y)), converted<double>(read(gpu, expected)),
                   DType::f32);
  }

  Tensor<float> a = gpu.upload({8}, converted<float>(random_values(8, 1)));
  Tensor<float> b = gpu.upload({4, 8}, converted<float>(random_values(32, 2)));
};

TEST_CASE("A fusion takes every floating unary and binary operation", "[device][fusion]") {
  const TwoInputs given;
  const Device& gpu = given.gpu;
  for (const detail::elementwise::RowInfo& row : detail::elementwise::rows) {
    INFO(row.name);
    if (!row.dtypes.contains(DType::f32)) {
      continue;
    }
    if (row.op.signature == Signature::unary) {
      const UnaryOp op{row.op.code};
      given.check_same([&](Floats& f, FusionValue, FusionValue b) { return f.unary(op, b); },
                       gpu.compute(Unary<float>{op, given.b}));
    } else if (row.op.signature == Signature::binary) {
      const BinaryOp op{row.op.code};
      given.check_same(
          [&](Floats& f, FusionValue a, FusionValue b) { return f.binary(op, a, f.scale(b, 1)); },
          gpu.compute(Binary<float>{op, given.a, given.b}));
      const Tensor<float> inner = gpu.compute(Binary<float>{op, given.b, 3});
      given.check_same([&](Floats& f, FusionValue,
                           FusionValue b) { return f.binary(op, 0.5, f.binary(op, b, 3)); },
                       gpu.compute(Binary<float>{op, 0.5, inner}));
    }
  }
}

TEST_CASE("A fusion's activation honours its options", "[device][fusion]") {
  const TwoInputs given;
  const ActivationOptions options{.negative_slope = 0.25, .min = -0.5, .max = 0.125};
  const Tensor<float> sum = given.gpu.compute(Add<float>{given.a, given.b});
  for (const Activation function : {Activation::leaky_relu, Activation::clip}) {
    given.check_same([&](Floats& f, FusionValue a,
                         FusionValue b) { return f.activation(f.add(a, b), function, options); },
                     given.gpu.compute(ActivationForward<float>{
                         .x = sum, .activation = function, .activation_options = options}));
  }
}

TEST_CASE("Operations that cuDNN is not given keep a fusion from having a form", "[fusion]") {
  using detail::FusionNode;
  using detail::FusionOperation;
  const auto form_with = [](BinaryOp op, std::size_t b) {
    constexpr std::size_t none = FusionNode::none;
    const Dims shape{4, 8};
    const std::vector<FusionNode> nodes{
        {.shape = shape, .tensor = 0},
        {FusionOperation::elementwise, {0, 0, none}, shape, none, 0, {}, {}, {BinaryOp::add}},
        {FusionOperation::elementwise, {1, b, none}, shape, none, 0, {}, {}, {op}},
        {FusionOperation::output, {2, none, none}, shape, 1}};
    const std::vector tensors(2, detail::TensorView{detail::Layout::packed(shape)});
    return detail::FusionForm::of(nodes, tensors);
  };
  CHECK(form_with(BinaryOp::subtract, 0).has_value());
  CHECK(form_with(BinaryOp::multiply, FusionNode::none).has_value());
  check_error(form_with(BinaryOp::divide, 0), ErrorCode::unsupported,
              "node 2 (divide) has no form");
  check_error(form_with(BinaryOp::add, FusionNode::none), ErrorCode::unsupported, "node 2 (add)");
}

TEST_CASE("A fusion refuses a bad elementwise node", "[fusion]") {
  const TwoInputs given;
  const auto refused = [&](const Nodes& nodes, std::string_view reason) {
    check_error(given.gpu.send(given.fusion(nodes, given.gpu.zeros<float>({4, 8}))).get(),
                ErrorCode::invalid_argument, reason);
  };
  using Value = FusionValue;
  refused([](Floats& f, Value a, Value) { return f.unary(UnaryOp{99}, a); },
          "node 2 (elementwise): op is 99, which is no UnaryOp");
  refused([](Floats& f, Value a, Value b) { return f.binary(BinaryOp::bitwise_or, a, b); },
          "node 2 (bitwise_or): the fusion holds f32, but must hold i8");
  refused([](Floats& f, Value, Value b) { return f.binary(BinaryOp::divide, 1e300, b); },
          "node 2 (divide): a is 1e+300, which f32 cannot hold");
  refused([](Floats& f, Value, Value) { return f.unary(UnaryOp::exp, {}); },
          "node 2 (exp): x is not set");
  refused([](Floats& f, Value a, Value) { return f.activation(a, Activation::clip, {.min = NAN}); },
          "node 2 (activation): options.min is nan");
}

}  // namespace
}  // namespace cuactor::test::fusion_elementwise_tests
