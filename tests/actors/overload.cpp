// Bounded queues, clients, deadlines and cancellation.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <stop_token>
#include <thread>
#include <vector>

#include <cuactor/base/async/timers.hpp>
#include <cuactor/messages/custom/custom.hpp>

#include "support/graphs.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"

namespace cuactor::test::overload_tests {
namespace {

using namespace std::chrono_literals;
using Bytes = std::vector<std::uint8_t>;
using Clock = std::chrono::steady_clock;

constexpr std::size_t mebibyte = 1 << 20;

/// A gated stream whose queue is full.
struct FullQueue : Streams {
  FullQueue() : Streams({.queue = {.requests = 4}}), x(a.zeros<float>({4})), gate(gpu, a) {
    REQUIRE(eventually([&] { return a.load().requests == 1; }));
    while (a.load().requests < 4) {
      static_cast<void>(a.synchronize());
    }
  }
  Tensor<float> x;
  Gate gate;
};

TEST_CASE_METHOD(TestDevice, "A full tenant is refused at once, and holds up nobody else",
                 "[device]") {
  // The gate takes one place.
  const QueueLimits limits =
      GENERATE(QueueLimits{65, 1024 * mebibyte}, QueueLimits{999, 64 * mebibyte});
  const Client a = gpu.client({.name = "a", .queue = limits}).value();
  const Client b = gpu.client({.name = "b", .queue = limits}).value();
  const auto x = a.zeros<std::uint8_t>({mebibyte});
  auto spare = b.zeros<float>({1024});
  spare.ready().get().value();
  a.send(CopyFromHost<std::uint8_t>{Bytes(mebibyte), x}).get().value();
  Gate gate(gpu, a);

  std::stop_source stop;
  std::vector<Future<HostBuffer<std::uint8_t>>> accepted;
  HostBuffer<std::uint8_t> host;
  std::size_t refused = 0;
  for (int attempt = 0; attempt < 10000; ++attempt) {
    host = host.empty() ? Bytes(mebibyte, 1) : std::move(host);
    auto sent = a.try_send(CopyFromHost<std::uint8_t>{std::move(host), x},
                           {.stop = attempt == 62 ? stop.get_token() : std::stop_token{}});
    host = sent ? HostBuffer<std::uint8_t>{} : take_host_buffer<std::uint8_t>(sent.error()).value();
    if (sent) {
      accepted.push_back(std::move(sent).value());
    } else {
      refused += sent.error().code == ErrorCode::overloaded ? 1 : 0;
    }
  }
  CHECK(accepted.size() == 64);
  CHECK(refused == 9936);
  CHECK(a.load().bytes == 64 * mebibyte);

  CHECK(holds_only(b, spare, 0.0F));
  spare = {};
  CHECK(b.live_bytes() == 0);
  stop.request_stop();
  check_error(accepted[62].get(), ErrorCode::cancelled);
  CHECK(gpu.health().state == DeviceState::ready);

  gate.open();
  CHECK(holds_only(b, x, std::uint8_t{1}));  // No refusal has marked it.
  CHECK(eventually([&] { return a.load().requests == 0; }));
  CHECK(a.load().bytes == 0);
}

TEST_CASE_METHOD(FullQueue, "A thread waits for room, in line, and nothing is lost", "[device]") {
  auto sender = std::async([&] {
    for (int request = 0; request < 1000; ++request) {
      add_one(a, x);
      if (a.load().requests > 4) {
        return false;
      }
    }
    return true;
  });
  CHECK(sender.wait_for(moment) == std::future_status::timeout);
  check_error(a.try_send(Fill<float>{x, 0}), ErrorCode::overloaded,
              "Fill: the queue is full, with 4 of 4 requests");
  gate.open();
  CHECK(sender.get());
  CHECK(holds_only(a, x, 1000.0F));
}

TEST_CASE_METHOD(FullQueue, "A wait for room ends with its deadline, its stop or the runtime",
                 "[device]") {
  std::stop_source stop;
  SendOptions options{.stop = stop.get_token()};
  ErrorCode expected = ErrorCode::cancelled;
  std::function<void()> end = [&] { stop.request_stop(); };
  SECTION("stop") {}
  SECTION("deadline") {
    options = {.deadline = Clock::now() + moment};
    expected = ErrorCode::deadline_exceeded;
  }
  SECTION("shutdown") {
    end = [&] { runtime.shutdown({.timeout = 0ms}); };
    expected = ErrorCode::shut_down;
  }
  auto sender = std::async([&] { return a.send(Fill<float>{x, 1}, options).get(); });
  static_cast<void>(sender.wait_for(moment));
  end();
  check_error(sender.get(), expected);
  gate.open();
  check_error(b.download(x).get(),
              expected == ErrorCode::shut_down ? expected : ErrorCode::dependency_failed);
}

TEST_CASE_METHOD(FullQueue, "Actors and continuations are refused instead of blocked", "[device]") {
  const auto y = b.zeros<float>({4});
  Result<void> first;
  Future<std::vector<float>> chained;
  Future<void> ordered;
  const auto flood = [&] {
    first = a.send(Fill<float>{x, 1}).get();
    chained = b.download(x);
    for (int request = 0; request < 1000; ++request) {
      a.send(Copy<float>{a.zeros<float>({4}), y});
      a.send(Fill<float>{a.uninitialized<float>({4}), 1});
    }
    const Event event;
    a.record(event);
    ordered = b.wait(event);
  };
  SECTION("a continuation") {
    y.ready().then([&](const Result<void>&) { flood(); }).get().value();
  }
  SECTION("an actor of the application") {
    call_in_actor(flood);
  }
  check_error(first, ErrorCode::overloaded);
  CHECK(a.load().requests == 7);  // With one mark for each of x and y, and the event.
  gate.open();
  check_error(chained.get(), ErrorCode::dependency_failed, "Fill: the queue is full");
  check_error(b.download(y).get(), ErrorCode::dependency_failed, "Copy: the queue is full");
  CHECK(succeeds(ordered));
}

TEST_CASE_METHOD(FullQueue, "An invalid request waits for no room, and marks each region once",
                 "[device]") {
  const auto ring = b.zeros<float>({2000});
  for (int request = 0; request < 6000; ++request) {
    a.send(Copy<float>{x, ring.slice(0, request % 2000, (request % 2000) + 1)});
  }
  CHECK(a.load().requests == 2004);
  gate.open();
  check_error(b.download(ring.slice(0, 1999, 2000)).get(), ErrorCode::dependency_failed);
}

TEST_CASE("A copy that is larger than the bound goes alone", "[device]") {
  const Streams s({.queue = {.bytes = 100}});
  const auto x = s.a.upload<float>({1000}, std::vector<float>(1000, 2));
  CHECK(holds_only(s.a, x, 2.0F));
}

TEST_CASE_METHOD(Streams, "try_send gives any refusal at once, and marks nothing", "[device]") {
  const auto x = filled<float>(a, {4}, 1);
  check_error(a.try_send(Copy<float>{a.zeros<float>({5}), x}), ErrorCode::invalid_argument);
  check_error(a.try_send(Alloc<float>{.shape = {-1}}), ErrorCode::invalid_argument);
  CHECK(holds_only(a, x, 1.0F));
  const Tensor<float> y = a.try_send(Alloc<float>{.shape = {4}}).value().get().value();
  const Graph graph = recorded(a, [&](const Recorder& to) {
    CHECK(to.try_send(Copy<float>{x, y}, {.deadline = Clock::now()}).has_value());
  });
  CHECK(succeeds(b.try_send(graph, {.deadline = Clock::now() + 1h}).value()));
  CHECK(holds_only(a, y, 1.0F));
  runtime.shutdown();
  check_error(a.try_send(Fill<float>{x, 1}), ErrorCode::shut_down);
}

TEST_CASE_METHOD(TestDevice, "A client's memory limit fails that client alone", "[device]") {
  const Client small = gpu.client({.name = "small", .memory_limit = mebibyte}).value();
  auto first = small.zeros<std::uint8_t>({mebibyte - 100});
  check_error(small.zeros<std::uint8_t>({101}).ready().get(), ErrorCode::out_of_memory,
              "101 bytes of device memory were requested, but 100 are available to client small");
  check_error(small.record_graph([](const Recorder& to) { filled<float>(to, {999}, 1); }).get(),
              ErrorCode::out_of_memory, "client small");
  CHECK(succeeds(gpu.zeros<std::uint8_t>({4 * mebibyte}).ready()));
  CHECK(small.live_bytes() == mebibyte - 100);
  SECTION("a freed tensor makes room") {
    first = {};
  }
  SECTION("a stale one does too") {
    restart(gpu);
  }
  const auto second = small.zeros<std::uint8_t>({mebibyte});
  CHECK(succeeds(second.ready()));
  gpu.keep(second).value();
  restart(gpu);
  CHECK(small.live_bytes() == mebibyte);
}

TEST_CASE_METHOD(TestDevice, "A client's name and limits last as long as its handles", "[device]") {
  check_error(gpu.client({}), ErrorCode::invalid_argument, "name is empty");
  check_error(gpu.client({.name = "a", .queue = QueueLimits{1, 0}}), ErrorCode::invalid_argument,
              "queue.bytes is 0");
  std::size_t id = 0;
  {
    const Client a = gpu.client({.name = "a", .memory_limit = 4}).value();
    id = a.id();
    CHECK(a.name() == "a");
    check_error(gpu.client({.name = "a"}), ErrorCode::invalid_argument, "named a already");
  }
  const Stream next = gpu.dedicated_stream();
  CHECK(next.id() == id);
  CHECK(succeeds(next.zeros<float>({4}).ready()));
  CHECK(gpu.client({.name = "a"}).has_value());
}

TEST_CASE("What has not started never runs, and what has keeps its memory", "[device]") {
  const Streams s({.launch_window = 2});  // The gate, and one more.
  const Client a = s.gpu.client({.name = "a"}).value();
  auto x = a.zeros<std::uint8_t>({4 * mebibyte});
  const auto counter = filled<float>(s.b, {1}, 0);
  counter.ready().get().value();
  a.send(Fill<std::uint8_t>{x, 0}).get().value();
  Gate gate(s.gpu, a);

  std::stop_source stop;
  const std::string how = GENERATE("cancel", "deadline", "drop");
  const std::uint64_t launched = s.gpu.statistics().requests_launched;
  SendOptions options{.stop = stop.get_token()};
  if (how == "deadline") {
    options = {.deadline = Clock::now() + 300ms};
  }
  Future<void> started = a.send(Fill<std::uint8_t>{x, 0xAA}, options);
  REQUIRE(eventually([&] { return s.gpu.statistics().requests_launched > launched; }));
  Future<void> queued = a.send(Fill<float>{counter, 1}, options);
  x = {};
  if (how == "drop") {
    started = queued = {};
  } else {
    stop.request_stop();
    check_error(queued.get(),
                how == "cancel" ? ErrorCode::cancelled : ErrorCode::deadline_exceeded);
    CHECK(stays_pending(started));
  }
  const auto other = filled<std::uint8_t>(s.b, {4 * mebibyte}, 0x55);
  s.b.synchronize().get().value();
  CHECK(a.live_bytes() == 4 * mebibyte);

  gate.open();
  a.synchronize().get().value();
  CHECK(a.live_bytes() == 0);
  CHECK(holds_only(s.b, other, std::uint8_t{0x55}));
  if (how != "drop") {
    CHECK(succeeds(started));
    check_error(s.b.download(counter).get(), ErrorCode::dependency_failed, "before it started");
    s.b.send(ClearFailure<float>{counter});
  }
  CHECK(holds_only(s.b, counter, how == "drop" ? 1.0F : 0.0F));
}

TEST_CASE_METHOD(Streams, "A request that is given up before it is sent never runs", "[device]") {
  const auto x = a.zeros<float>({4});
  const std::stop_source stop;
  stop.request_stop();
  const auto upload =
      a.send(CopyFromHost<float>{std::vector<float>(4, 1), x}, {.stop = stop.get_token()});
  REQUIRE(upload.ready());
  CHECK(take_host_buffer<float>(upload.get().error()).value().size() == 4);
  check_error(a.send(Alloc<float>{.shape = {4}}, {.deadline = Clock::now()}).get(),
              ErrorCode::deadline_exceeded);
  a.send(ClearFailure<float>{x});
  CHECK(holds_only(a, x, 0.0F));
}

TEST_CASE("A deadline ends the wait for a plan, and frees the stream", "[device][in-process]") {
  PlanBuilds builds;
  const Streams s;
  const auto x = s.a.zeros<float>({4});
  builds.hold = true;
  const auto late = planned(s.a, x, builds, 0, {.deadline = Clock::now() + moment});
  check_error(late.get(), ErrorCode::deadline_exceeded);
  for (int request = 0; request < 20; ++request) {
    s.a.send(ClearFailure<float>{x});
    check_error(planned(s.a, x, builds, 0, {.deadline = Clock::now() + 2ms}).get(),
                ErrorCode::deadline_exceeded);
  }
  CHECK(builds.started == 1);
  CHECK(holds_only(s.a, s.a.zeros<float>({4}), 0.0F));
  s.a.send(ClearFailure<float>{x});
  const auto again = planned(s.a, x, builds);
  builds.hold = false;
  CHECK(succeeds(again));
  CHECK(holds_only(s.a, x, 1.0F));
  CHECK(eventually([&] { return builds.plans_alive == 1; }));
}

TEST_CASE_METHOD(Streams, "A withdrawn replay's capture holds up no other stream",
                 "[device][in-process]") {
  struct SlowToCapture {
    const char* name = "SlowToCapture";
    Tensor<float> x;
    std::function<void()> wait;
    void describe(Description& description) const { description.updates("x", x); }
    void run_on_cuda(CudaLaunch& /*launch*/) const { wait(); }
    void run_on_mock(MockLaunch& /*launch*/) const { wait(); }
  };
  std::atomic<bool> hold{false};
  const auto x = a.zeros<float>({1});
  const Graph graph = recorded(a, [&](const Recorder& to) {
    to.send(SlowToCapture{.x = x, .wait = [&] { eventually([&] { return !hold; }); }});
  });
  hold = true;
  for (const Stream& stream : {a, b}) {
    const auto late =
        stream.send(graph.rebind(x, stream.zeros<float>({1})), {.deadline = Clock::now() + moment});
    CHECK(late.wait_for(patience / 2));
    check_error(late.get(), ErrorCode::deadline_exceeded);
  }
  hold = false;
  runtime.shutdown();
}

TEST_CASE("Cancels that race with launches settle each request once, one way or the other",
          "[device]") {
  const Streams s({.launch_window = 2});
  const auto x = s.a.zeros<float>({2000});
  std::vector<Future<void>> sent;
  for (int index = 0; index < 2000; ++index) {
    std::stop_source stop;
    sent.push_back(
        s.a.send(Fill<float>{x.slice(0, index, index + 1), 1}, {.stop = stop.get_token()}));
    static_cast<void>(sent.back().wait_for((index % 40) * 1us));
    stop.request_stop();
  }
  s.a.send(ClearFailure<float>{x});
  const std::vector<float> values = read(s.a, x);
  std::vector<float> expected;
  expected.reserve(sent.size());
  for (const Future<void>& future : sent) {
    expected.push_back(future.get()                                        ? 1
                       : future.get().error().code == ErrorCode::cancelled ? 0
                                                                           : -1);
  }
  CHECK(values == expected);
}

TEST_CASE("Finished requests leave no timers, and do not delay the shutdown") {
  auto device = std::make_unique<TestDevice>();
  const auto x = device->gpu.zeros<float>({1});
  const std::size_t timers = detail::Timers::of_process().size();
  Future<void> last;
  for (int request = 0; request < 100'000; ++request) {
    last = device->gpu.send(Fill<float>{x, 1}, {.deadline = Clock::now() + 1h});
  }
  last.get().value();
  CHECK(detail::Timers::of_process().size() <= timers + 1);  // The watchdog's comes and goes.
  const Clock::time_point start = Clock::now();
  device.reset();
  CHECK(Clock::now() - start < 2s);
}

}  // namespace
}  // namespace cuactor::test::overload_tests
