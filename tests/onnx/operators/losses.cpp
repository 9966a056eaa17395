#include "onnx/operators/math_node.hpp"

namespace cuactor::test::loss_operator_tests {
namespace {

using namespace math_node;

TEST_CASE("An ignored target adds nothing to a loss, whatever its scores", "[device][operators]") {
  const TestDevice device;
  const OneNode loss{"NegativeLogLikelihoodLoss",
                     13,
                     {array_of({3, 2}, {-1, -2, -infinity, -infinity, -3, -4}),
                      array_of<std::int32_t>({3}, {1, -100, 0})},
                     {array_of({2}, {3, 1})},
                     {{"ignore_index", -100}}};
  CHECK(loss.result(device.gpu).to_reals()[0] == Approx(11.0 / 4));
}

TEST_CASE("The mean loss of f16 does not overflow in its sum", "[device][operators]") {
  const TestDevice device;
  const OneNode loss{"NegativeLogLikelihoodLoss",
                     13,
                     {array_of<Half>({4, 1}, Reals(4, -32768)), HostArray({4}, Integers(4, 0))},
                     {},
                     {},
                     {DType::f16}};
  CHECK(loss.result(device.gpu).to_reals() == Reals{32768});
}

TEST_CASE("A loss refuses targets and weights that do not fit its scores", "[device][operators]") {
  const TestDevice device;
  const auto run = [&](const Integers& targets, const Dims& weights) {
    const HostArray given({std::ssize(targets)}, targets);
    const OneNode loss{
        "SoftmaxCrossEntropyLoss", 13, {random_floats({2, 3}), given, random_floats(weights)}};
    return loss.run(device.gpu);
  };
  check_error(run({0, 3}, {3}), ErrorCode::invalid_argument, "index 3 is outside");
  check_error(run({0}, {3}), ErrorCode::invalid_argument, "the targets have shape [1]");
  check_error(run({0, 1}, {4}), ErrorCode::invalid_argument, "there are 3 classes");
}

}  // namespace
}  // namespace cuactor::test::loss_operator_tests
