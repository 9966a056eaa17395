// An input that makes a kernel fault, and so ends the worker, each time that it is sent.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "onnx/batching/batched_models.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace cuactor::test::poisonous_inputs_tests {
namespace {

constexpr float poison = 13;
constexpr const char* kernel_source = R"(
  extern "C" __global__ void twice_unless_13(const float* x, float* y) {
    assert(x[threadIdx.x] != 13);
    y[threadIdx.x] = 2 * x[threadIdx.x];
  })";

[[maybe_unused]] const bool registered = [] {
  worker_registry().add_twin<In<float>, Out<float>>(
      "twice_unless_13", [](const LaunchConfig& config, const float* x, float* y) {
        std::transform(x, x + config.block.x, y, [](float value) {
          return value != poison ? 2 * value : throw std::runtime_error("an assert failed");
        });
      });
  return true;
}();

Model fragile_model(const Device& gpu, const BatchingOptions& batching) {
  const Module module = gpu.compile({.source = kernel_source}).get().value();
  const auto twice = module.kernel<In<float>, Out<float>>("twice_unless_13").value();
  const auto lower = [twice](OperatorCall& call) {
    const auto y = call.sender().uninitialized<float>(call.shape(0));
    const auto threads = static_cast<std::uint32_t>(y.size());
    call.send(twice({.grid = {1}, .block = {threads}}, call.input(0).as<float>(), y));
    call.set_output(0, y);
  };
  const CustomOperator fragile{
      .domain = "com.example", .type = "Twice", .lower = lower, .has_independent_rows = true};
  return loaded(gpu, custom_model("Twice"), {.operators = {fragile}, .batching = batching});
}

ModelAnswer run_on(const Model& model, float value, const SendOptions& options = {}) {
  return model.run({{"x", HostArray({1}, std::vector{value})}}, options);
}

bool is_twice(const Result<ModelOutputs>& answer, float value) {
  return answer && (*answer)[0].to_reals() == std::vector{2.0 * value};
}

TEST_CASE("A poisonous input fails alone, after a bounded number of restarts",
          "[device][batching]") {
  const TestDevice device(isolated());
  const std::size_t most_retries = GENERATE(1U, 2U);
  const Model model = fragile_model(
      device.gpu, {.max_batch = 4, .max_delay = until_full, .most_retries = most_retries});
  if (most_retries == 2) {  // Then its batch is a graph.
    model.prepare({{"x", {4}}}).get().value();
  }
  const std::vector<float> values{1, poison, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  std::vector<ModelAnswer> answers;
  answers.reserve(values.size());
  for (const float value : values) {
    answers.push_back(run_on(model, value));
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    CAPTURE(index, most_retries);
    if (values[index] == poison) {
      check_error(answered(answers[index]), ErrorCode::device_lost, "assert");
    } else {
      CHECK(is_twice(answered(answers[index]), values[index]));
    }
  }
  CHECK(device.gpu.health().restarts == 1 + most_retries);
}

TEST_CASE("Every run gets its own answer while poison, stops and a drop race",
          "[device][batching]") {
  const TestDevice device(isolated({.supervision = {.most_restarts = 100}}));
  std::optional<Model> model = fragile_model(device.gpu, {.max_batch = 4, .most_retries = 1});
  constexpr std::size_t count = 300;
  const auto value_at = [](std::size_t index) {
    return index % 100 == 50 ? poison : static_cast<float>(100 + index);
  };
  std::vector<std::stop_source> stops(count);
  std::vector<ModelAnswer> answers(count);
  for (std::size_t index = 0; index < count; ++index) {
    answers[index] = run_on(*model, value_at(index), {.stop = stops[index].get_token()});
  }
  model.reset();
  // Each is stopped about when its batch starts.
  for (std::size_t index = 0; index + 7 < count; index += 7) {
    static_cast<void>(answered(answers[index]));
    stops[index + 7].request_stop();
  }
  for (std::size_t index = 0; index < count; ++index) {
    const Result<ModelOutputs>& answer = answered(answers[index]);
    CAPTURE(index, answer ? "" : answer.error().message);
    if (value_at(index) == poison) {
      check_error(answer, ErrorCode::device_lost);
    } else if (!answer && stops[index].stop_requested()) {
      check_error(answer, ErrorCode::cancelled);
    } else {
      CHECK(is_twice(answer, value_at(index)));
    }
  }
  CHECK(device.gpu.health().restarts <= 3 * 2);
  CHECK(eventually([&] { return device.gpu.statistics().live_bytes == 0; }));
}

TEST_CASE("A fault does not catch a run that is still being specialized", "[device][batching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::f32, {"n"});
  const std::string places = writer.apply("NonZero", {writer.apply("Relu", {"x"})});
  writer.output(writer.apply("Add", {places, places}), DType::i64);
  std::atomic<bool> is_specializing = false;
  std::atomic<bool> has_restarted = false;
  const auto slowly = [&](OperatorCall& call) {
    is_specializing = true;
    static_cast<void>(eventually([&] { return has_restarted.load(); }));
    call.set_output(0, call.input(0));
  };
  const Model model =
      loaded(device.gpu, writer, {.operators = {{.type = "Relu", .lower = slowly}}});
  const ModelAnswer answer = model.run({{"x", HostArray({2}, std::vector{0.0F, 1.0F})}});
  CHECK(eventually([&] { return is_specializing.load(); }));
  restart(device.gpu);
  has_restarted = true;
  CHECK(answered(answer).value()[0].to_integers() == Integers{2});
}

}  // namespace
}  // namespace cuactor::test::poisonous_inputs_tests
