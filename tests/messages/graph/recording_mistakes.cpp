// A mistake in a recording fails it, with an error that leads to the mistake.

#include <functional>
#include <thread>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>

#include "support/graphs.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"

namespace cuactor::test::recording_mistakes_tests {
namespace {

TEST_CASE_METHOD(Streams, "A request that bypasses its tensor's recording fails that",
                 "[device][graphs]") {
  const auto x = a.upload<float>({2}, {1, 2});
  const auto fails = [&](const char* text, const std::function<void(Tensor<float>)>& mistake) {
    const auto graph = a.record_graph([&](const Recorder& r) { mistake(r.zeros<float>({2})); });
    check_error(graph.get(), ErrorCode::invalid_argument, text);
    check_error(graph.get(), ErrorCode::invalid_argument, "Recorder");
  };
  fails("record_graph: Add: y exists only in this recording", [&](const auto& y) {
    check_error(gpu.send(Add<float>{x, x, y}).get(), ErrorCode::invalid_argument, "Recorder");
  });
  fails("CopyToHost: source", [&](const auto& y) { static_cast<void>(b.download(y)); });
  fails("CopyFromHost: destination",
        [&](const auto& y) { b.send(CopyFromHost<float>{std::vector(2, 1.0F), y}); });
  fails("Fill: ", [&](const auto& y) { static_cast<void>(b.try_send(Fill<float>{y, 1})); });
  fails("Fill: ", [&](const auto& y) { b.prepare(Fill<float>{y.slice(0, 0, 1), 1}); });
  fails("Fill: ", [&](const auto& y) { std::jthread([&] { b.send(Fill<float>{y, 1}); }).join(); });
  fails("Add: y", [&](const auto& y) { b.send(Add<float>{Tensor<float>(), x, y}); });
  fails("Device::keep: the tensor", [&](const auto& y) { CHECK(!gpu.keep(y)); });
  fails("another recording", [&](const auto& y) {
    CHECK(!b.record_graph([&](const Recorder& other) { other.send(Fill<float>{y, 1}); }).get());
  });
  const Graph reader = recorded(a, [&](const Recorder& r) { static_cast<void>(r.download(x)); });
  fails("Graph: ", [&](const auto& y) { b.send(reader.rebind(x, y)); });
}

TEST_CASE_METHOD(Streams, "Real requests on real tensors leave a recording alone",
                 "[device][graphs]") {
  Tensor<float> y;
  const Graph graph = recorded(a, [&](const Recorder& r) {
    const auto weights = gpu.upload<float>({2}, {1, 2});
    CHECK(!gpu.send(Copy<float>{weights, gpu.zeros<float>({3})}).get());
    y = r.uninitialized<float>({2});
    CHECK(succeeds(r.prepare(Add<float>{weights, weights, y})));
    r.send(Add<float>{weights, weights, y});
  });
  a.send(graph);
  CHECK(read(a, y) == std::vector{2.0F, 4.0F});
}

TEST_CASE_METHOD(Streams, "A refusal in a recording says which request it was",
                 "[device][graphs]") {
  const auto x = a.zeros<float>({2});
  const Graph inner =
      recorded(a, [&](const Recorder& r) { add_one(r, r.upload<float>({1}, {1})); });
  const auto fails = [&](ErrorCode code, const char* name, const auto& mistake) {
    const Future<Graph> graph = a.record_graph([&](const Recorder& r) {
      add_one(r, r.zeros<float>({2}));
      r.stream().send(inner);
      static_cast<void>(r.download(r.upload<float>({1}, {1})));
      mistake(r);
      add_one(r, x);
    });
    check_error(graph.get(), code, name);
    check_error(graph.get(), code, "request 5 of the recording");
  };
  fails(ErrorCode::invalid_argument, "record_graph: Copy: ", [&](const Recorder& r) {
    check_error(r.send(Copy<float>{x, r.zeros<float>({3})}).get(), ErrorCode::invalid_argument,
                "request 5");
  });
  fails(ErrorCode::invalid_argument, "Graph: ", [](const Recorder& r) { r.send(Graph()); });
  fails(ErrorCode::unsupported,
        "record: ", [](const Recorder& r) { r.record(Event({.timing = true})); });
  PlanBuilds builds;
  builds.fail = true;
  fails(ErrorCode::unsupported, "Planned: ", [&](const Recorder& r) { planned(r, x, builds); });
}

TEST_CASE_METHOD(Streams, "A stale tensor or graph says what to do", "[graphs][in-process]") {
  const auto x = a.zeros<float>({2});
  const auto kept = a.zeros<float>({2});
  gpu.keep(kept).value();
  const Graph graph = recorded(a, [&](const Recorder& r) { add_one(r, kept); });
  restart(gpu);
  check_error(a.download(x).get(), ErrorCode::stale_handle, "Device::keep");
  check_error(a.send(graph).get(), ErrorCode::stale_handle, "record it again");
}

}  // namespace
}  // namespace cuactor::test::recording_mistakes_tests
