// <cuactor/testing.hpp>, and at the end the code of its manual.

#include <chrono>
#include <future>
#include <optional>
#include <set>
#include <sstream>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/testing.hpp>

#include "support/fixture.hpp"
#include "support/probes.hpp"

namespace cuactor::test::controller_tests {
namespace {

using namespace std::chrono_literals;
using testing::Controller, testing::ControllerOptions, testing::Fault, testing::Scope;
using Names = std::vector<std::string>;

struct Staged {
  explicit Staged(const ControllerOptions& options = {}, const DeviceOptions& device = {})
      : mock(runtime, options), gpu(runtime.open(device).value()) {}

  [[nodiscard]] Names names() const {
    Names names;
    for (const testing::RequestRecord& request : mock.requests()) {
      names.push_back(request.name);
    }
    return names;
  }
  /// The numbers of the requests, in the order in which they ran.
  [[nodiscard]] std::string order() const {
    std::string order;
    for (const testing::RequestRecord& request : mock.requests()) {
      order += std::to_string(request.number) + request.name + ' ';
    }
    return order;
  }

  Runtime runtime;
  Controller mock;
  Device gpu;
  Stream a = gpu.stream();
  Stream b = gpu.stream();
};

template <class T>
std::string printed(const T& value) {
  return (std::ostringstream() << value).str();
}

template <class Function>
Result<void> thrown_by(const Function& function) {
  try {
    function();
  } catch (const Exception& exception) {
    return exception.error();
  }
  return {};
}

std::optional<std::uint64_t> seed_if(bool shuffled) {
  return shuffled ? std::optional<std::uint64_t>(7) : std::nullopt;
}

TEST_CASE("A step runs one held request, or says why it cannot") {
  const bool isolated = GENERATE(false, true);
  Staged staged({.seed = seed_if(GENERATE(false, true))}, {.isolated = isolated});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = a.zeros<float>({4});
  mock.hold(a);
  mock.hold({gpu, b.id()});
  check_error(mock.step(a), ErrorCode::invalid_argument, "none was sent");

  const auto first = a.send(Fill<float>{x, 1});
  const auto second = a.send(Fill<float>{x, 2});
  const auto values = b.download(x);
  CHECK(holds_only(gpu, filled<float>(gpu, {2}, 5), 5.0F));
  check_error(mock.step(b), ErrorCode::invalid_argument, "stream 1), which is held");
  CHECK(mock.pending().size() == 3);

  CHECK(mock.step(a).value().name == "Fill");
  CHECK(first.ready());
  mock.settle();
  CHECK_FALSE(second.ready());
  mock.release(a);
  CHECK(mock.step().value().stream == b.id());
  CHECK(values.get().value() == std::vector<float>(4, 2));
}

TEST_CASE_METHOD(Staged, "A step finds what a continuation sends, and skips a refused request") {
  const auto x = a.zeros<float>({4});
  mock.hold();
  a.send(Copy<float>{.destination = x});
  a.send(Fill<float>{x, 1}).then([&](const Result<void>&) { return b.download(x); });
  CHECK(mock.step().value().name == "Fill");
  CHECK(mock.step().value().name == "CopyToHost");
  CHECK(names() == Names{"Alloc", "Fill", "CopyToHost"});
}

TEST_CASE("Held requests have started as far as the launch window goes") {
  Staged staged({}, {.launch_window = 2});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = a.zeros<float>({1, 4});
  const auto y = a.zeros<float>({1, 4});
  mock.settle();
  mock.hold(a);
  const std::stop_source stop;
  const auto send = [&] {  // It has a plan to build.
    return a.send(SoftmaxForward<float>{.x = x, .y = y}, {.stop = stop.get_token()});
  };
  const std::vector sent{send(), send(), send(), send()};
  mock.step().value().outcome.value();

  SECTION("a stop token") {
    stop.request_stop();
    check_error(sent[3].get(), ErrorCode::cancelled);
    mock.release();
  }
  SECTION("a shutdown that cancels") {
    runtime.shutdown({.drain = false});
    check_error(sent[3].get(), ErrorCode::shut_down);
  }
  CHECK(sent[1].get().has_value());
  CHECK(sent[2].get().has_value());
}

TEST_CASE("Holds and slow plans end by themselves") {
  Runtime runtime;
  const int end = GENERATE(0, 1, 2);
  std::optional<Controller> mock(std::in_place, runtime,
                                 ControllerOptions{.seed = seed_if(GENERATE(false, true)),
                                                   .hold_limit = end == 2 ? 20ms : 1h});
  mock->hold();
  mock->inject(Fault::slow_plan, {.request = "Fill"});
  const Device gpu = runtime.open().value();
  const auto values = gpu.download(filled<float>(gpu, {2}, 3));
  if (end == 0) {
    mock.reset();
  } else if (end == 1) {
    runtime.shutdown();
  }
  CHECK(values.get().value() == std::vector<float>(2, 3));
}

TEST_CASE("An injected kernel fault fails what is pending, and ends the holds") {
  const bool isolated = GENERATE(false, true);
  Staged staged({.seed = seed_if(GENERATE(false, true))}, {.isolated = isolated});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = a.zeros<float>({4});
  mock.hold(b);
  const auto held = b.synchronize();
  mock.inject(Fault::kernel_fault, {.request = "Fill", .on = a, .nth = 2});
  const auto spared = a.send(Fill<float>{x, 1});
  const auto faulty = a.send(Fill<float>{x, 2});

  check_error(faulty.get(), ErrorCode::device_lost, "a kernel faulted");
  check_error(held.get(), ErrorCode::device_lost, "a kernel faulted");
  CHECK(spared.get().has_value());
  CHECK(gpu.health().in_flight ==
        std::vector<RequestInFlight>{{a.id(), "", "Fill"}, {b.id(), "", "synchronize"}});
  if (isolated) {
    CHECK(holds_only(b, filled<float>(b, {2}, 5), 5.0F));
    CHECK(gpu.health().generation == 2);
  } else {
    CHECK(gpu.health().state == DeviceState::lost);
  }
}

TEST_CASE("An actor dies at the chosen request") {
  const bool isolated = GENERATE(false, true);
  Staged staged({.seed = seed_if(GENERATE(false, true))}, {.isolated = isolated});
  auto& [runtime, mock, gpu, a, b] = staged;
  mock.inject(Fault::stream_actor_dies, {.request = "Fill"});
  const auto x = filled<float>(a, {4}, 1);
  CHECK(holds_only(a, x, 1.0F));
  CHECK(gpu.health().restarts == 1);
  CHECK(gpu.health().generation == 1);

  const auto kept = a.zeros<float>({4});
  gpu.keep(kept).value();
  gpu.on_restart([&](const Stream& own) { return own.send(Fill<float>{kept, 9}).get(); });
  mock.hold();
  mock.inject(Fault::context_actor_dies);
  a.send(Fill<float>{x, 2});
  check_error(mock.step().value().outcome, ErrorCode::device_lost, "its ContextActor died");
  check_error(a.download(x).get(), ErrorCode::stale_handle);
  CHECK(holds_only(a, kept, 9.0F));
  CHECK(mock.unwritten_reads().empty());
}

TEST_CASE("Injected out of memory reads like the real thing, and fails one request") {
  Staged staged({.memory_bytes = 64});
  auto& [runtime, mock, gpu, a, b] = staged;
  const Client tenant = gpu.client({.name = "tenant"}).value();
  mock.inject(Fault::out_of_memory, {.on = Scope::client("tenant")});
  const auto all = a.zeros<float>({16});
  const Error real = a.zeros<float>({4}).ready().get().error();
  const auto x = tenant.zeros<float>({4});
  CHECK(printed(x.ready().get().error()) == printed(real));
  check_error(tenant.download(x).get(), ErrorCode::dependency_failed);
  CHECK(gpu.health().state == DeviceState::ready);

  const testing::RequestRecord failed = mock.requests().at(2);
  CHECK(failed.client == "tenant");
  CHECK(failed.shapes == std::vector<Dims>{{4}});
  check_error(failed.outcome, ErrorCode::out_of_memory);
}

TEST_CASE("A slow plan keeps its own stream back until the test ends it") {
  Staged staged({.seed = seed_if(GENERATE(false, true))});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = a.zeros<float>({4});
  const std::stop_source stop;
  mock.inject(Fault::slow_plan, {.request = "Fill", .on = a});
  mock.inject(Fault::slow_plan, {.request = "Fill", .on = a});
  const auto first = a.send(Fill<float>{x, 1}, {.stop = stop.get_token()});
  mock.hold(a);
  const auto second = a.send(Fill<float>{x, 2});
  CHECK(holds_only(b, filled<float>(b, {2}, 5), 5.0F));
  check_error(mock.step(a), ErrorCode::invalid_argument, "whose plan is slow");
  stop.request_stop();
  check_error(first.get(), ErrorCode::cancelled);
  check_error(mock.step(a), ErrorCode::invalid_argument, "waits for its slow plan");
  mock.finish_plans();
  CHECK(mock.step(a).value().outcome.has_value());
}

Future<float> first_of(Stream stream, Tensor<float> x) {
  auto values = stream.download(x);
  const Result<std::vector<float>> first = co_await values;
  co_return first.value()[0];
}

/// Has continuations, a coroutine, a graph, polling and a full queue. `pause` upsets the timing.
std::string order_of_program(std::uint64_t seed, std::chrono::microseconds pause) {
  Staged staged({.seed = seed}, {.queue = {.requests = 6}});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = filled<float>(a, {4}, 1);
  const auto y = filled<float>(b, {4}, 2);
  auto chained = a.synchronize().then([&, c = gpu.stream()](const Result<void>&) {
    std::this_thread::sleep_for(pause);
    return read(c, filled<float>(c, {1}, 7))[0];
  });
  std::this_thread::sleep_for(pause);
  auto graph = gpu.record_graph([&](const Recorder& in) { in.send(Add<float>{x, y, y}); });
  for (int round = 0; round < 8; ++round) {
    b.send(Add<float>{y, y, y});
  }
  for (const auto polled = a.send(Fill<float>{x, 3}); !polled.ready();) {
    std::this_thread::sleep_for(pause);
  }
  a.send(graph.get().value());
  CHECK(first_of(b, y).get().value() == 515);
  CHECK(chained.get().value() == 7);
  while (!a.try_send(Fill<float>{x, 4}).has_value() || a.load().requests < 6) {
  }
  while (!a.try_send(Fill<float>{x, 5}).has_value()) {
  }
  b.send(Fill<float>{y, 4});
  runtime.shutdown();
  CHECK(mock.pending().empty());
  return staged.order();
}

TEST_CASE("A seed gives one order whatever the timing, and other seeds give others") {
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const std::string order = order_of_program(seed, 0us);
    CHECK(order_of_program(seed, 1500us) == order);
    orders.insert(order);
  }
  CHECK(orders.size() == 6);
}

/// Copies one element, from an address that `Locate` gave, but does not declare that tensor.
struct Forgetful {
  static constexpr const char* name = "Forgetful";
  const float* source;
  Tensor<float> y;
  void describe(Description& description) const { description.writes("y", y); }
  void run_on_mock(MockLaunch& launch) const {
    launch.enqueue([from = source, to = launch.output(y)] { *to = *from; });
  }
};

struct Locate {
  static constexpr const char* name = "Locate";
  Tensor<float> x;
  const float** address;
  void describe(Description& description) const { description.reads("x", x); }
  void run_on_mock(MockLaunch& launch) const { *address = launch.input(x); }
};

TEST_CASE("Shuffling catches a request that forgets to declare a tensor") {
  const auto copied = [](std::uint64_t seed) {
    Staged staged({.seed = seed});
    const auto x = staged.a.zeros<float>({1});
    const auto y = staged.a.zeros<float>({1});
    const float* address = nullptr;
    staged.a.send(Locate{x, &address}).get().value();
    staged.mock.settle();
    staged.a.send(Fill<float>{x, 1});
    staged.b.send(Forgetful{address, y});
    const float value = read(staged.b, y)[0];
    staged.mock.settle();
    return value;
  };
  std::set<float> seen;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CHECK(*seen.insert(copied(seed)).first == copied(seed));
  }
  CHECK(seen == std::set{0.0F, 1.0F});
}

