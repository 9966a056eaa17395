// RNN, GRU and LSTM, each as one `RnnForward`.

#include <cctype>
#include <string>
#include <vector>

#include <cuactor/messages/ops/rnn.hpp>
#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/models/operators/composing.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace layers {
namespace {

struct RecurrentInput {
  enum : std::size_t { x, w, r, bias, lengths, initial_h, initial_c, peepholes };
};

struct RecurrentCell {
  RnnCell cell;
  /// For each of the request's gates, its place among ONNX's.
  Dims gates;
  /// Those of one direction, in lower case.
  std::vector<std::string> activations;
};

std::string in_lower_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

RecurrentCell recurrent_cell(const std::string& type, const Attributes& attributes) {
  if (type == "LSTM") {
    return {RnnCell::lstm, {0, 2, 3, 1}, {"sigmoid", "tanh", "tanh"}};
  }
  if (type == "GRU") {
    return {attributes.flag("linear_before_reset") ? RnnCell::gru : RnnCell::gru_reset_before,
            {1, 0, 2},
            {"sigmoid", "tanh"}};
  }
  const std::vector<std::string> given = attributes.texts("activations");
  if (!given.empty() && in_lower_case(given[0]) == "relu") {
    return {RnnCell::relu, {0}, {"relu"}};
  }
  return {RnnCell::tanh, {0}, {"tanh"}};
}

void check_recurrent(const Node& node) {
  const Attributes& attributes = node.attributes;
  const std::string direction = attributes.text("direction", "forward");
  if (direction != "forward" && direction != "reverse" && direction != "bidirectional") {
    reject("direction must be forward, reverse or bidirectional");
  }
  if (const std::int64_t layout = attributes.integer("layout", 0); layout != 0 && layout != 1) {
    reject("layout is {}, but must be 0 or 1", layout);
  }
  if (attributes.has("clip")) {
    decline("it clips");
  }
  if (attributes.flag("input_forget")) {
    decline("its input and forget gates are coupled");
  }
  if (is_given(node, RecurrentInput::peepholes)) {
    decline("it has peepholes");
  }
  const std::vector<std::string> usual = recurrent_cell(node.type, attributes).activations;
  const std::vector<std::string> given = attributes.texts("activations");
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (in_lower_case(given[index]) != usual[index % usual.size()]) {
      decline("it has other activations than the usual ones");
    }
  }
}

/// An input whose axis 1 has a block of `hidden` for each gate, with those in the request's order.
/// The bias has two such runs of blocks.
AnyTensor in_gate_order(OperatorCall& call, std::size_t index, const Dims& gates,
                        std::int64_t hidden) {
  if (!call.has_input(index) || gates.size() == 1 || hidden == 0) {
    return call.optional_input(index);
  }
  return call.once(fmt::format("the gates of input {}", index), {index}, [&] {
    const AnyTensor given = call.input(index);
    Concatenate<Any> blocks{.axis = 1};
    for (std::int64_t run = 0; run < given.shape()[1]; run += std::ssize(gates) * hidden) {
      for (const std::int64_t gate : gates) {
        blocks.inputs.push_back(given.slice(1, run + (gate * hidden), run + ((gate + 1) * hidden)));
      }
    }
    return call.compute(blocks);
  });
}

/// One set for each direction.
std::vector<RnnWeights<Any>> recurrent_weights(OperatorCall& call, const Dims& gates,
                                               std::int64_t directions, std::int64_t hidden) {
  using Input = RecurrentInput;
  const std::int64_t rows = std::ssize(gates) * hidden;
  require_shape(call, Input::r, {directions, rows, hidden});
  require_shape(call, Input::w, {directions, rows, call.shape(Input::x)[2]});
  require_shape(call, Input::bias, {directions, 2 * rows});
  shape_with_rank(call, Input::w, 3, 3);  // It is not optional.
  const AnyTensor w = in_gate_order(call, Input::w, gates, hidden);
  const AnyTensor r = in_gate_order(call, Input::r, gates, hidden);
  const AnyTensor bias = in_gate_order(call, Input::bias, gates, hidden);
  std::vector<RnnWeights<Any>> sets;
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    sets.push_back({.weight_ih = w.select(0, direction), .weight_hh = r.select(0, direction)});
    if (bias.is_set()) {
      sets.back().bias_ih = bias.select(0, direction).slice(0, 0, rows);
      sets.back().bias_hh = bias.select(0, direction).slice(0, rows, 2 * rows);
    }
  }
  return sets;
}

