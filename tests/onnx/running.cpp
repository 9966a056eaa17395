#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>

#include "onnx/small_models.hpp"
#include "support/restarts.hpp"

namespace cuactor::test::running_tests {
namespace {

using namespace std::chrono_literals;

TEST_CASE("A wrong input says what the model expects", "[running]") {
  const TestDevice device;
  const TestDevice other;
  const Model model = loaded(device.gpu, table_model());
  const auto refuses = [&](std::vector<ModelInput> inputs, const std::string& text) {
    check_error(model.run(std::move(inputs)).get(), ErrorCode::invalid_argument,
                "the model: " + text);
  };
  const HostArray ids = integer_list({1, 2});
  refuses({}, "the input ids is missing; the model takes ids: i64 [n]");
  refuses({{"idz", ids}}, "there is no input idz; the model takes ids: i64 [n]");
  refuses({{"ids", ids}, {"ids", ids}}, "the input ids is given twice");
  refuses({{"ids", random_floats({2})}}, "the input ids is f32 [2], but the model takes ids: i64");
  refuses({{"ids", HostArray({1, 1}, Integers{0})}}, "the input ids is i64 [1, 1], but");
  refuses({{"ids", HostArray({3}, Integers{0})}}, "the input ids: ");
  refuses({{"ids", AnyTensor()}}, "the input ids: it is not set");
  refuses({{"ids", AnyTensor(other.gpu.zeros<std::int64_t>({2}))}},
          "the input ids: it belongs to another device");
  check_error(model.prepare({{"ids", {-1}}}).get(), ErrorCode::invalid_argument, "the input ids");
  check_error(model.explain({}).get(), ErrorCode::invalid_argument, "ids is missing");
}

TEST_CASE("Axes of one name may differ, unless a node minds", "[running]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("a", DType::f32, {"n", 2});
  writer.input("b", DType::f32, {"n", 2});
  writer.output(writer.apply("Add", {"a", "b"}), DType::f32);
  const Model model = loaded(device.gpu, writer);
  const auto run = [&](const Dims& b) {
    return model.run({{"b", random_floats(b)}, {"a", random_floats({3, 2})}}).get();
  };
  CHECK(run({1, 2}).value()[0].shape() == Dims{3, 2});
  check_error(run({2, 2}), ErrorCode::invalid_argument, "the axis n, but a has 3 and b has 2");
  check_error(run({3, 1}), ErrorCode::invalid_argument, "the model takes b: f32 [n, 2]");
}

TEST_CASE("Bad options, and mistakes with fixed shapes, show at load", "[running]") {
  const TestDevice device;
  const auto refuses = [&](const ModelOptions& options, const char* text) {
    check_error(Model::load(device.gpu, table_model().bytes(), options).get(),
                ErrorCode::invalid_argument, text);
  };
  const CustomOperator nothing{.type = "Nothing", .lower = [](OperatorCall& /*call*/) {}};
  refuses({.dtype = DType::i8}, "the model: dtype is i8, but must be f32, f16 or bf16");
  refuses({.disabled_rewrites = {"magic"}}, "disabled_rewrites has magic");
  refuses({.operators = {{.type = "Nothing"}}}, "Nothing without a function");
  refuses({.operators = {nothing, nothing}}, "Nothing twice");
  refuses({.most_running = 0}, "most_running is 0");

  ModelWriter writer;
  writer.input("x", DType::f32, {4});
  writer.output(writer.apply("Add", {"x", writer.constant(random_floats({3}))}), DType::f32);
  check_error(Model::load(device.gpu, writer.bytes()).get(), ErrorCode::invalid_argument, "(Add)");
}

TEST_CASE("Outputs can be inputs and initializers, also with no node", "[device][running]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"n"});
  writer.initializer("small", integer_list({7}));
  writer.initializer("large", integer_list(Integers(2000, 8)));
  writer.initializer("unused", integer_list(Integers(100000, 9)));
  for (const char* name : {"x", "small", "large", "x"}) {
    writer.output(name, DType::i64);
  }
  const Model model = loaded(device.gpu, writer);
  CHECK(device.gpu.statistics().live_bytes < 100000);
  const std::vector<Integers> expected{{1, 2}, {7}, Integers(2000, 8), {1, 2}};
  const std::vector<ModelInput> inputs{{"x", integer_list({1, 2})}};
  const ModelOutputs on_host = model.run(inputs).get().value();
  const DeviceOutputs on_device = model.run_on_device(inputs).get().value();
  for (std::size_t index = 0; index < expected.size(); ++index) {
    CHECK(on_host[index].to_integers() == expected[index]);
    CHECK(read(device.gpu, on_device[index].as<std::int64_t>()) == expected[index]);
    device.gpu.send(Fill<std::int64_t>{on_device[index].as<std::int64_t>(), 0});
  }
  CHECK(model.run(inputs).get().value()["large"].to_integers() == expected[2]);
}

TEST_CASE("A tensor of any strides is read as it was at the call", "[device][running]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model(), {.most_running = 1});
  model.prepare({{"ids", {2}}}).get().value();
  const Tensor<std::int64_t> ids = device.gpu.upload<std::int64_t>({4}, {1, 2, 3, 4});
  std::vector<Future<DeviceOutputs>> runs;
  for (std::int64_t next = 5; next < 9; ++next) {
    runs.push_back(model.run_on_device({{"ids", AnyTensor(ids.slice(0, 0, 4, 2))}}));
    device.gpu.send(Fill<std::int64_t>{ids, next});
  }
  const std::vector<Integers> expected{{2, 6}, {10, 10}, {12, 12}, {14, 14}};
  for (std::size_t index = 0; index < runs.size(); ++index) {
    CHECK(read(device.gpu, runs[index].get().value()[0].as<std::int64_t>()) == expected[index]);
  }
}

TEST_CASE("A bad index or a failed input fails its run alone", "[device][running]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  const Tensor<std::int64_t> failed = device.gpu.zeros<std::int64_t>({2});
  device.gpu.send(Copy<std::int64_t>{device.gpu.zeros<std::int64_t>({3}), failed});
  for (int round = 0; round < 2; ++round) {
    const Future<ModelOutputs> bad = model.run({{"ids", integer_list({1, table_size})}});
    const Future<ModelOutputs> marked = model.run({{"ids", AnyTensor(failed)}});
    check_table_run(model, 2);
    check_error(bad.get(), ErrorCode::invalid_argument, "node lookup (Gather): index 2000 is out");
    check_error(marked.get(), ErrorCode::invalid_argument, "the model: Copy: ");
    model.prepare({{"ids", {2}}}).get().value();
  }
}

TEST_CASE("Each of several replays under way reports its own bad index", "[device][running]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model = Model::load(stream, table_model().bytes()).get().value();
  model.prepare({{"ids", {1}}}).get().value();
  const Integers ids{3, table_size, 5, table_size + 1};
  Gate gate(device.gpu, stream);
  std::vector<Future<DeviceOutputs>> runs;
  runs.reserve(ids.size());
  for (const std::int64_t id : ids) {
    runs.push_back(model.run_on_device({{"ids", integer_list({id})}}));
  }
  gate.open();
  CHECK(read(device.gpu, runs[0].get().value()[0].as<std::int64_t>()) == Integers{6});
  check_error(runs[1].get(), ErrorCode::invalid_argument, "index 2000 is out");
  CHECK(read(device.gpu, runs[2].get().value()[0].as<std::int64_t>()) == Integers{10});
  check_error(runs[3].get(), ErrorCode::invalid_argument, "index 2001 is out");
}

TEST_CASE("A bad index is reported before what follows from it", "[device][running]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"n"});
  const std::string size = writer.apply("Gather", {writer.integers({2, 2}), "x"});
  const std::string less = writer.apply("Sub", {size, writer.integers({1})});
  writer.output(writer.apply("Expand", {"x", less}), DType::i64);
  check_error(loaded(device.gpu, writer).run({{"x", integer_list({5})}}).get(),
              ErrorCode::invalid_argument, "index 5 is outside");
}

TEST_CASE("Runs wait in a bounded queue, where they can be withdrawn", "[device][running]") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const Model model =
      Model::load(stream, table_model().bytes(), {.most_running = 1, .most_waiting = 2})
          .get()
          .value();
  model.prepare({{"ids", {1}}}).get().value();
  const std::vector<ModelInput> inputs{{"ids", integer_list({3})}};
  Gate gate(device.gpu, stream);
  std::stop_source stop;
  const Future<ModelOutputs> started = model.run(inputs, {.stop = stop.get_token()});
  const Future<ModelOutputs> stopped = model.run(inputs, {.stop = stop.get_token()});
  const Future<ModelOutputs> waiting = model.run(inputs);
  check_error(model.run(inputs).get(), ErrorCode::overloaded, "the model: its queue is full");
  stop.request_stop();
  check_error(stopped.get(), ErrorCode::cancelled);
  check_error(model.run(inputs, {.deadline = std::chrono::steady_clock::now() + 5ms}).get(),
              ErrorCode::deadline_exceeded);
  CHECK(!started.ready());
  gate.open();
  CHECK(started.get().value()[0].to_integers() == Integers{6});
  CHECK(waiting.get().value()[0].to_integers() == Integers{6});
}

TEST_CASE("A client's small queue does not break a long model", "[device][running]") {
  const TestDevice device;
  const Client client = device.gpu.client({.name = "small", .queue = {{.requests = 2}}}).value();
  const Model model =
      Model::load(client, chain_model(200).bytes(), {.disabled_rewrites = {"all"}}).get().value();
  for (int round = 0; round < 3; ++round) {
    Future<ModelOutputs> outputs;
    call_in_actor([&] { outputs = model.run({{"x", integer_list({1})}}); });
    CHECK(outputs.get().value()[0].to_integers() == Integers{201});
  }
  CHECK(eventually([&] { return client.live_bytes() == device.gpu.statistics().live_bytes; }));
  CHECK(client.live_bytes() > 0);
}

TEST_CASE("Many threads run one model, each with its own answer", "[device][running]") {
  const TestDevice device;
  const Model model =
      loaded(device.gpu, table_model(), {.segment_cache_size = 4, .graph_cache_size = 2});
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (std::int64_t thread = 0; thread < 6; ++thread) {
      threads.emplace_back([&, thread] {
        for (std::int64_t round = 0; round < 30; ++round) {
          const auto count = static_cast<std::size_t>(1 + ((thread + (round / 8)) % 5));
          const auto outputs =
              model.run({{"ids", integer_list(Integers(count, thread + round))}}).get();
          right += outputs && (*outputs)[0].to_integers() == Integers(count, 2 * (thread + round));
        }
      });
    }
  }
  CHECK(right == 180);
}