TEST_CASE("Shuffled work goes on for a caller that is blocked outside the library") {
  std::promise<void> called;
  const Staged staged({.seed = 1, .patience = 20ms});
  staged.a.synchronize().then([&](const Result<void>&) { called.set_value(); });
  CHECK(called.get_future().wait_for(patience) == std::future_status::ready);
}

TEST_CASE("A shuffled allocation waits for memory that another stream is about to release") {
  const Staged staged({.memory_bytes = 64, .seed = GENERATE(0U, 1U, 2U, 3U)});
  auto x = staged.a.zeros<float>({16});
  x.ready().get().value();
  staged.a.send(Fill<float>{std::move(x), 1});
  CHECK(staged.b.zeros<float>({16}).ready().get().has_value());
}

TEST_CASE_METHOD(Staged, "A leak names its buffer and the requests that made it") {
  const auto weights = a.zeros<float>({8});
  mock.clear();
  CHECK(mock.requests().empty());
  static_cast<void>(filled<float>(a, {100}, 1));
  auto view = filled<Half>(b, {2, 3}, 1).slice(0, 0, 1);
  const std::vector<testing::Leak> leaks = mock.leaks();
  REQUIRE(leaks.size() == 1);
  CHECK(printed(leaks[0]) ==
        "f16[2, 3], 12 bytes, from Alloc (request 4, device 0, stream 2), first written by Fill");
  view = {};
  CHECK(mock.leaks().empty());
}

