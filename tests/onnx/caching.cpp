#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/trace.hpp>

#include "onnx/small_models.hpp"
#include "support/heap.hpp"

namespace cuactor::test::caching_tests {
namespace {

using RequestCounts = std::map<std::string, std::uint64_t>;

/// The requests of one run. The device must have metrics.
RequestCounts requests_of_run(const Device& gpu, const Model& model,
                              const std::vector<ModelInput>& inputs) {
  const auto so_far = [&] {
    gpu.synchronize().get().value();
    RequestCounts counts;
    for (const RequestStatistics& request : gpu.statistics().requests) {
      counts[request.request] += request.request == "synchronize" ? 0 : request.succeeded;
    }
    return counts;
  };
  const RequestCounts before = so_far();
  model.run(inputs).get().value();
  RequestCounts counts = so_far();
  for (const auto& [name, count] : before) {
    counts[name] -= count;
  }
  std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
  return counts;
}

TEST_CASE("A shape that recurs or is prepared runs as one graph", "[device][caching]") {
  const TestDevice device({.observing = {.metrics = true}});
  const Model model = loaded(device.gpu, chain_model(5), {.disabled_rewrites = {"all"}});
  const RequestCounts replay{{"CopyFromHost", 1}, {"Graph", 1}, {"CopyToHost", 1}};
  const std::vector<ModelInput> one{{"x", integer_list({1})}};
  CHECK(requests_of_run(device.gpu, model, one)["Add"] == 5);
  CHECK(eventually([&] { return requests_of_run(device.gpu, model, one) == replay; }));
  model.prepare({{"x", {2}}}).get().value();
  CHECK(requests_of_run(device.gpu, model, {{"x", integer_list({1, 2})}}) == replay);
  CHECK(model.run(one).get().value()[0].to_integers() == Integers{6});
}

TEST_CASE("The copies around a graph are a narrowed model's casts", "[device][caching]") {
  ModelWriter writer;
  writer.input("x", DType::f32, {2, 8, 3, 5});
  const std::string y = writer.apply("Conv", {"x", writer.constant(random_floats({8, 8, 1, 1}))});
  writer.output(y, DType::f32);
  // In f32 this reads the input, or the cast output, and so that cast must stay in the graph.
  const int staying = GENERATE(0, 1, 2);
  writer.output(writer.apply(staying == 0 ? "Relu" : "Exp", {staying == 1 ? "x" : y}), DType::f32);

  const TestDevice device({.observing = {.metrics = true}});
  const Model plain = loaded(device.gpu, writer, {.dtype = DType::f16, .graph_cache_size = 0});
  const Model model = loaded(device.gpu, writer, {.dtype = DType::f16});
  model.prepare({}).get().value();
  for (const std::uint32_t seed : {1U, 2U}) {
    const HostArray x = random_floats({2, 8, 3, 5}, seed);
    const AnyTensor uploaded =
        device.gpu.upload_bytes(x.dtype(), x.shape(), {x.bytes().begin(), x.bytes().end()});
    const ModelOutputs expected = plain.run({{"x", x}}).get().value();
    const ModelOutputs on_host = model.run({{"x", x}}).get().value();
    const DeviceOutputs kept = model.run_on_device({{"x", uploaded}}).get().value();
    CHECK(requests_of_run(device.gpu, model, {{"x", random_floats(x.shape(), 3)}})["Cast"] ==
          (staying == 0 ? 3 : 1));
    for (std::size_t index = 0; index < 2; ++index) {
      const HostArray downloaded(DType::f32, x.shape(),
                                 device.gpu.download_bytes(kept[index]).get().value());
      CHECK(relative_error(on_host[index].to_reals(), expected[index].to_reals()) < 1e-3);
      CHECK(downloaded.to_reals() == on_host[index].to_reals());
    }
  }
}

TEST_CASE("A size that the host has given is not downloaded", "[caching]") {
  const TestDevice device({.observing = {.metrics = true}});
  ModelWriter writer;
  writer.input("x", DType::i64, {1});
  writer.output(writer.apply("Expand", {writer.apply("Add", {"x", "x"}), "x"}), DType::i64);
  const Model model = loaded(device.gpu, writer);
  CHECK(requests_of_run(device.gpu, model, {{"x", integer_list({3})}})["CopyToHost"] == 1);
}

TEST_CASE("A segment is specialized once, also for runs that come together", "[caching]") {
  const TestDevice device;
  std::atomic<int> calls = 0;
  const auto lower = [&](OperatorCall& call) {
    ++calls;
    call.set_output(0, call.compute(Binary<Any>{BinaryOp::add, call.input(0), call.input(0)}));
  };
  const Model model = loaded(device.gpu, custom_model("Twice"),
                             {.operators = {{"com.example", "Twice", lower}},
                              .disabled_rewrites = {"all"},
                              .graph_cache_size = 0});
  std::vector<Future<ModelOutputs>> runs(8);
  for (Future<ModelOutputs>& run : runs) {
    run = model.run({{"x", random_floats({4})}});
  }
  for (const Future<ModelOutputs>& run : runs) {
    CHECK(run.get().has_value());
  }
  CHECK(calls == 1 + 8);
}

TEST_CASE("Memory is flat over thousands of shapes", "[device][caching]") {
  const TestDevice device({.automatic_graphs = false});
  ModelWriter writer;
  writer.input("x", DType::u8, {"a", "b", "c"});
  const std::string mask =
      writer.apply("Expand", {writer.constant(HostArray({1}, std::vector<std::uint8_t>{1})),
                              writer.apply("Shape", {"x"})});
  writer.output(writer.apply("Add", {"x", mask}), DType::u8);
  const Model model = loaded(device.gpu, writer, {.segment_cache_size = 8, .graph_cache_size = 2});
  // The sizes are digits of a shuffled number, so no shape recurs and the tensors stay small.
  const auto run_shapes = [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t number = first; number < end; ++number) {
      const std::int64_t digits = number * 769 % (13 * 13 * 13);
      const Dims shape{1 + (digits % 13), 1 + (digits / 13 % 13), 1 + (digits / 169)};
      const HostArray x(shape, std::vector<std::uint8_t>(
                                   static_cast<std::size_t>(shape[0] * shape[1] * shape[2])));
      for (int round = 0; round < (number % 16 == 0 ? 3 : 1); ++round) {
        model.run({{"x", x}}).get().value();
      }
    }
  };
  run_shapes(0, 800);
  const std::size_t heap = heap_bytes();
  run_shapes(800, 2100);
  CHECK(heap_bytes() < heap + 500'000);
  CHECK(device.gpu.statistics().live_bytes < 64'000);
}

TEST_CASE("A model's graphs share their temporaries", "[device][caching]") {
  const TestDevice device;
  ModelWriter writer;
  writer.input("x", DType::i64, {"n"});
  writer.initializer("column", HostArray({1000, 1}, Integers(1000, 1)));
  writer.output(writer.apply("ReduceSum", {writer.apply("Mul", {"x", "column"})}), DType::i64);
  const Model model = loaded(device.gpu, writer);
  for (std::int64_t size = 100; size < 108; ++size) {
    model.prepare({{"x", {size}}}).get().value();
  }
  CHECK(eventually([&] { return device.gpu.statistics().live_bytes < 2 * 800'000; }));
  const HostArray x = integer_list(Integers(100, 2));
  CHECK(model.run({{"x", x}}).get().value()[0].to_integers() == Integers{200'000});
}

TEST_CASE("A run that lacks memory drops the graphs, and tries again", "[device][caching]") {
  const TestDevice device;
  const Client client = device.gpu.client({.name = "tight", .memory_limit = 1'000'000}).value();
  const Model model = Model::load(client, chain_model(1).bytes()).get().value();
  model.prepare({{"x", {50'000}}}).get().value();
  CHECK(client.live_bytes() >= 800'000);
  const auto run = [&](std::size_t size) {
    return model.run({{"x", integer_list(Integers(size, 1))}}).get();
  };
  CHECK(run(40'000).value()[0].to_integers() == Integers(40'000, 2));
  check_error(run(100'000), ErrorCode::out_of_memory, "the model: ");
  CHECK(run(3).value()[0].to_integers() == Integers(3, 2));
}

TEST_CASE("A constant that failed is computed again, and its error names the node", "[caching]") {
  const TestDevice device({.observing = {.trace_length = 100}});
  std::atomic<bool> fails = false;
  const auto lower = [&](OperatorCall& call) {
    const AnyTensor ones = call.once("ones", {}, [&] {
      const Tensor<float> made = filled<float>(call.sender(), {1}, 1);
      if (fails) {
        throw_at_launch(call.sender(), made);
      }
      return AnyTensor(made);
    });
    call.set_output(0, call.compute(Binary<Any>{BinaryOp::add, call.input(0), ones}));
  };
  const Model model =
      loaded(device.gpu, custom_model("Next"), {.operators = {{"com.example", "Next", lower}}});
  model.explain({{"x", {1}}}).get().value();
  const std::vector<ModelInput> inputs{{"x", HostArray({1}, std::vector<float>{2})}};
  fails = true;
  check_error(model.run(inputs).get(), ErrorCode::exception, "the model: node mine (Next): ");
  fails = false;
  CHECK(model.run(inputs).get().value()[0].to_reals() == std::vector{3.0});
  CHECK(trace_json(device.gpu).value().find("\"label\":\"node mine (Next)\"") != std::string::npos);
}

}  // namespace
}  // namespace cuactor::test::caching_tests