/// ONNX leaves open what the final state of a sequence without steps is. The request gives the
/// initial one, and ONNX Runtime gives zeros. So this clears the initial states of such sequences.
AnyTensor without_empty_sequences(OperatorCall& call, const AnyTensor& state) {
  if (!call.has_input(RecurrentInput::lengths)) {
    return state;
  }
  const AnyTensor lengths = call.input(RecurrentInput::lengths).reshape({state.shape()[1], 1});
  return where(call, compare(call, CompareOp::greater, lengths, 0), state, 0);
}

/// The request has no lone reverse direction, and flipping x would move a short sequence's padding
/// to its start. So that direction runs as the second of two, and the first one's results are
/// dropped.
void lower_recurrent(OperatorCall& call) {
  using Input = RecurrentInput;
  const Attributes& attributes = call.attributes();
  const RecurrentCell cell = recurrent_cell(call.type(), attributes);
  const std::string direction = attributes.text("direction", "forward");
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::int64_t passes = direction == "forward" ? 1 : 2;
  const bool is_batch_first = attributes.flag("layout");
  // Between the node's layout and the request's, either way.
  const auto swapped = [&](const AnyTensor& x) {
    return is_batch_first ? x.permute({1, 0, 2}) : x;
  };
  shape_with_rank(call, Input::x, 3, 3);
  const std::int64_t hidden = shape_with_rank(call, Input::r, 3, 3)[2];
  if (const std::int64_t given = attributes.integer("hidden_size", hidden); given != hidden) {
    reject("hidden_size is {}, but R has shape {}", given, call.shape(Input::r));
  }

  RnnForward<Any> request{.cell = cell.cell,
                          .x = swapped(call.input(Input::x)),
                          .weights = recurrent_weights(call, cell.gates, directions, hidden),
                          .bidirectional = passes == 2,
                          .lengths = call.optional_input(Input::lengths).as<std::int32_t>()};
  if (passes > directions) {
    request.weights.push_back(request.weights.front());
  }
  const std::int64_t steps = request.x.shape()[0];
  const std::int64_t batch = request.x.shape()[1];
  require_shape(call, Input::lengths, {batch});
  const Dims state{passes, batch, hidden};
  const auto initial_state = [&](std::size_t index) {
    require_shape(
        call, index,
        is_batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden});
    return call.has_input(index)
               ? without_empty_sequences(call, swapped(call.input(index))).expand(state)
               : AnyTensor();
  };
  const auto final_state = [&](std::size_t output) {
    if (!call.wants_output(output)) {
      return AnyTensor();
    }
    AnyTensor all = call.sender().uninitialized(request.x.dtype(), state);
    call.set_output(output, swapped(all.slice(0, passes - directions, passes)));
    return all;
  };
  request.h0 = initial_state(Input::initial_h);
  request.c0 = initial_state(Input::initial_c);
  request.hn = final_state(1);
  request.cn = final_state(2);
  const AnyTensor y = call.compute(request)
                          .reshape({steps, batch, passes, hidden})
                          .slice(2, passes - directions, passes);
  call.set_output(0, y.permute(is_batch_first ? Dims{1, 0, 2, 3} : Dims{0, 2, 1, 3}));
}

Operator recurrent_row(std::string_view type, std::size_t inputs, std::string_view attributes,
                       std::string_view limits) {
  return {.type = type,
          .since = 7,
          .lower = lower_recurrent,
          .inputs = inputs,
          .attributes = attributes,
          .check = check_recurrent,
          .limits = limits};
}

}  // namespace
}  // namespace layers

std::vector<Operator> recurrent_operators() {
  return {
      layers::recurrent_row("GRU", 6,
                            "activation_alpha activation_beta activations clip direction "
                            "hidden_size layout linear_before_reset",
                            "only the default activations, and no `clip`"),
      layers::recurrent_row(
          "LSTM", 8,
          "activation_alpha activation_beta activations clip direction "
          "hidden_size input_forget layout",
          "only the default activations, and no `clip`, `input_forget` or peepholes"),
      layers::recurrent_row("RNN", 6,
                            "activation_alpha activation_beta activations clip direction "
                            "hidden_size layout",
                            "Tanh or Relu, the same in both directions, and no `clip`"),
  };
}

}  // namespace cuactor::detail::ir