TEST_CASE("A read of unwritten memory is found by element, through views and in replays") {
  const int mode = GENERATE(0, 1, 2);
  Staged staged({.shapes_only = mode == 1}, {.isolated = mode == 2});
  auto& [runtime, mock, gpu, a, b] = staged;
  const auto x = a.uninitialized<float>({3, 70});
  a.send(Fill<float>{x.slice(1, 0, 70, 2), 1});
  a.send(Fill<float>{x.slice(1, 1, 69, 2), 1});
  a.send(ClearFailure<float>{x});
  read(b, x.slice(1, 0, 69).permute({1, 0}));
  CHECK(mock.unwritten_reads().empty());
  read(b, x.slice(0, 2, 3));
  REQUIRE(mock.unwritten_reads().size() == 1);
  CHECK(mock.unwritten_reads()[0].field == "source");
  CHECK(mock.unwritten_reads()[0].shape == Dims{1, 70});
  mock.clear();

  const auto y = a.uninitialized<float>({4});
  const auto half_filled = [&](const Recorder& in) {
    const auto temporary = in.uninitialized<float>({4});
    in.send(Fill<float>{temporary.slice(0, 0, 2), 1});
    in.send(Add<float>{.a = in.zeros<float>({4}), .b = temporary, .y = y});
  };
  a.send(a.record_graph(half_filled).get().value());
  read(a, y);
  const std::vector<testing::UnwrittenRead> reads = mock.unwritten_reads();
  REQUIRE(reads.size() == 1);
  CHECK(printed(reads[0]).starts_with("Add in Graph (request "));
  CHECK(printed(reads[0]).ends_with("reads elements of b [4] that were never written"));
}

