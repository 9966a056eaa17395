#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include <cuactor/messages/ops/rnn.hpp>

#include "support/family.hpp"

namespace cuactor::test::rnn_tests {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr std::array cells{RnnCell::relu, RnnCell::tanh, RnnCell::lstm, RnnCell::gru};

template <class T>
std::vector<RnnWeights<T>> weights_of(const Call& call, const std::string& prefix) {
  std::vector<RnnWeights<T>> weights;
  for (std::int64_t set = 0; set < call.integer("layers") * call.integer("directions"); ++set) {
    const auto part = [&](const char* name) {
      return call.tensor<T>(prefix + name + std::to_string(set));
    };
    weights.push_back({part("weight_ih"), part("weight_hh"), part("bias_ih"), part("bias_hh")});
  }
  return weights;
}

/// With gaps, and from a host array that is gone at once.
Tensor<std::int32_t> lengths_of(const Sender& sender, const Call& call) {
  if (!call.given.parameters.contains("lengths")) {
    return {};
  }
  std::vector<std::int32_t> spaced;
  for (const double length : call.given.parameters.at("lengths")) {
    spaced.insert(spaced.end(), {static_cast<std::int32_t>(length), 1});
  }
  return sender.upload<std::int32_t>({std::ssize(spaced)}, spaced)
      .slice(0, 0, std::ssize(spaced), 2);
}

/// A backward case runs its forward pass first, into a `saved` that is full of NaN.
Future<void> send(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    RnnForward<T> forward{.cell = static_cast<RnnCell>(call.integer("cell")),
                          .x = call.tensor<T>("x"),
                          .weights = weights_of<T>(call, ""),
                          .bidirectional = call.integer("directions") == 2,
                          .lengths = lengths_of(sender, call),
                          .h0 = call.tensor<T>("h0"),
                          .c0 = call.tensor<T>("c0"),
                          .dropout = call.number("dropout"),
                          .seed = ~std::uint64_t{6},
                          .offset = static_cast<std::uint64_t>(call.integer("offset"))};
    if (call.is("RnnBackward") || call.flag("saves")) {
      forward.saved = sender.uninitialized<std::uint8_t>(forward.saved_shape().value());
      sender.send(Fill<std::uint8_t>{forward.saved, 0xFF});
    }
    if (call.is("RnnForward")) {
      forward.y = call.tensor<T>("y");
      forward.hn = call.tensor<T>("hn");
      forward.cn = call.tensor<T>("cn");
      return sender.send(forward);
    }
    forward.y = sender.uninitialized<T>(forward.output_shape().value());
    sender.send(forward);
    return sender.send(RnnBackward<T>{
        .cell = forward.cell,
        .x = forward.x,
        .weights = forward.weights,
        .saved = forward.saved,
        .dy = call.tensor<T>("dy"),
        .dx = call.tensor<T>("dx"),
        .dweights = call.flag("frozen") ? std::vector<RnnWeights<T>>{} : weights_of<T>(call, "d"),
        .bidirectional = forward.bidirectional,
        .lengths = forward.lengths,
        .dhn = call.tensor<T>("dhn"),
        .dcn = call.tensor<T>("dcn"),
        .dh0 = call.tensor<T>("dh0"),
        .dc0 = call.tensor<T>("dc0"),
        .dropout = forward.dropout,
        .seed = forward.seed,
        .offset = forward.offset});
  });
}

const Family family{"rnn", send};

struct Network {
  RnnCell cell = RnnCell::lstm;
  std::int64_t steps = 3;
  std::int64_t batch = 2;
  std::int64_t input = 2;
  std::int64_t hidden = 2;
  std::int64_t layers = 2;
  std::int64_t directions = 2;
  std::vector<double> lengths{};
  double dropout = 0;
};

void fill_padding(Array& sequence, const std::vector<double>& lengths, double value) {
  for (const Dims& at : all_coordinates(sequence.shape)) {
    if (!lengths.empty() && static_cast<double>(at[0]) >= lengths[at[1]]) {
      sequence.values[row_major_index(at, sequence.shape)] = value;
    }
  }
}