TEST_CASE("An operator of the user's can launch the user's kernel",
          "[device][local-twin][running]") {
  const TestDevice device;
  const Result<Module> module = device.gpu
                                    .compile({.source = R"(
    __global__ void shift(const float* x, float* y, float by, int count) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < count) y[i] = x[i] + by;
    })"})
                                    .get();
  const auto shift =
      module.value().kernel<In<float>, Out<float>, float, int>("shift").value().with_twin(
          [](const LaunchConfig& /*config*/, const float* x, float* y, float by, int count) {
            std::transform(x, x + count, y, [by](float value) { return value + by; });
          });
  const auto lower = [shift](OperatorCall& call) {
    const Tensor<float> x = call.input(0).as<float>();
    const Tensor<float> y = call.sender().uninitialized<float>(x.shape());
    const auto count = static_cast<int>(x.size());
    call.send(shift(LaunchConfig::linear(count), x, y,
                    static_cast<float>(call.attributes().real("by")), count));
    call.set_output(0, y);
  };
  const Model model = loaded(device.gpu, custom_model("Shift", {{"by", 0.5}}),
                             {.operators = {{"com.example", "Shift", lower}}});
  for (int round = 0; round < 2; ++round) {
    const HostArray x({2}, std::vector<float>{1, 2});
    CHECK(model.run({{"x", x}}).get().value()[0].to_reals() == std::vector{1.5, 2.5});
    model.prepare({{"x", {2}}}).get().value();
  }
}