TEST_CASE("With shapes only, a model of a terabyte is checked, ordered and counted") {
  constexpr std::int64_t width = 1 << 16;
  constexpr std::size_t layer_bytes = std::size_t{2} * width * width;
  Staged staged({.memory_bytes = 130 * layer_bytes, .shapes_only = true});
  auto& [runtime, mock, gpu, a, b] = staged;
  std::vector<Tensor<Half>> weights;
  auto x = b.zeros<Half>({1024, width});
  while (weights.size() < 128) {
    weights.push_back(filled<Half>(a, {width, width}, 1));
    const auto y = b.uninitialized<Half>({1024, width});
    b.send(Matmul<Half>{.a = std::exchange(x, y), .b = weights.back(), .y = y});
  }
  CHECK(read(b, x.slice(0, 0, 1).slice(1, 0, 2)).size() == 2);
  CHECK(holds_only(a, filled<float>(a, {1 << 21}, 1), 0.0F));
  check_error(b.send(Matmul<Half>{.a = x, .b = x, .y = weights[0]}).get(),
              ErrorCode::invalid_argument);
  x = {};
  CHECK(mock.unwritten_reads().empty());
  CHECK(gpu.statistics().live_bytes == 128 * layer_bytes);
  check_error(a.zeros<Half>({3 * width, width}).ready().get(), ErrorCode::out_of_memory);
  check_error(runtime.open({.isolated = true}), ErrorCode::unsupported, "shapes_only");
}

TEST_CASE("A controller sets the number of devices and their memory") {
  const bool isolated = GENERATE(false, true);
  Staged staged({.devices = 2, .memory_bytes = 4096}, {.ordinal = 1, .isolated = isolated});
  CHECK(staged.gpu.properties().ordinal == 1);
  CHECK(staged.gpu.properties().memory_bytes == 4096);
  check_error(staged.runtime.open({.ordinal = 2}), ErrorCode::invalid_argument, "are 2 mock");

  staged.mock.hold(staged.gpu);
  const Device other = staged.runtime.open().value();
  other.zeros<float>({1}).ready().get().value();
  CHECK(staged.mock.devices().size() == 2);
  CHECK(staged.mock.requests().at(0).device == 1);
}

TEST_CASE("A controller refuses bad options, and devices that are not its own", "[device]") {
  TestDevice real;
  const std::string kind = "a " + std::string(to_string(backend())) + " device";
  const auto attach = [](Runtime& runtime, const ControllerOptions& options) {
    return thrown_by([&] { const Controller mock(runtime, options); });
  };
  check_error(attach(real.runtime, {.seed = 1}), ErrorCode::invalid_argument, kind);

  Staged staged({.seed = 1});
  check_error(thrown_by([&] { staged.mock.hold(real.gpu.stream()); }), ErrorCode::invalid_argument,
              kind);
  check_error(thrown_by([&] { staged.mock.inject(Fault::slow_plan, {.nth = 0}); }),
              ErrorCode::invalid_argument, "nth");
  check_error(attach(staged.runtime, {}), ErrorCode::invalid_argument, "controller already");
  Runtime fresh;
  check_error(attach(fresh, {.seed = 2}), ErrorCode::unsupported, "seed");
  check_error(attach(fresh, {.memory_bytes = 0}), ErrorCode::invalid_argument, "memory_bytes");
  attach(fresh, {.devices = 0}).value();
  check_error(fresh.open(), ErrorCode::no_device);
}

}  // namespace
}  // namespace cuactor::test::controller_tests

#include <testing_manual.inc>