/// With every optional tensor, and NaN in the padding.
OperationCase forward_case(Draws& draws, const Network& net) {
  OperationCase given{"RnnForward",
                      {{"cell", {static_cast<double>(net.cell)}},
                       {"layers", {static_cast<double>(net.layers)}},
                       {"directions", {static_cast<double>(net.directions)}},
                       {"dropout", {net.dropout}}},
                      {{"x", random_array(draws, {net.steps, net.batch, net.input})}},
                      {{"y", {{net.steps, net.batch, net.directions * net.hidden}}}}};
  if (!net.lengths.empty()) {
    given.parameters["lengths"] = net.lengths;
    fill_padding(given.inputs["x"], net.lengths, nan);
  }
  const std::int64_t rows =
      std::array{1, 1, 4, 3, 3}[static_cast<std::size_t>(net.cell)] * net.hidden;
  for (std::int64_t set = 0; set < net.layers * net.directions; ++set) {
    const std::int64_t input = set < net.directions ? net.input : net.directions * net.hidden;
    for (const auto& [kind, columns] : {std::pair{"_ih", input}, {"_hh", net.hidden}}) {
      const std::string suffix = kind + std::to_string(set);
      given.inputs["weight" + suffix] =
          random_array(draws, {rows, columns}, 1 / std::sqrt(columns + 1));
      given.inputs["bias" + suffix] = random_array(draws, {rows}, 0.5);
    }
  }
  for (const std::string state : {"h", "c"}) {
    if (state == "h" || net.cell == RnnCell::lstm) {
      const Dims shape{net.layers * net.directions, net.batch, net.hidden};
      given.inputs[state + "0"] = random_array(draws, shape);
      given.outputs[state + "n"] = {shape};
    }
  }
  given.scale = 2;
  return given;
}

/// Keeps every sum far from ReLU's kink, where a rounding would change the gradient altogether.
void avoid_the_kink(OperationCase& given) {
  for (auto& [name, array] : given.inputs) {
    for (double& value : array.values) {
      if (name.starts_with("weight")) {
        value *= 0.15 / std::sqrt(array.shape[1]);
      } else if (name.starts_with("bias_ih")) {
        value = std::copysign(3, value);
      }
    }
  }
}

OperationCase backward_case(Draws& draws, const Network& net) {
  OperationCase forward = forward_case(draws, net);
  if (net.cell == RnnCell::relu) {
    avoid_the_kink(forward);
  }
  OperationCase given{"RnnBackward", forward.parameters, forward.inputs};
  for (const auto& [name, array] : forward.outputs) {
    given.inputs["d" + name] = random_array(draws, array.shape);
  }
  fill_padding(given.inputs["dy"], net.lengths, nan);
  for (const auto& [name, array] : forward.inputs) {
    given.outputs["d" + name] = {array.shape};
  }
  // A weight's gradient has a term for each step of each sequence.
  given.scale = (net.cell == RnnCell::relu ? 6 : 2) * std::sqrt((net.steps * net.batch) + 1);
  return given;
}

std::vector<std::string> names_of(const Arrays& arrays) {
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) {
    names.push_back(name);
  }
  return names;
}

/// The first `count` indices of axis 0, for one sample of [A, B, N].
Array sample_of(const Array& array, std::int64_t sample, std::int64_t count) {
  Array part{{count, 1, array.shape[2]}};
  for (const Dims& at : all_coordinates(part.shape)) {
    part.values.push_back(array.values.at(row_major_index({at[0], sample, at[2]}, array.shape)));
  }
  return part;
}

TEST_CASE("RNNs match PyTorch in both passes", "[device][rnn]") {
  check_fixtures(family);
}

