#include <vector>

#include "onnx/layers/layer_case.hpp"

namespace cuactor::test::norm_operators_tests {
namespace {

TEST_CASE("The usual norms are one request", "[norms]") {
  const TestDevice device;
  const HostArray x = random_floats({2, 4, 4});
  const HostArray w = f32_array({4}, {1, 2, 3, 4});
  CHECK(LayerCase{"LayerNormalization", 17, {x, w, w}}.sends_only(device.gpu, "LayerNormForward"));
  CHECK(LayerCase{"RMSNormalization", 23, {x, random_floats({1, 1, 4})}}.sends_only(
      device.gpu, "RmsNormForward"));
  CHECK(LayerCase{"GroupNormalization", 21, {x, w, w}, {{"num_groups", 2}}}.sends_only(
      device.gpu, "GroupNormForward"));
  CHECK(LayerCase{"BatchNormalization", 9, {x, w, w, w, w}}.sends_only(device.gpu,
                                                                       "BatchNormInference"));
}

TEST_CASE("A layer norm's scale may differ from row to row", "[device][norms]") {
  const TestDevice device;
  const LayerCase norm{
      "LayerNormalization",
      17,
      {f32_array({2, 2}, {0, 4, 9, 1}), f32_array({2, 1}, {2, 3}), f32_array({}, {1})},
      {},
      {DType::f32, DType::f32, DType::f32}};
  const ModelOutputs outputs = norm.try_run(device.gpu).value();
  check_layer_output(outputs[0], f32_array({2, 2}, {-1, 3, 4, -2}));
  check_layer_output(outputs[1], f32_array({2, 1}, {2, 5}));
  check_layer_output(outputs[2], f32_array({2, 1}, {0.5, 0.25}));
}

TEST_CASE("An RMS norm gives the dtype of its scale", "[device][norms]") {
  const TestDevice device;
  const LayerCase norm{
      "RMSNormalization",
      23,
      {f32_array({2}, {1e6, -1e6}), HostArray({2}, converted<Half, float>({2, 3}))},
      {},
      {DType::f16}};
  check_layer_output(norm.output(device.gpu), HostArray({2}, converted<Half, float>({2, -3})));
}

TEST_CASE("A group norm's scale is by group before opset 21", "[device][norms]") {
  const TestDevice device;
  LayerCase norm{
      "GroupNormalization",
      18,
      {f32_array({1, 4, 1}, {0, 4, 9, 1}), f32_array({2}, {2, 3}), f32_array({2}, {0, 10})},
      {{"num_groups", 2}}};
  check_layer_output(norm.output(device.gpu), f32_array({1, 4, 1}, {-2, 2, 13, 7}));
  norm.opset = 21;
  check_error(norm.try_run(device.gpu), ErrorCode::invalid_argument, "scale has shape [2]");
}

TEST_CASE("An instance norm of one element gives its bias", "[device][norms]") {
  const TestDevice device;
  const LayerCase norm{"InstanceNormalization",
                       9,
                       {random_floats({1, 2, 1}), random_floats({2}), f32_array({2}, {5, 6})}};
  check_layer_output(norm.output(device.gpu), f32_array({1, 2, 1}, {5, 6}));
}

TEST_CASE("An LRN window of even size reaches further up", "[device][norms]") {
  const TestDevice device;
  const LayerCase norm{"LRN",
                       9,
                       {f32_array({1, 3}, {1, 2, 4})},
                       {{"size", 2}, {"alpha", 2.0}, {"beta", 1.0}, {"bias", 0.0}}};
  check_layer_output(norm.output(device.gpu), f32_array({1, 3}, {0.2F, 0.1F, 0.25F}));
}

TEST_CASE("An Lp norm takes zeros, and numbers whose squares do not fit", "[device][norms]") {
  const TestDevice device;
  const LayerCase norm{
      "LpNormalization", 9, {f32_array({3, 2}, {0, 0, 3e30F, 4e30F, 3e-30F, -4e-30F})}};
  check_layer_output(norm.output(device.gpu), f32_array({3, 2}, {0, 0, 0.6F, 0.8F, 0.6F, -0.8F}));
}

TEST_CASE("A batch norm that trains before opset 14 is refused at load", "[norms]") {
  const TestDevice device;
  const HostArray w = random_floats({2});
  const LayerCase norm{
      "BatchNormalization", 9, {random_floats({3, 2}), w, w, w, w}, {}, std::vector(5, DType::f32)};
  check_error(norm.load(device.gpu), ErrorCode::unsupported, "training mode");
}

}  // namespace
}  // namespace cuactor::test::norm_operators_tests
