#include <cstdint>
#include <optional>
#include <vector>

#include "onnx/layers/layer_case.hpp"

namespace cuactor::test::attention_operators_tests {
namespace {

/// One head whose scores are all equal, so that each query gives the mean of the values it sees.
LayerCase averaging(std::int64_t opset, std::int64_t queries, const std::vector<float>& values) {
  const Dims keys{1, 1, std::ssize(values), 1};
  const std::vector<float> zeros(static_cast<std::size_t>(queries));
  return {"Attention",
          opset,
          {f32_array({1, 1, queries, 1}, zeros), random_floats(keys), f32_array(keys, values)}};
}

TEST_CASE("The usual attention is one request on views", "[attention]") {
  const TestDevice device;
  const HostArray k = random_floats({2, 5, 8});
  const LayerCase attention{"Attention",
                            23,
                            {random_floats({2, 5, 16}), k, k, random_floats({2, 1, 1, 5})},
                            {{"q_num_heads", 4}, {"kv_num_heads", 2}, {"is_causal", 1}}};
  CHECK(attention.sends_only(device.gpu, "AttentionForward"));
  const HostArray angles = random_floats({2, 5, 2});
  CHECK(LayerCase{"RotaryEmbedding", 23, {k, angles, angles}, {{"num_heads", 2}}}.sends_only(
      device.gpu, "RotaryEmbedding"));
}

TEST_CASE("A mask of one column broadcasts only in opset 23", "[device][attention]") {
  const TestDevice device;
  LayerCase attention = averaging(23, 2, {1, 2, 6});
  attention.inputs.emplace_back(HostArray({2, 1}, std::vector<Boolean>{true, false}));
  check_layer_output(attention.output(device.gpu), f32_array({1, 1, 2, 1}, {3, 0}));
  attention.opset = 24;
  check_layer_output(attention.output(device.gpu), f32_array({1, 1, 2, 1}, {1, 0}));
}

TEST_CASE("The diagonal starts after the past, however many keys are new", "[device][attention]") {
  const TestDevice device;
  LayerCase attention = averaging(25, 2, {4, 8, 16});
  attention.inputs.insert(attention.inputs.end(), {std::nullopt, random_floats({1, 1, 2, 1}),
                                                   f32_array({1, 1, 2, 1}, {1, 2})});
  attention.attributes = {{"is_causal", 1}, {"left_window_size", 1}};
  check_layer_output(attention.output(device.gpu), f32_array({1, 1, 2, 1}, {3, 6}));
}

TEST_CASE("The scores honour key lengths and a window", "[device][attention]") {
  const TestDevice device;
  LayerCase attention = averaging(25, 3, {1, 3, 100});
  attention.inputs.resize(6);
  attention.inputs.emplace_back(HostArray({1}, std::vector<std::int64_t>{2}));
  attention.attributes = {{"right_window_size", 0}, {"qk_matmul_output_mode", 3}};
  attention.dtypes = std::vector(4, DType::f32);
  const ModelOutputs outputs = attention.try_run(device.gpu).value();
  check_layer_output(outputs[0], f32_array({1, 1, 3, 1}, {0, 1, 2}));
  check_layer_output(outputs[3], f32_array({1, 1, 3, 3}, {0, 0, 0, 1, 0, 0, 0.5, 0.5, 0}));
}

TEST_CASE("Attention rejects half a past, and heads that do not divide", "[attention]") {
  const TestDevice device;
  const HostArray x = random_floats({1, 2, 6});
  check_error(LayerCase{"Attention", 23, {x, x, x, std::nullopt, x}}.load(device.gpu),
              ErrorCode::invalid_argument, "given together");
  for (const int heads : {0, 4}) {
    const LayerCase attention{
        "Attention", 23, {x, x, x}, {{"q_num_heads", heads}, {"kv_num_heads", heads}}};
    check_error(attention.try_run(device.gpu), ErrorCode::invalid_argument, "does not split");
  }
}

}  // namespace
}  // namespace cuactor::test::attention_operators_tests