TEST_CASE("RNNs match the mock on random cases", "[device][rnn]") {
  check_random_cases(family, [](Draws& draws) {
    const auto one_in = [&](std::int64_t count) { return draws.between(1, count) == 1; };
    const auto size = [&] { return draws.one_of(std::array{1, 2, 3, 5, 8, 16, 21, 40}); };
    Network net{draws.one_of(cells), draws.between(1, 7), draws.between(1, 9), size(), size(),
                draws.between(1, 3), draws.between(1, 2)};
    net.dropout = draws.one_of(std::array{0.0, 0.0, 0.25, 0.5});
    for (const bool ragged = one_in(2); ragged && std::ssize(net.lengths) < net.batch;) {
      net.lengths.push_back(static_cast<double>(draws.between(-1, net.steps + 1)));
    }
    const bool backward = one_in(2);
    OperationCase given = backward ? backward_case(draws, net) : forward_case(draws, net);
    given.parameters["offset"] = {static_cast<double>(draws.between(0, 9))};
    given.parameters["saves"] = {one_in(2) ? 1.0 : 0.0};
    std::erase_if(given.inputs, [&](const auto& input) {
      const std::string& name = input.first;
      return name != "x" && !name.starts_with("weight") &&
             !(name.starts_with("bias_ih") && net.cell == RnnCell::relu) && one_in(4);
    });
    const bool frozen = one_in(5);
    given.parameters["frozen"] = {frozen ? 1.0 : 0.0};
    const std::string kept = !backward ? "y" : frozen || one_in(2) ? "dx" : "dweight_hh0";
    std::erase_if(given.outputs, [&](const auto& output) {
      const bool of_weights = output.first.find('_') != std::string::npos;
      return output.first != kept && ((frozen && of_weights) || one_in(4));
    });
    for (const auto& [output, input] :
         {std::pair{"hn", "h0"}, {"cn", "c0"}, {"dh0", "dhn"}, {"dc0", "dcn"}}) {
      if (given.outputs.contains(output) && given.inputs.contains(input) && one_in(3)) {
        given.in_place[output] = input;
      }
    }
    return given;
  });
}

TEST_CASE("A GRU that resets before its product matches the mock", "[device][rnn]") {
  const auto draw = [](Draws& draws) {
    Network net{RnnCell::gru_reset_before,
                draws.between(0, 5),
                draws.between(1, 5),
                draws.between(1, 9),
                draws.one_of(std::array{1, 3, 8, 21, 32}),
                draws.between(1, 2),
                draws.between(1, 2)};
    net.dropout = draws.one_of(std::array{0.0, 0.25});
    for (const bool ragged = draws.between(0, 1) == 1;
         ragged && std::ssize(net.lengths) < net.batch;) {
      net.lengths.push_back(static_cast<double>(draws.between(0, net.steps)));
    }
    OperationCase given = forward_case(draws, net);
    given.parameters["saves"] = {static_cast<double>(draws.between(0, 1))};
    std::erase_if(given.inputs, [&](const auto& input) {
      return (input.first == "h0" || input.first.starts_with("bias")) && draws.between(0, 3) == 0;
    });
    return given;
  };
  check_random_cases(family, draw, 16);
}

TEST_CASE("RNNs match the mock at sizes that fill a GPU's tiles", "[device][rnn]") {
  const auto draw = [](Draws& draws) {
    const RnnCell cell = draws.one_of(std::array{RnnCell::lstm, RnnCell::gru});
    return backward_case(draws, {cell, 32, 32, 64, 128, 1, draws.between(1, 2)});
  };
  check_random_cases(family, draw, 1);
}

// On a GPU these reach clusters of every size, blocks with fewer units than the others, clusters
// with fewer sequences, rows that end within a vector, and more clusters than run at once.
TEST_CASE("RNNs match the mock where their weights stay in shared memory", "[device][rnn]") {
  Draws draws(1);
  std::vector<OperationCase> cases;
  const auto add = [&](OperationCase given, std::vector<DType> dtypes) {
    given.dtypes = std::move(dtypes);
    cases.push_back(std::move(given));
  };
  add(backward_case(draws, {RnnCell::gru, 4, 3, 2, 13, 2, 2, {4, 0, 2}, 0.25}),
      {DType::f32, DType::f16, DType::f64});
  if (backend() == Backend::cuda) {
    add(forward_case(draws, {RnnCell::lstm, 20, 1, 8, 128, 1, 1}), {DType::f32, DType::bf16});
    add(forward_case(draws, {RnnCell::lstm, 4, 29, 8, 512, 1, 1}), {DType::f16});
    add(backward_case(draws, {RnnCell::gru, 5, 3, 8, 301, 1, 2, {5, 1, 3}}),
        {DType::f32, DType::bf16});
    for (const std::int64_t batch : {45, 201, 401, 801, 1201}) {
      add(forward_case(draws, {RnnCell::lstm, 3, batch, 4, 20, 1, 1}), {DType::f32, DType::f16});
    }
    add(forward_case(draws, {RnnCell::tanh, 4, 19, 4, 600, 1, 1}), {DType::f32, DType::f16});
    add(forward_case(draws, {RnnCell::lstm, 3, 60, 2, 256, 1, 2}), {DType::f32});
    add(backward_case(draws, {RnnCell::lstm, 7, 21, 4, 200, 1, 1}), {DType::f64, DType::f16});
    add(backward_case(draws, {RnnCell::tanh, 9, 40, 4, 250, 1, 2}), {DType::f32, DType::bf16});
  }
  check_against_mock(family, cases);
}

