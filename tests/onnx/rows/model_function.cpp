#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "onnx/model_checks.hpp"
#include "support/restarts.hpp"

namespace cuactor::test::model_function_tests {
namespace {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

const Axis batch{.name = "batch"};

/// Looks ids up in a table of [3, 2], and gives the entries and their squares.
ModelFunction lookup(const Tensor<float>& table) {
  return {.name = "lookup",
          .inputs = {{"ids", DType::i64, {{batch}}}},
          .outputs = {{"entries", DType::f32, {{batch, {2}}}}, {"squares", DType::f32}},
          .run =
              [table](OperatorCall& call) {
                const AnyTensor entries = call.compute(Gather<Any>{
                    .x = table, .indices = call.input(0), .status = call.index_status()});
                call.set_output(0, entries);
                call.set_output(1, call.compute(Binary<Any>{BinaryOp::multiply, entries, entries}));
              },
          .has_independent_rows = true};
}

Tensor<float> small_table(const Device& gpu) {
  return gpu.upload<float>({3, 2}, {1, 2, 3, 4, 5, 6});
}

Result<ModelOutputs> look_up(const Model& model, const Integers& ids) {
  return model.run({{"ids", HostArray({std::ssize(ids)}, ids)}}).get();
}

TEST_CASE("A model function runs with captured weights, plainly and as a graph",
          "[device][model_function]") {
  const TestDevice device;
  const Model model = Model::load(device.gpu, lookup(small_table(device.gpu))).get().value();
  CHECK(to_string(model.outputs()[0]) == "entries: f32 [batch, 2]");
  for (int round = 0; round < 2; ++round) {
    const ModelOutputs outputs = look_up(model, {2, 0}).value();
    CHECK(outputs["entries"].to_reals() == Reals{5, 6, 1, 2});
    CHECK(outputs["squares"].to_reals() == Reals{25, 36, 1, 4});
    check_error(look_up(model, {0, 3}), ErrorCode::invalid_argument, "lookup: node run");
    model.prepare({{"ids", {2}}}).get().value();
  }
}

TEST_CASE("A model function sees its kept weights after a restart", "[device][model_function]") {
  const TestDevice device;
  const Tensor<float> table = small_table(device.gpu);
  device.gpu.keep(table).value();
  device.gpu.on_restart([table](const Stream& to) { return to.send(Fill<float>{table, 7}).get(); });
  const Model model = Model::load(device.gpu, lookup(table)).get().value();
  model.prepare({{"ids", {1}}}).get().value();
  CHECK(look_up(model, {1}).value()[0].to_reals() == Reals{3, 4});
  restart(device.gpu);
  CHECK(look_up(model, {1}).value()[0].to_reals() == Reals{7, 7});
  model.prepare({{"ids", {1}}}).get().value();
  CHECK(look_up(model, {1}).value()[0].to_reals() == Reals{7, 7});
}

TEST_CASE("A model function fails after a restart if its weights were not kept",
          "[device][model_function]") {
  const TestDevice device;
  const Model model = Model::load(device.gpu, lookup(small_table(device.gpu))).get().value();
  model.prepare({{"ids", {1}}}).get().value();
  restart(device.gpu);
  check_error(look_up(model, {1}), ErrorCode::stale_handle, "Device::keep");
}

TEST_CASE("A model function with a bad declaration does not load", "[model_function]") {
  const TestDevice device;
  const auto check_refused = [&](const std::function<void(ModelFunction&)>& spoil,
                                 const std::string& text) {
    ModelFunction function = lookup(small_table(device.gpu));
    spoil(function);
    check_error(Model::load(device.gpu, function).get(), ErrorCode::invalid_argument,
                "lookup: " + text);
  };
  check_refused([](ModelFunction& f) { f.run = {}; }, "it has no function to run");
  check_refused([](ModelFunction& f) { f.outputs.clear(); }, "it declares no output");
  check_refused([](ModelFunction& f) { f.outputs[1].name = ""; }, "output 1 has no name");
  check_refused([](ModelFunction& f) { f.inputs.push_back(f.inputs[0]); },
                "the input ids is declared twice");
  check_refused([](ModelFunction& f) { f.outputs[1].name = "entries"; },
                "the output entries is declared twice");
  check_refused([](ModelFunction& f) { f.inputs[0].axes = {{{-1}}}; },
                "the input ids: i64 [-1] has a negative size");
  check_refused([](ModelFunction& f) { f.inputs[0].axes->resize(9); }, "the input ids has 9 axes");
}

TEST_CASE("A model function must give the outputs that it declares", "[model_function]") {
  const TestDevice device;
  const auto check_fails = [&](const std::function<void(ModelFunction&)>& spoil,
                               const std::string& text) {
    ModelFunction function = lookup(small_table(device.gpu));
    spoil(function);
    check_error(look_up(Model::load(device.gpu, function).get().value(), {0, 1, 2, 0}),
                ErrorCode::invalid_argument, text);
    // With fixed shapes, that need not wait for a run.
    function.inputs[0].axes->front().size = 4;
    check_error(Model::load(device.gpu, function).get(), ErrorCode::invalid_argument, text);
  };
  check_fails([](ModelFunction& f) { f.outputs.push_back({"third"}); },
              "it does not set output 2, which is third");
  check_fails([](ModelFunction& f) { f.outputs[1].dtype = DType::f16; },
              "it sets output 1 to f32 [4, 2], but declares squares: f16");
  check_fails([](ModelFunction& f) { f.outputs[0].axes = {{batch, {3}}}; },
              "but declares entries: f32 [batch, 3]");
  check_fails([](ModelFunction& f) { f.outputs[0].axes = {{batch}}; },
              "but declares entries: f32 [batch]");
  check_fails([](ModelFunction& f) { f.outputs[0].axes = {{batch, batch}}; },
              "the axis batch has size 2 in the output entries, but 4 in the inputs");
}

TEST_CASE("What a model function throws fails its run", "[model_function]") {
  const TestDevice device;
  ModelFunction function = lookup(small_table(device.gpu));
  function.run = [](OperatorCall& /*call*/) { throw std::runtime_error("not today"); };
  const Result<ModelOutputs> outputs =
      look_up(Model::load(device.gpu, function).get().value(), {0});
  REQUIRE_FALSE(outputs);
  CHECK(outputs.error().message.find("not today") != std::string::npos);
}

}  // namespace
}  // namespace cuactor::test::model_function_tests