TEST_CASE("An operator of the user's sends requests, and what it throws is named", "[running]") {
  const TestDevice device;
  const auto lower = [](OperatorCall& call) {
    if (call.shape(0) == Dims{3}) {
      throw std::runtime_error("not three");
    }
    call.set_output(0, call.compute(Binary<Any>{BinaryOp::multiply, call.input(0), call.input(0)}));
  };
  const Model model =
      loaded(device.gpu, custom_model("Square"), {.operators = {{"com.example", "Square", lower}}});
  const HostArray x({2}, std::vector<float>{2, 3});
  CHECK(model.run({{"x", x}}).get().value()[0].to_reals() == std::vector{4.0, 9.0});
  check_error(model.run({{"x", random_floats({3})}}).get(), ErrorCode::exception,
              "the model: node mine (Square): not three");
}

TEST_CASE("A profile has the steps of an explanation, with times", "[device][running]") {
  const TestDevice device;
  const Model model = loaded(device.gpu, table_model());
  const std::vector<ModelStep> explained = model.explain({{"ids", {2}}}).get().value();
  const std::vector<ModelStep> timed = model.profile({{"ids", integer_list({1, 2})}}).get().value();
  REQUIRE(!timed.empty());
  REQUIRE(timed.size() == explained.size());
  CHECK(timed.front().nodes == std::vector<std::string>{"lookup"});
  for (std::size_t index = 0; index < timed.size(); ++index) {
    CHECK(timed[index].requests == explained[index].requests);
    CHECK(!explained[index].time);
    CHECK(timed[index].requests.empty() == (timed[index].time.value() == 0ns));
  }
}

}  // namespace
}  // namespace cuactor::test::running_tests
