#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include <cuactor/messages/ops/batch_norm.hpp>
#include <cuactor/messages/ops/group_norm.hpp>
#include <cuactor/messages/ops/layer_norm.hpp>

#include "support/family.hpp"

namespace cuactor::test::norm_tests {
namespace {

template <class T>
Future<void> send_forward(const Sender& sender, const Call& call, bool persistent) {
  const auto x = call.tensor<T>("x");
  const auto y = call.tensor<T>("y");
  const auto scale = call.tensor<T>("scale");
  const auto bias = call.tensor<T>("bias");
  const auto residual = call.tensor<T>("residual");
  const auto sum = call.tensor<T>("sum");
  const auto mean = call.tensor<Statistic<T>>("mean");
  const auto inverse = call.tensor<Statistic<T>>("inverse_deviation");
  const auto running_mean = call.tensor<Statistic<T>>("running_mean");
  const auto running_variance = call.tensor<Statistic<T>>("running_variance");
  const double epsilon = call.number("epsilon", 1e-5);
  const std::int64_t axes = call.integer("axes", 1);
  if (call.is("LayerNormForward")) {
    return sender.send(
        LayerNormForward<T>{x, y, scale, bias, axes, epsilon, mean, inverse, residual, sum});
  }
  if (call.is("RmsNormForward")) {
    return sender.send(RmsNormForward<T>{x, y, scale, bias, axes, epsilon, inverse, residual, sum});
  }
  if (call.is("GroupNormForward")) {
    return sender.send(
        GroupNormForward<T>{x, y, scale, bias, call.integer("groups"), epsilon, mean, inverse});
  }
  if (call.is("InstanceNormForward")) {
    return sender.send(InstanceNormForward<T>{x, y, scale, bias, epsilon, mean, inverse});
  }
  if (call.is("BatchNormInference")) {
    return sender.send(
        BatchNormInference<T>{x, y, running_mean, running_variance, scale, bias, epsilon});
  }
  return sender.send(BatchNormTraining<T>{x, y, running_mean, running_variance, scale, bias,
                                          epsilon, call.number("momentum", 0.1), mean, inverse,
                                          persistent});
}

template <class T>
Future<void> send_backward(const Sender& sender, const Call& call, bool persistent) {
  const auto x = call.tensor<T>("x");
  const auto dy = call.tensor<T>("dy");
  const auto dx = call.tensor<T>("dx");
  const auto scale = call.tensor<T>("scale");
  const auto dscale = call.tensor<T>("dscale");
  const auto dbias = call.tensor<T>("dbias");
  const auto mean = call.tensor<Statistic<T>>("mean");
  const auto inverse = call.tensor<Statistic<T>>("inverse_deviation");
  const std::int64_t axes = call.integer("axes", 1);
  if (call.is("LayerNormBackward")) {
    return sender.send(LayerNormBackward<T>{x, dy, dx, mean, inverse, scale, dscale, dbias, axes});
  }
  if (call.is("RmsNormBackward")) {
    return sender.send(RmsNormBackward<T>{x, dy, dx, inverse, scale, dscale, dbias, axes});
  }
  if (call.is("GroupNormBackward")) {
    return sender.send(GroupNormBackward<T>{x, dy, dx, mean, inverse, scale, dscale, dbias,
                                            call.integer("groups")});
  }
  if (call.is("InstanceNormBackward")) {
    return sender.send(InstanceNormBackward<T>{x, dy, dx, mean, inverse, scale, dscale, dbias});
  }
  if (call.is("BatchNormBackward")) {
    return sender.send(
        BatchNormBackward<T>{x, dy, dx, mean, inverse, scale, dscale, dbias, persistent});
  }
  return sender.send(
      BatchNormInferenceBackward<T>{x, dy, dx, call.tensor<Statistic<T>>("running_mean"),
                                    call.tensor<Statistic<T>>("running_variance"), scale, dscale,
                                    dbias, call.number("epsilon", 1e-5)});
}

template <bool persistent>
Future<void> send_norm(const Sender& sender, const Call& call) {
  return detail::visit_floating(call.dtype, [&]<class T>() {
    return call.given.outputs.contains("dx") ? send_backward<T>(sender, call, persistent)
                                             : send_forward<T>(sender, call, persistent);
  });
}

const Family norms{
    "norm", send_norm<false>, {"mean", "inverse_deviation", "running_mean", "running_variance"}};
/// Without the plain routes, so that a batch norm that fell back would fail.
const Family persistent_norms{
    norms.name, send_norm<true>, norms.wide, {.barred = {"along rows", "down columns"}}};

using detail::Norm;

constexpr std::array all_norms{Norm::layer,    Norm::rms,   Norm::group,
                               Norm::instance, Norm::batch, Norm::frozen_batch};

std::string name_of(Norm norm, bool backward) {
  constexpr std::array<std::array<const char*, 2>, 6> names{
      {{"LayerNormForward", "LayerNormBackward"},
       {"RmsNormForward", "RmsNormBackward"},
       {"GroupNormForward", "GroupNormBackward"},
       {"InstanceNormForward", "InstanceNormBackward"},
       {"BatchNormTraining", "BatchNormBackward"},
       {"BatchNormInference", "BatchNormInferenceBackward"}}};
  return names[static_cast<std::size_t>(norm)][backward ? 1 : 0];
}

/// Multiples of 1/32, so that the sum of two is exact in every dtype.
Array coarse_array(Draws& draws, const Dims& shape) {
  Array array = random_array(draws, shape, 2);
  for (double& value : array.values) {
    value = std::round(value * 32) / 32;
  }
  return array;
}

/// A case with every optional tensor. `figure` is the axes or the groups.
OperationCase full_case(Draws& draws, Norm norm, bool backward, const Dims& x,
                        std::int64_t figure = 1) {
  const bool trailing = norm == Norm::layer || norm == Norm::rms;
  const bool batch = norm == Norm::batch || norm == Norm::frozen_batch;
  const Dims scale = trailing ? Dims(std::span(x.end() - figure, x.end())) : Dims{x[1]};
  const Dims sets = trailing ? Dims(std::span(x.begin(), x.end() - figure))
                    : batch  ? scale
                             : Dims{x[0], norm == Norm::group ? figure : x[1]};
  OperationCase made{.operation = name_of(norm, backward), .scale = 2};
  made.parameters[trailing ? "axes" : "groups"] = {static_cast<double>(figure)};
  made.inputs = {{"x", coarse_array(draws, x)}, {"scale", random_array(draws, scale, 2)}};
  if (backward) {
    made.inputs["dy"] = random_array(draws, x);
    made.outputs = {{"dx", {x}}, {"dscale", {scale}}, {"dbias", {scale}}};
  } else {
    made.inputs["bias"] = random_array(draws, scale);
    made.outputs["y"] = {x};
  }
  if (trailing && !backward) {
    made.inputs["residual"] = coarse_array(draws, x);
    made.outputs["sum"] = {x};
  }
  if (norm != Norm::frozen_batch) {
    Arrays& saved = backward ? made.inputs : made.outputs;
    saved["inverse_deviation"] = random_array(draws, sets, 0.5, 1);
    if (norm != Norm::rms) {
      saved["mean"] = random_array(draws, sets);
    }
  }
  if (norm == Norm::frozen_batch || (batch && !backward)) {
    for (const char* name : {"running_mean", "running_variance"}) {
      made.inputs[name] = random_array(draws, sets, 0.5, 1);
      if (norm == Norm::batch) {
        made.outputs[name] = {sets};
      }
    }
  }
  return made;
}

void leave_out(OperationCase& given, const std::string& name) {
  given.inputs.erase(name);
  given.outputs.erase(name);
}

OperationCase draw_case_of(Draws& draws, Norm norm) {
  const bool backward = draws.between(0, 1) == 1;
  const bool trailing = norm == Norm::layer || norm == Norm::rms;
  Dims x = random_shape(draws, trailing ? 1 : norm == Norm::instance ? 3 : 2, 5);
  if (norm == Norm::instance || norm == Norm::batch) {
    std::int64_t& size = x[norm == Norm::batch ? 0 : 2];
    size += size == 1 ? 1 : 0;
  }
  std::int64_t figure = draws.between(1, trailing ? std::ssize(x) : 8);
  while (!trailing && x[1] % figure != 0) {
    --figure;
  }
  OperationCase made = full_case(draws, norm, backward, x, figure);
  made.parameters["epsilon"] = {draws.one_of(std::array{1e-3, 0.5})};
  made.parameters["momentum"] = {draws.one_of(std::array{0.0, 0.1, 1.0})};
  for (const std::string name : {"scale", "bias", "dscale", "dbias", "residual", "sum", "mean",
                                 "inverse_deviation", "running_mean", "running_variance"}) {
    const bool required = norms.wide.contains(name) && !made.outputs.contains(name);
    if (!required && draws.between(0, 2) == 0) {
      leave_out(made, name);
    }
  }
  if (!made.inputs.contains("residual")) {
    leave_out(made, "sum");
  }
  if (const std::int64_t sharing = draws.between(0, 3); sharing < 2) {
    made.in_place[backward ? "dx" : "y"] = backward && sharing == 0 ? "dy" : "x";
  } else if (sharing == 2 && made.outputs.contains("sum")) {
    made.in_place = {{"sum", "x"}, {"y", "residual"}};
  }
  return made;
}

TEST_CASE("Norms match PyTorch", "[device][norm]") {
  check_fixtures(norms);
}

TEST_CASE("Persistent batch norm matches PyTorch", "[device][norm][persistent]") {
  check_fixtures(persistent_norms, "BatchNorm");
}

TEST_CASE("Norms match the mock on random cases", "[device][norm]") {
  check_random_cases(
      norms, [](Draws& draws) { return draw_case_of(draws, draws.one_of(all_norms)); }, 150);
}

TEST_CASE("Persistent batch norm matches the mock on random cases", "[device][norm][persistent]") {
  check_random_cases(
      persistent_norms, [](Draws& draws) { return draw_case_of(draws, Norm::batch); }, 40);
}

TEST_CASE("Persistent batch norm takes channels of any size, few or many",
          "[device][norm][persistent]") {
  std::vector<Dims> shapes{{3, 2, 1040}, {2, 3, 1101}, {300, 16}, {2, 70, 3}};
  if (backend() == Backend::cuda) {
    // Past a block's registers, then spread over blocks, in rows of whole packs and not.
    shapes.insert(shapes.end(),
                  {{5, 2, 4000}, {1500, 40}, {7, 3, 10001}, {2, 8, 34000}, {2100, 37}});
  }
  Draws draws(9);
  std::vector<OperationCase> cases;
  for (const Dims& x : shapes) {
    for (const bool backward : {false, true}) {
      OperationCase& made = cases.emplace_back(full_case(draws, Norm::batch, backward, x));
      made.in_place[backward ? "dx" : "y"] = "x";
      // The rounding of dscale and dbias grows with the root of the number of their terms.
      const auto terms = static_cast<double>(x[0] * (x.size() > 2 ? x[2] : 1));
      made.scale = backward ? std::max(made.scale, std::sqrt(terms) / 16) : made.scale;
    }
  }
  check_against_mock(persistent_norms, cases);
}

TEST_CASE("Norms take sets of any size, few or many", "[device][norm]") {
  struct Sizes {
    Norm norm;
    Dims x;
    std::int64_t figure = 1;
  };
  // On CUDA: held by part of a warp, by several, and by a full block; too long to hold; rows of
  // whole packs and not; one partial sum per row or column, and many.
  const std::vector<Sizes> sizes{
      {Norm::layer, {70, 24}},          {Norm::layer, {5, 768}},
      {Norm::rms, {3, 2056}},           {Norm::layer, {8192}},
      {Norm::layer, {16392}},           {Norm::rms, {2, 1501}},
      {Norm::group, {2, 6, 264}, 2},    {Norm::group, {2, 24, 5, 7}, 4},
      {Norm::group, {3, 48}, 3},        {Norm::instance, {2, 11, 40}},
      {Norm::batch, {3, 2, 1040}},      {Norm::batch, {2, 3, 1101}},
      {Norm::batch, {300, 16}},         {Norm::frozen_batch, {2, 16, 9, 8}},
      {Norm::frozen_batch, {3, 5, 49}},
  };
  Draws draws(3);
  std::vector<OperationCase> cases;
  if (backend() == Backend::cuda) {
    // So many that each thread holds several packs.
    cases = {full_case(draws, Norm::layer, false, {4200, 72}),
             full_case(draws, Norm::layer, false, {8300, 88}),
             full_case(draws, Norm::rms, false, {8300, 104}),
             full_case(draws, Norm::layer, false, {520, 1032}),
             full_case(draws, Norm::group, false, {1100, 12, 24}, 4),
             full_case(draws, Norm::instance, false, {3, 1400, 72})};
  }
  for (const auto& [norm, x, figure] : sizes) {
    cases.push_back(full_case(draws, norm, false, x, figure));
    cases.push_back(full_case(draws, norm, true, x, figure));
  }
  check_against_mock(norms, cases);
}

TEST_CASE("Norms sum down columns of any width", "[device][norm]") {
  // On CUDA, a block adds up the sums of 32 rows, of an odd number, and of none. The last rows have
  // several bands, which reach past their end.
  const std::array shapes{Dims{70, 3},   Dims{7, 40},   Dims{1100, 8},
                          Dims{700, 96}, Dims{90, 501}, Dims{40, 1032}};
  Draws draws(11);
  std::vector<OperationCase> cases;
  for (const Dims& x : std::span(shapes).first(backend() == Backend::mock ? 1 : shapes.size())) {
    for (const bool backward : {false, true}) {
      OperationCase& made = cases.emplace_back(full_case(draws, Norm::batch, backward, x));
      made.scale = backward ? 4 : made.scale;
    }
  }
  check_against_mock(norms, cases);
}

TEST_CASE("Group norms take sets that fill one block's shared memory, or several",
          "[device][norm]") {
  // On CUDA, with the channels last: bands of one set and of many, packs that span two sets, and
  // threads left over.
  std::vector<std::pair<Dims, std::int64_t>> sizes{
      {{2, 8, 5}, 8}, {{2, 80, 3, 5}, 8}, {{1, 192, 37}, 2}, {{2, 6, 5464}, 2}};
  if (backend() == Backend::cuda) {
    // Two, four and eight parts with a short last one, and too many.
    sizes.insert(sizes.end(), {{{2, 32, 2056}, 2}, {{1, 40, 3001}, 4}, {{1, 24, 12008}, 1}});
  }
  Draws draws(10);
  std::vector<OperationCase> cases;
  for (const auto& [x, groups] : sizes) {
    OperationCase& made = cases.emplace_back(full_case(draws, Norm::group, false, x, groups));
    made.in_place["y"] = "x";
  }
  check_against_mock(norms, cases);
  check_fixtures({norms.name, norms.send, norms.wide, {.barred = {"in shared memory"}}});

  const TestDevice device;
  const auto x = device.gpu.zeros<Half>({2, 64, 8, 8}, Format::channels_last);
  const PlanInfo plan = device.gpu.prepare(GroupNormForward<Half>{.x = x, .y = x}).get().value();
  CHECK((plan.route == "own kernel, in shared memory") ==
        (device.gpu.properties().compute_capability >= 80 && backend() == Backend::cuda));
}

TEST_CASE("Norms' backward passes agree with finite differences", "[device][norm]") {
  Draws draws(4);
  for (const Norm norm : all_norms) {
    OperationCase forward = full_case(draws, norm, false, {2, 4, 3}, 2);
    leave_out(forward, "residual");
    leave_out(forward, "sum");
    check_gradients(norms, forward, name_of(norm, true), {"y"}, {"x", "scale", "bias"});
  }
}

TEST_CASE("Norms lose nothing to a large mean or an outlying first element", "[device][norm]") {
  const TestDevice device;
  Draws draws(5);
  for (const auto& way : {std::pair{Norm::layer, &norms},
                          {Norm::group, &norms},
                          {Norm::instance, &norms},
                          {Norm::batch, &norms},
                          {Norm::batch, &persistent_norms}}) {
    INFO((way.second == &norms ? "plain" : "persistent"));
    for (const std::int64_t length : {1024, 1021}) {
      OperationCase centred = full_case(draws, way.first, false, {2, 4, length});
      leave_out(centred, "residual");
      leave_out(centred, "sum");
      OperationCase outlying = centred;
      outlying.inputs.at("x").values[0] = 10000;
      for (const Placement placement : {Placement::row_major, Placement::channels_last}) {
        INFO(centred << ", " << placement);
        const auto y = [&](OperationCase given, DType dtype, double shift) {
          for (double& value : given.inputs.at("x").values) {
            value += shift;
          }
          return run_case(device.gpu, *way.second, given, dtype, placement).at("y").values;
        };
        // The shifts leave the inputs exact, with no bit to spare.
        const std::vector<double> expected = y(centred, DType::f64, 0);
        check_elements(y(centred, DType::f32, 0x1p18), expected, DType::f32);
        check_elements(y(centred, DType::f64, 0x1p47), expected, DType::f64);
        check_elements(y(outlying, DType::f32, 0), y(outlying, DType::f64, 0), DType::f32);
      }
    }
  }
}

TEST_CASE("A fused residual gives what a norm of the rounded sum does", "[device][norm]") {
  const TestDevice device;
  Draws draws(6);
  for (const Dims& shape : {Dims{3, 16}, Dims{3, 13}}) {
    OperationCase fused = full_case(draws, Norm::layer, false, shape);
    fused.inputs["x"] = random_array(draws, shape, 2, 100);
    const Arrays outputs = run_case(device.gpu, norms, fused, DType::bf16);
    fused.inputs["x"] = outputs.at("sum");
    leave_out(fused, "residual");
    leave_out(fused, "sum");
    CHECK(run_case(device.gpu, norms, fused, DType::bf16).at("y").values == outputs.at("y").values);
  }
}

TEST_CASE("An empty batch has zero gradients and leaves running statistics", "[device][norm]") {
  const TestDevice device;
  Draws draws(7);
  for (const Norm norm : all_norms) {
    const OperationCase given = full_case(draws, norm, true, {0, 3, 3});
    INFO(given);
    const Arrays outputs = run_case(device.gpu, norms, given, DType::f16, Placement::strided);
    CHECK(outputs.at("dscale").values == std::vector<double>(3));
    CHECK(outputs.at("dbias").values == std::vector<double>(3));
  }
  const OperationCase given = full_case(draws, Norm::batch, false, {0, 3, 3});
  const Arrays outputs = run_case(device.gpu, norms, given, DType::f64);
  for (const char* name : {"running_mean", "running_variance"}) {
    CHECK(outputs.at(name).values == given.inputs.at(name).values);
  }
  CHECK(outputs.at("mean").values == std::vector<double>(3));
}

TEST_CASE("A norm refuses each tensor of a wrong shape, by name", "[device][norm]") {
  const TestDevice device;
  Draws draws(8);
  for (const Norm norm : all_norms) {
    for (const bool backward : {false, true}) {
      const OperationCase given = full_case(draws, norm, backward, {2, 4, 3}, 2);
      Call call{given, DType::f32};
      for (const Arrays* arrays : {&given.inputs, &given.outputs}) {
        for (const auto& [name, array] : *arrays) {
          call.operands[name] = nan_operand(device.gpu, call.dtype, array.shape, {});
        }
      }
      for (const auto& [name, operand] : call.operands) {
        if (name != "x") {
          Call wrong = call;
          wrong.operands[name] = nan_operand(device.gpu, call.dtype, {7}, {});
          check_error(norms.send(device.gpu, wrong).get(), ErrorCode::invalid_argument,
                      given.operation + ": " + name + " has shape [7], but must be [");
        }
      }
    }
  }
}

}  // namespace
}  // namespace cuactor::test::norm_tests