TEST_CASE("RNNs match the mock step by step, with rows that end within a vector", "[device][rnn]") {
  const Family launched{.name = "rnn", .send = send, .plans = {.barred = {"resident weights"}}};
  Draws draws(1);
  std::vector<OperationCase> cases;
  for (const RnnCell cell : {RnnCell::tanh, RnnCell::lstm, RnnCell::gru}) {
    cases.push_back(
        backward_case(draws, {cell, 4, 3, 2, 5, 2, cell == RnnCell::gru ? 2 : 1, {4, 0, 2}, 0.25}));
    cases.back().dtypes = {DType::f32, DType::f16};
  }
  check_against_mock(launched, cases);
}

TEST_CASE("A GPU runs a small RNN's steps as one kernel, unless that is barred", "[device][rnn]") {
  for (const bool barred : {false, true}) {
    const TestDevice device({.plans = {.barred = {barred ? "resident weights" : "no such route"}}});
    const Device& gpu = device.gpu;
    const RnnForward<float> request{
        .x = gpu.zeros<float>({9, 1, 32}),
        .weights = {{gpu.zeros<float>({128, 32}), gpu.zeros<float>({128, 32})}},
        .y = gpu.zeros<float>({9, 1, 32})};
    const std::string route = gpu.prepare(request).get().value().route;
    CAPTURE(route);
    CHECK((route.find("resident weights") != std::string::npos) ==
          (backend() == Backend::cuda && !barred));
    check_success(gpu.send(request).get());
  }
}

TEST_CASE("RNN gradients match finite differences, through dropout too", "[device][rnn]") {
  Draws draws(1);
  for (const RnnCell cell : cells) {
    for (const Network& net :
         {Network{.cell = cell, .batch = 3, .input = 1, .lengths = {2, 0, 3}, .dropout = 0.25},
          Network{.cell = cell, .batch = 1, .layers = 1, .directions = 1}}) {
      const OperationCase given = forward_case(draws, net);
      check_gradients(family, given, "RnnBackward", names_of(given.outputs),
                      names_of(given.inputs));
    }
  }
}

TEST_CASE("RNNs take sizes of zero and one", "[device][rnn]") {
  const TestDevice device;
  Draws draws(1);
  const auto run = [&](const OperationCase& given) {
    return run_case(device.gpu, family, given, DType::f64);
  };
  const auto is_zero = [](const Array& array) {
    return array.values == std::vector<double>(all_coordinates(array.shape).size());
  };
  std::vector<OperationCase> cases;
  for (const RnnCell cell : {RnnCell::lstm, RnnCell::gru}) {
    for (const Network& net :
         {Network{.cell = cell, .steps = 0}, Network{.cell = cell, .lengths = {0, -5}},
          Network{.cell = cell, .batch = 0}, Network{.cell = cell, .hidden = 0}}) {
      const OperationCase forward = forward_case(draws, net);
      INFO(forward);
      for (const auto& [name, array] : run(forward)) {
        CHECK((name == "y" ? is_zero(array)
                           : array.values == forward.inputs.at(name.substr(0, 1) + "0").values));
      }
      const OperationCase backward = backward_case(draws, net);
      for (const auto& [name, array] : run(backward)) {
        INFO(name);
        CHECK((name == "dh0" || name == "dc0"
                   ? array.values == backward.inputs.at(name.substr(0, 2) + "n").values
                   : is_zero(array)));
      }
    }
    OperationCase zeros = forward_case(draws, {.cell = cell});
    std::ranges::fill(zeros.inputs["x"].values, 0);
    OperationCase no_input = zeros;
    for (const char* name : {"x", "weight_ih0", "weight_ih1"}) {
      Array& array = no_input.inputs[name];
      array.shape[array.shape.size() - 1] = 0;
      array.values.clear();
    }
    check_elements(run(no_input).at("y").values, run(zeros).at("y").values, DType::f64);
    cases.push_back(backward_case(draws, {.cell = cell, .input = 0}));
    cases.push_back(forward_case(draws, {cell, 1, 1, 1, 1, 1, 1}));
    cases.push_back(backward_case(draws, {cell, 1, 1, 1, 1, 1, 1}));
  }
  check_against_mock(family, cases);
}

