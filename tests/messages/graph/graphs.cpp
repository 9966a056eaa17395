// Recording and replaying.

#include <optional>
#include <stdexcept>
#include <string>

#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/ops/elementwise.hpp>

#include "support/graphs.hpp"
#include "support/operands.hpp"
#include "support/streams.hpp"

namespace cuactor::test::graphs_tests {
namespace {

Tensor<float> doubled(const Sender& stream, const Tensor<float>& x) {
  Tensor<float> y = stream.uninitialized<float>(x.shape());
  stream.send(Add<float>{x, x, y});
  return y;
}

TEST_CASE_METHOD(Streams, "Recording runs nothing, and each replay runs it all",
                 "[device][graphs]") {
  const auto x = a.zeros<float>({256});
  const Graph graph = recorded(a, [&](const Recorder& r) {
    check_success(add_one(r, x).get());
    r.send(Copy<float>{doubled(r, x), x});
  });
  CHECK(holds_only(a, x, 0.0F));
  for (const Stream& stream : {a, b, c}) {
    stream.send(graph);
  }
  CHECK(holds_only(a, x, 14.0F));
  CHECK(succeeds(b.send(recorded(a, [](const Recorder& /*r*/) {}))));
}

TEST_CASE_METHOD(Streams, "A replay is ordered by what it reads and writes", "[device][graphs]") {
  const auto x = a.zeros<float>({256});
  const auto y = a.zeros<float>({256});
  const auto body = [&](const Recorder& r) { r.send(Add<float>{x, x, y}); };
  const Graph graph = recorded(a, body);
  CHECK(succeeds(b.send(graph)));
  {
    Gate gate(gpu, a);
    a.send(Fill<float>{x, 2});
    const auto replayed = b.send(graph);
    c.send(Fill<float>{x, 9});
    CHECK(stays_pending(replayed));
    gate.open();
    CHECK(holds_only(c, y, 4.0F));
  }
  const Gate gate(gpu, b);
  b.send(graph);
  CHECK(succeeds(c.download(x)));
  CHECK(stays_pending(c.download(y)));
}

TEST_CASE_METHOD(Streams, "A graph's streams follow their buffers and events", "[device][graphs]") {
  const auto x = a.upload<float>({1 << 16}, std::vector(1 << 16, 1.0F));
  const auto y = a.zeros<float>({1 << 16});
  const Event event;
  const Graph graph = recorded(a, [&](const Recorder& r) {
    const Recorder side = r.stream();
    const auto left = doubled(r, doubled(r, x));
    const auto right = doubled(side, doubled(side, doubled(side, x)));
    r.send(Add<float>{left, right, y});
    side.send(Fill<float>{x, 2});
    side.record(event);
    r.stream().wait(event);
  });
  b.send(graph);
  CHECK(holds_only(a, y, 12.0F));
  b.send(graph);
  CHECK(holds_only(a, y, 24.0F));
  const std::string dot = graph.to_dot();
  INFO(dot);
  for (const char* part : {"digraph", "cluster_2", "n0 -> n1;", "n4 -> n5;", "n0 -> n6;",
                           "n7 -> n8;", "Fill\\nwrites destination: f32 [65536] in buffer"}) {
    CHECK(dot.find(part) != std::string::npos);
  }
  CHECK(dot.find("n1 -> n2;") == std::string::npos);
}

struct OddlyNamed {
  const char* name = "say \"a\\b\"\n";
  static void describe(Description& /*description*/) {}
  void run_on_mock(MockLaunch& /*launch*/) const {}
};

TEST_CASE_METHOD(Streams, "Names are escaped in DOT", "[graphs][in-process]") {
  const Graph graph = recorded(a, [](const Recorder& r) { r.send(OddlyNamed{}); });
  CHECK(graph.to_dot().find(R"([label="say \"a\\b\" \n"];)") != std::string::npos);
}

TEST_CASE_METHOD(Streams, "A graph waits for an event from outside it", "[device][graphs]") {
  const Event event;
  const auto x = a.zeros<float>({1});
  // What CUDA does for a device's first graph may wait for running kernels.
  CHECK(succeeds(b.send(recorded(c, [&](const Recorder& r) { add_one(r, x); }))));
  Gate gate(gpu, a);
  a.record(event);
  const auto replayed = b.send(recorded(c, [&](const Recorder& r) { r.wait(event); }));
  CHECK(stays_pending(replayed));
  gate.open();
  CHECK(succeeds(replayed));
}

TEST_CASE_METHOD(Streams, "Temporaries share memory, and go with their graph", "[device][graphs]") {
  constexpr std::size_t bytes = 4096;
  const auto x = a.upload<float>({1024}, std::vector(1024, 1.0F));
  std::optional<Graph> graph = recorded(a, [&](const Recorder& r) {
    Tensor<float> value = x;
    for (int step = 0; step < 10; ++step) {
      value = doubled(r, value);
    }
    const auto zeros = r.zeros<float>({1024});
    add_one(r, zeros);
    r.send(Add<float>{value, zeros, x});
  });
  CHECK(gpu.statistics().live_bytes == (3 * bytes) + 256);
  a.send(*graph);
  b.send(*graph);
  graph.reset();
  CHECK(holds_only(a, x, (1025.0F * 1024) + 1));
  CHECK(eventually([&] { return gpu.statistics().live_bytes == bytes; }));
}

TEST_CASE_METHOD(Streams, "A tensor that leaves its recording can be read once it was replayed",
                 "[device][graphs]") {
  const auto x = a.upload<float>({2}, {1, 2});
  Tensor<float> y;
  const Future<Graph> too_early = a.record_graph([&](const Recorder& r) {
    y = doubled(r, x);
    check_error(b.download(y).get(), ErrorCode::invalid_argument, "not yet ended");
    check_error(b.send(Fill<float>{y, 1}).get(), ErrorCode::invalid_argument, "not yet ended");
  });
  check_error(too_early.get(), ErrorCode::invalid_argument, "Recorder");
  const Graph graph = recorded(a, [&](const Recorder& r) { y = doubled(r, x); });
  check_error(b.download(y).get(), ErrorCode::dependency_failed, "not been replayed yet");
  c.send(graph);
  CHECK(read(b, y) == std::vector{2.0F, 4.0F});
}

TEST_CASE_METHOD(Streams, "A graph can update a new tensor before it overwrites it",
                 "[device][graphs]") {
  Tensor<float> y;
  const Graph graph = recorded(a, [&](const Recorder& r) {
    y = r.uninitialized<float>({4});
    add_one(r, y);
    r.send(Fill<float>{y, 2});
  });
  CHECK(succeeds(b.send(graph)));
  CHECK(holds_only(a, y, 2.0F));
}

TEST_CASE("Replays wait for the pinned memory that their downloads need", "[device][graphs]") {
  const TestDevice device({.pinned_limit = std::size_t{4} << 20U});
  const Device& gpu = device.gpu;
  const auto x = gpu.zeros<float>({1 << 18});
  const Graph graph = recorded(gpu, [&](const Recorder& r) {
    add_one(r, x);
    static_cast<void>(r.download(x));
    static_cast<void>(r.download(x));
  });
  CHECK(succeeds(gpu.send(graph)));
  Gate gate(gpu, gpu.default_stream());
  for (int replay = 1; replay < 10; ++replay) {
    gpu.send(graph);
  }
  CHECK(stays_pending(gpu.synchronize()));
  gate.open();
  CHECK(holds_only(gpu, x, 10.0F));
}

TEST_CASE("A recording that waits for a tensor's memory lets its stream go on",
          "[device][graphs]") {
  Streams s({.launch_window = 1});
  const auto y = s.a.zeros<float>({4});
  Gate gate(s.gpu, s.b);
  const auto x = s.b.zeros<float>({4});
  const Future<Graph> graph = s.a.record_graph([&](const Recorder& r) { add_one(r, x); });
  CHECK(succeeds(s.a.send(Fill<float>{y, 1})));
  CHECK(!graph.ready());
  gate.open();
  s.a.send(graph.get().value());
  CHECK(holds_only(s.a, x, 1.0F));
}

TEST_CASE_METHOD(Streams, "A graph's uploads are constants, and each replay has its own downloads",
                 "[device][graphs]") {
  const auto total = a.zeros<float>({2, 2});
  const Graph graph = recorded(a, [&](const Recorder& r) {
    const auto step = r.upload<float>({2, 2}, {1, 2, 3, 4});
    check_error(r.download(total).get(), ErrorCode::unsupported, "each replay's future");
    r.send(Add<float>{total, doubled(r, step), total});
    static_cast<void>(r.download(total.permute({1, 0})));
    static_cast<void>(r.download(total.slice(0, 0, 0)));
  });
  const auto first = b.send(graph);
  const Replay second = c.send(graph).get().value();
  CHECK(first.get()->download<float>().value() == std::vector<float>(4));
  CHECK(first.get()->download<float>(1).value() == std::vector<float>{2, 6, 4, 8});
  CHECK(second.download<float>(1).value() == std::vector<float>{4, 12, 8, 16});
  CHECK(second.download<float>(2).value().empty());
  check_error(second.download<float>(3), ErrorCode::invalid_argument, "has 3 downloads");
  check_error(second.download<double>(), ErrorCode::invalid_argument, "holds f32, not f64");
}

TEST_CASE_METHOD(Streams, "A graph can hold other graphs", "[device][graphs]") {
  const auto x = a.upload<float>({1}, {1});
  const auto y = a.upload<float>({1}, {5});
  const Graph inner = recorded(a, [&](const Recorder& r) {
    const Recorder side = r.stream();
    r.send(Copy<float>{doubled(side, x), x});
    static_cast<void>(side.download(x));
  });
  const Graph outer = recorded(a, [&](const Recorder& r) {
    add_one(r, x);
    r.send(inner);
    r.send(inner.rebind(x, y));
    r.send(Add<float>{x, y, y});
  });
  const Replay replay = b.send(outer).get().value();
  CHECK(replay.download<float>(0).value() == std::vector{4.0F});
  CHECK(replay.download<float>(1).value() == std::vector{10.0F});
  CHECK(holds_only(a, y, 14.0F));
}

TEST_CASE_METHOD(Streams, "A replay fails for a marked input, but not for what it overwrites first",
                 "[device][graphs]") {
  const auto x = a.zeros<float>({4});
  const auto middle = a.zeros<float>({4});
  const auto y = a.zeros<float>({2, 2});
  const Graph graph = recorded(a, [&](const Recorder& r) {
    r.send(Copy<float>{x.slice(0, 0, 2), middle.slice(0, 0, 2)});
    r.send(Copy<float>{x.slice(0, 2, 4), middle.slice(0, 2, 4)});
    r.send(Copy<float>{middle.reshape({2, 2}), y});
  });
  throw_at_launch(a, x.slice(0, 3, 4));
  check_error(b.send(graph).get(), ErrorCode::dependency_failed, "Graph: source was to be written");
  check_error(c.download(y).get(), ErrorCode::dependency_failed, "thrown on purpose");
  check_error(c.download(middle.slice(0, 0, 1)).get(), ErrorCode::dependency_failed);
  a.send(Fill<float>{x, 7});
  CHECK(succeeds(b.send(graph)));
  CHECK(holds_only(c, y, 7.0F));
}

TEST_CASE_METHOD(Streams, "A failed recording harms nothing", "[device][graphs]") {
  const auto x = a.zeros<float>({4});
  Tensor<float> made;
  std::optional<Recorder> kept;
  const auto fails = [&](ErrorCode code, const char* text, const auto& mistake) {
    const Future<Graph> graph = a.record_graph([&](const Recorder& r) {
      kept = r;
      add_one(r, x);
      made = doubled(r, x);
      mistake(r);
    });
    check_error(graph.get(), code, text);
  };
  PlanBuilds builds;
  builds.fail = true;
  fails(ErrorCode::unsupported, "Planned: no engine",
        [&](const Recorder& r) { planned(r, x, builds); });
  fails(ErrorCode::out_of_memory, "record_graph: ", [](const Recorder& r) {
    static_cast<void>(r.zeros<float>({std::int64_t{1} << 40}));
  });
  fails(ErrorCode::out_of_memory,
        "Alloc: ", [&](const Recorder& r) { made = r.zeros<float>({std::int64_t{1} << 40}); });
  check_error(made.ready().get(), ErrorCode::out_of_memory);
  fails(ErrorCode::dependency_failed, "was not allocated", [&](const Recorder& r) {
    r.send(Fill<float>{a.zeros<float>({std::int64_t{1} << 40}), 1});
  });
  fails(ErrorCode::exception, "thrown on purpose",
        [&](const Recorder& r) { throw_at_launch(r, x); });
  fails(ErrorCode::unsupported, "cannot be timed",
        [](const Recorder& r) { r.record(Event({.timing = true})); });
  fails(ErrorCode::invalid_argument, "Graph: it is empty",
        [](const Recorder& r) { r.send(Graph()); });
  fails(ErrorCode::invalid_argument, "record_graph: CopyFromHost: source has 1 elements",
        [&](const Recorder& r) { r.send(CopyFromHost<float>{std::vector{1.0F}, x}); });
  fails(ErrorCode::exception, "the body",
        [](const Recorder& /*r*/) { throw std::runtime_error("the body"); });

  check_error(a.download(made).get(), ErrorCode::invalid_argument, "which has failed");
  check_error(add_one(kept.value(), x).get(), ErrorCode::invalid_argument, "recording has ended");
  check_error(kept.value().zeros<float>({1}).ready().get(), ErrorCode::invalid_argument,
              "has ended");
  check_error(kept.value().send(CopyFromHost<float>{std::vector(4, 1.0F), x}).get(),
              ErrorCode::invalid_argument, "has ended");
  CHECK(holds_only(a, x, 0.0F));
  a.send(recorded(a, [&](const Recorder& r) { add_one(r, x); }));
  CHECK(holds_only(a, x, 1.0F));
}

TEST_CASE_METHOD(Streams, "A recording neither waits for its stream nor holds it up",
                 "[device][graphs]") {
  const auto x = a.zeros<float>({4});
  PlanBuilds builds;
  const auto body = [&](const Recorder& r) { planned(r, x, builds); };
  builds.hold = true;
  {
    const Future<Graph> graph = a.record_graph(body);
    CHECK(eventually([&] { return builds.started == 1; }));
    CHECK(succeeds(add_one(a, x)));
    CHECK(!graph.ready());
    builds.hold = false;
    CHECK(succeeds(graph));
  }
  if (backend() == Backend::mock) {
    const Gate gate(gpu, a);
    add_one(a, x);
    CHECK(succeeds(a.record_graph(body)));
  }
  CHECK(eventually([&] { return builds.plans_alive == 0; }));
}

TEST_CASE("A graph outlives its runtime, and belongs to one device", "[device][graphs]") {
  std::optional<TestDevice> device(std::in_place);
  const Device gpu = device->gpu;
  const auto x = gpu.zeros<float>({4});
  const auto body = [&](const Recorder& r) { static_cast<void>(doubled(r, x)); };
  const Graph graph = recorded(gpu, body);
  check_error(device->runtime.open({.backend = Backend::mock})->send(graph).get(),
              ErrorCode::invalid_argument, "the graph belongs to another device");
  const auto draining = gpu.send(graph.rebind(x, gpu.zeros<float>({4})));
  const Future<Graph> racing = gpu.record_graph(body);
  device.reset();
  CHECK(succeeds(draining));
  CHECK(racing.wait_for(patience));
  check_error(gpu.send(graph).get(), ErrorCode::shut_down);
  check_error(gpu.record_graph(body).get(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test::graphs_tests
