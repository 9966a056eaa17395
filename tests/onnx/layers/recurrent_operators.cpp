#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnx/layers/layer_case.hpp"

namespace cuactor::test::recurrent_operators_tests {
namespace {

float sigmoid(float x) {
  return 1 / (1 + std::exp(-x));
}

TEST_CASE("A lone reverse direction starts at each sequence's own end", "[device][recurrent]") {
  const TestDevice device;
  // With weights of 1, the state is a running sum.
  const HostArray one = f32_array({1, 1, 1}, {1});
  const LayerCase rnn{
      "RNN",
      14,
      {f32_array({3, 3, 1}, {1, 2, 4, 1, 2, 4, 1, 2, 4}), one, one, std::nullopt,
       HostArray({3}, std::vector<std::int32_t>{3, 2, 0}), f32_array({3, 1, 1}, {10, 20, 30})},
      {{"direction", "reverse"}, {"layout", 1}, {"activations", std::vector<std::string>{"Relu"}}},
      {DType::f32, DType::f32}};
  const ModelOutputs outputs = rnn.try_run(device.gpu).value();
  check_layer_output(outputs[0], f32_array({3, 3, 1, 1}, {17, 16, 14, 23, 22, 0, 0, 0, 0}));
  check_layer_output(outputs[1], f32_array({3, 1, 1}, {17, 23, 0}));
}

TEST_CASE("An LSTM's gates are input, output, forget and cell", "[device][recurrent]") {
  const TestDevice device;
  const HostArray one = f32_array({1, 1, 1}, {1});
  const LayerCase lstm{
      "LSTM",
      9,
      {one, f32_array({1, 4, 1}, {1, -1, 2, 0.5}), random_floats({1, 4, 1}),
       f32_array({1, 8}, {0, 0.25, 0, 0, 0, 0, -3, 0}), std::nullopt, std::nullopt, one}};
  const float c = sigmoid(-1) + (sigmoid(1) * std::tanh(0.5F));
  check_layer_output(lstm.output(device.gpu),
                     f32_array({1, 1, 1, 1}, {sigmoid(-0.75) * std::tanh(c)}));
}

TEST_CASE("A GRU resets before the product unless it is told otherwise", "[device][recurrent]") {
  const TestDevice device;
  const HostArray one = f32_array({1, 1, 1}, {1});
  LayerCase gru{"GRU",
                9,
                {one, f32_array({1, 3, 1}, {1, -1, 0}), f32_array({1, 3, 1}, {0, 0, 1}),
                 f32_array({1, 6}, {0, 0, 0, 0, 0, 1}), std::nullopt, one}};
  const auto state = [](float sum) {
    return f32_array({1, 1, 1, 1}, {sigmoid(1) + ((1 - sigmoid(1)) * std::tanh(sum))});
  };
  check_layer_output(gru.output(device.gpu), state(sigmoid(-1) + 1));
  gru.attributes.set("linear_before_reset", 1);
  check_layer_output(gru.output(device.gpu), state(sigmoid(-1) * 2));
}

TEST_CASE("A recurrent layer with other formulas is refused at load", "[recurrent]") {
  const TestDevice device;
  const HostArray w = random_floats({1, 4, 1});
  for (const Attributes& attributes :
       {Attributes{{"clip", 1.0}}, Attributes{{"input_forget", 1}},
        Attributes{{"activations", std::vector<std::string>{"HardSigmoid", "Tanh", "Tanh"}}}}) {
    const LayerCase lstm{"LSTM", 14, {random_floats({1, 1, 1}), w, w}, attributes};
    check_error(lstm.load(device.gpu), ErrorCode::unsupported, "LSTM");
  }
}

}  // namespace
}  // namespace cuactor::test::recurrent_operators_tests