TEST_CASE("An RNN batch with mixed lengths equals each sequence run alone", "[device][rnn]") {
  const TestDevice device;
  Draws draws(1);
  for (const std::vector<double>& lengths : {std::vector<double>{3, 7, 1, 5}, {3, 0, 7, 1}}) {
    OperationCase whole = forward_case(draws, {RnnCell::lstm, 7, 4, 8, 16, 2, 2, lengths});
    fill_padding(whole.inputs["x"], lengths, 10000);
    const Arrays together = run_case(device.gpu, family, whole, DType::f32);
    for (std::int64_t sample = 0; sample < 4; ++sample) {
      INFO("sample " << sample << " of " << whole);
      const auto length = static_cast<std::int64_t>(lengths[sample]);
      OperationCase one = whole;
      one.parameters.erase("lengths");
      one.inputs["x"] = sample_of(whole.inputs["x"], sample, length);
      one.inputs["h0"] = sample_of(whole.inputs["h0"], sample, 4);
      one.inputs["c0"] = sample_of(whole.inputs["c0"], sample, 4);
      one.outputs = {{"y", {{length, 1, 32}}}, {"hn", {{4, 1, 16}}}, {"cn", {{4, 1, 16}}}};
      for (const auto& [name, alone] : run_case(device.gpu, family, one, DType::f64)) {
        check_elements(sample_of(together.at(name), sample, alone.shape[0]).values, alone.values,
                       DType::f32);
      }
    }
    Array zeroed = together.at("y");
    fill_padding(zeroed, lengths, 0);
    CHECK(together.at("y").values == zeroed.values);
  }
}

TEST_CASE("NaN in one sequence reaches no other, and no weight if its length is 0",
          "[device][rnn]") {
  const TestDevice device;
  Draws draws(1);
  for (const RnnCell cell : cells) {
    OperationCase forward = forward_case(draws, {.cell = cell, .lengths = {2, 3}});
    const Array clean = run_case(device.gpu, family, forward, DType::f32).at("y");
    forward.inputs["x"].values[0] = nan;
    const Array spoiled = run_case(device.gpu, family, forward, DType::f32).at("y");
    std::vector<double> expected(12, 0);
    std::fill_n(expected.begin(), 8, nan);
    check_elements(sample_of(spoiled, 0, 3).values, expected, DType::f32, 0);
    CHECK(sample_of(spoiled, 1, 3).values == sample_of(clean, 1, 3).values);

    OperationCase backward = backward_case(draws, {.cell = cell, .lengths = {0, 3}});
    const Arrays gradients = run_case(device.gpu, family, backward, DType::f32);
    backward.inputs["h0"].values[0] = nan;
    for (const auto& [name, array] : run_case(device.gpu, family, backward, DType::f32)) {
      INFO(name << " of " << backward);
      CHECK(array.values == gradients.at(name).values);
    }
  }
}

TEST_CASE("An LSTM in bf16 keeps its cell state in f32", "[device][rnn]") {
  const TestDevice device;
  Draws draws(1);
  OperationCase given = forward_case(draws, {RnnCell::lstm, 400, 1, 1, 1, 1, 1});
  for (auto& [name, array] : given.inputs) {
    std::ranges::fill(array.values, 0);
  }
  // Each step adds one to c, which bf16 could not do past 256.
  given.inputs["bias_ih0"].values = {30, 30, 30, 0};
  CHECK(run_case(device.gpu, family, given, DType::bf16).at("cn").values == std::vector{400.0});
}

}  // namespace
}  // namespace cuactor::test::rnn_tests
