// Restarts within the process, kept tensors, and health.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#if CUACTOR_WITH_CUDA
#include <cudnn.h>
#endif

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/messages/custom/custom.hpp>

#include "messages/custom/samples.hpp"
#include "support/graphs.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"

namespace cuactor::test::supervision_tests {
namespace {

using detail::Handles;
using namespace std::chrono_literals;

/// A hook that holds the restart until it is released.
struct SlowRestart {
  explicit SlowRestart(const Device& gpu) {
    gpu.on_restart([released = release.get_future().share()](const Stream&) {
      released.wait();
      return Result<void>{};
    });
  }
  std::promise<void> release;
};

/// Fails unless the cuDNN handle launches on its stream. With `spoil`, it then no longer does.
struct UseHandle {
  static constexpr const char* name = "UseHandle";
  bool spoil = false;
  static void describe(Description& /*description*/) {}
  void run_on_mock(MockLaunch& /*launch*/) const {}
#if CUACTOR_WITH_CUDA
  Result<void> run_on_cuda(CudaLaunch& launch) const {
    cudaStream_t bound = nullptr;
    cudnnGetStream(launch.cudnn(), &bound);
    if (spoil) {
      cudnnSetStream(launch.cudnn(), nullptr);
    }
    return bound == launch.stream() ? Result<void>{} : Error{};
  }
#endif
};

TEST_CASE_METHOD(Streams, "A stream's new actor has a new handle, and buffers stay valid",
                 "[device][in-process]") {
  const auto x = filled<float>(a, {4}, 2);
  CHECK(succeeds(a.send(UseHandle{.spoil = true})));
  CHECK(succeeds(a.send(UseHandle{})) == (backend() == Backend::mock));
  Handles::record(a).actor().kill();
  REQUIRE(eventually([&] { return gpu.health().restarts == 1; }));
  CHECK(succeeds(a.send(UseHandle{})));
  CHECK(holds_only(a, x, 2.0F));
  CHECK(gpu.health().generation == 1);
  CHECK(gpu.health().state == DeviceState::ready);
}

TEST_CASE_METHOD(Streams, "A dead ContextActor makes a new generation, and all older handles stale",
                 "[device][in-process]") {
  const auto old = filled<float>(a, {2}, 1);
  const Module module = compiled(gpu, {.source = scale_source});
  const Graph graph =
      recorded(a, [](const Recorder& to) { static_cast<void>(to.download(to.zeros<float>({2}))); });
  const Event start({.timing = true});
  const Event end({.timing = true});
  a.record(start).get().value();
  restart(gpu);

  const Health health = gpu.health();
  CHECK(health.generation == 2);
  check_error(&health.error.value(), ErrorCode::device_lost, "its ContextActor died");
  const auto fresh = b.zeros<float>({2});
  check_error(b.send(Copy<float>{old, fresh}).get(), ErrorCode::stale_handle,
              "Copy: source is from generation 1, but the device has restarted as generation 2");
  check_error(b.download(fresh).get(), ErrorCode::dependency_failed);
  check_error(a.send(Fill<float>{old, 0}).get(), ErrorCode::stale_handle);
  check_error(gpu.keep(old), ErrorCode::stale_handle);
  check_error(a.send(graph).get(), ErrorCode::stale_handle, "Graph: it is from generation 1");
  const auto call = scale_of(module)(LaunchConfig::linear(2), a.zeros<float>({2}), fresh, 1.0F, 2);
  check_error(a.send(call).get(), ErrorCode::stale_handle, "its module is from generation 1");
  CHECK(succeeds(b.wait(start)));
  b.record(end);
  check_error(end.time_since(start).get(), ErrorCode::stale_handle);

  check_scales(gpu, compiled(gpu, {.source = scale_source}));
  CHECK(holds_only(c, filled<float>(a, {2}, 5), 5.0F));
}

TEST_CASE_METHOD(Streams,
                 "What has started finishes before the next generation, and the rest fails",
                 "[device][in-process]") {
  const auto x = a.zeros<float>({4});
  Gate gate(gpu, a);
  std::vector<Future<void>> sent(500);
  std::ranges::generate(sent, [&] { return add_one(a, x); });
  const auto never_allocated = a.zeros<float>({4});
  REQUIRE(eventually([&] { return Handles::record(a).in_flight().size() > 1; }));
  fail_generation(gpu);
  check_error(sent.back().get(), ErrorCode::device_lost, "the device failed, and is restarted");
  const auto held = b.download(filled<float>(b, {4}, 3));
  CHECK(stays_pending(held));
  CHECK(gpu.status().has_value());
  CHECK(gpu.health().in_flight.front() == RequestInFlight{a.id(), "", "Gate"});
  gate.open();
  CHECK(succeeds(sent.front()));
  CHECK(held.get().value() == Floats(4, 3));
  check_error(a.download(never_allocated).get(), ErrorCode::stale_handle);
}

TEST_CASE_METHOD(Streams, "A kept tensor is allocated again, and marked until it is rewritten",
                 "[device]") {
  const auto x = filled<float>(a, {4}, 1);
  const auto front = x.slice(0, 0, 2);
  gpu.keep(front).value();
  gpu.keep(x).value();
  for (int round = 0; round < 2; ++round) {
    restart(gpu);
    const auto lost = b.download(x).get();
    check_error(lost, ErrorCode::dependency_failed, "its contents were lost in a restart");
    CHECK(lost.error().cause->code == ErrorCode::stale_handle);
    a.send(Fill<float>{front, 7});
    CHECK(holds_only(b, front, 7.0F));
    check_error(b.download(x).get(), ErrorCode::dependency_failed);
    CHECK(gpu.statistics().live_bytes == 16);
  }
  check_error(gpu.keep(Tensor<float>{}), ErrorCode::invalid_argument, "is not set");
  check_error(gpu.keep(TestDevice().gpu.zeros<float>({1})), ErrorCode::invalid_argument,
              "another device");
}

TEST_CASE_METHOD(Streams, "Hooks reload kept tensors before the held requests go on", "[device]") {
  const auto weights = filled<float>(a, {4}, 1);
  gpu.keep(weights).value();
  SlowRestart slow(gpu);
  std::function<Result<void>(const Stream&)> reload;
  SECTION("on the hook's stream, from another thread") {
    reload = [&](const Stream& stream) {
      return std::async([&] { return stream.send(Fill<float>{weights, 9}).get(); }).get();
    };
  }
  SECTION("on any stream") {
    reload = [&](const Stream&) { return c.send(Fill<float>{weights, 9}).get(); };
  }
  SECTION("in a continuation") {
    reload = [&](const Stream&) {
      return gpu.default_stream()
          .synchronize()
          .then([&](const Result<void>&) { return b.send(Fill<float>{weights, 9}); })
          .get();
    };
  }
  gpu.on_restart(reload);
  gpu.on_restart([](const Stream&) -> Result<void> { throw std::runtime_error("cancelled"); })
      .cancel();

  fail_generation(gpu);
  const auto y = b.zeros<float>({4});
  b.send(Copy<float>{weights, y});
  add_one(a, y);
  const auto values = c.download(y);
  CHECK(stays_pending(values));
  CHECK(gpu.health().state == DeviceState::restarting);
  slow.release.set_value();
  CHECK(values.get().value() == Floats(4, 10));
  CHECK(gpu.health().state == DeviceState::ready);
  CHECK_FALSE(gpu.health().hook_error.has_value());
}

TEST_CASE_METHOD(Streams, "A hook can write a tensor that was made during the restart",
                 "[device]") {
  SlowRestart slow(gpu);
  Tensor<float> late;
  gpu.on_restart([&](const Stream& stream) { return stream.send(Fill<float>{late, 3}).get(); });
  fail_generation(gpu);
  late = a.zeros<float>({4});
  add_one(a, late);
  slow.release.set_value();
  CHECK(holds_only(a, late, 4.0F));
}

TEST_CASE_METHOD(Streams, "A hook can shut the runtime down", "[device]") {
  gpu.on_restart([&](const Stream&) {
    runtime.shutdown();
    return Result<void>{};
  });
  fail_generation(gpu);
  CHECK(eventually([&] { return gpu.health().state == DeviceState::shut_down; }));
}

TEST_CASE_METHOD(Streams, "A hook that fails shows in health, and its tensors stay marked",
                 "[device]") {
  const auto weights = a.zeros<float>({4});
  gpu.keep(weights).value();
  gpu.on_restart([](const Stream&) -> Result<void> { throw std::runtime_error("no such file"); });
  restart(gpu);
  const Health health = gpu.health();
  check_error(&health.hook_error.value(), ErrorCode::exception, "on_restart: no such file");
  check_error(a.download(weights).get(), ErrorCode::dependency_failed);
}

TEST_CASE_METHOD(Streams, "A failure during a hook starts another restart", "[device]") {
  const auto weights = a.zeros<float>({4});
  gpu.keep(weights).value();
  std::atomic<int> calls{0};
  gpu.on_restart([&](const Stream& stream) {
    if (++calls == 1) {
      fail_generation(gpu);
    }
    return stream.send(Fill<float>{weights, 4}).get();
  });
  fail_generation(gpu);
  CHECK(holds_only(a, weights, 4.0F));
  CHECK(calls == 2);
  CHECK(gpu.health().generation == 3);
}

TEST_CASE("The held queue is bounded, and the hooks get past the bound", "[device]") {
  const Streams s({.queue = {.requests = 8}});
  const auto x = s.a.zeros<float>({4});
  s.gpu.keep(x).value();
  SlowRestart slow(s.gpu);
  s.gpu.on_restart([&](const Stream& stream) {
    for (int request = 0; request < 100; ++request) {
      stream.send(Fill<float>{x, 1});
    }
    s.a.send(Fill<float>{x, 5});
    s.a.try_send(Fill<float>{x, 6}).value();
    return x.ready().then([&](const Result<void>&) { return s.a.send(Fill<float>{x, 2}); }).get();
  });
  x.ready().get().value();
  fail_generation(s.gpu);
  for (int request = 0; request < 7; ++request) {
    add_one(s.a, x);
  }
  std::stop_source stop;
  const auto cancelled =
      s.a.send(Fill<float>{s.b.zeros<float>({1}), 0}, {.stop = stop.get_token()});
  check_error(s.a.try_send(Fill<float>{x, 0}), ErrorCode::overloaded);
  const auto y = s.b.zeros<float>({4});
  call_in_actor([&] {
    for (int request = 0; request < 100; ++request) {
      s.a.send(Fill<float>{y, 0});
    }
  });
  CHECK(s.a.load().requests == 9);  // With one mark.
  stop.request_stop();
  check_error(cancelled.get(), ErrorCode::cancelled);
  slow.release.set_value();
  CHECK(holds_only(s.a, x, 9.0F));
}

TEST_CASE("Too many restarts lose the device", "[device]") {
  SECTION("three in a minute, by default, of any actor") {
    const Streams s;
    restart(s.gpu);
    restart(s.gpu);
    s.a.synchronize().get().value();
    Handles::record(s.a).actor().kill();
    REQUIRE(eventually([&] { return s.gpu.health().restarts == 3; }));
    CHECK(succeeds(s.a.synchronize()));
    fail_generation(s.gpu);
    CHECK(s.gpu.health().state == DeviceState::lost);
    check_error(s.b.synchronize().get(), ErrorCode::device_lost, "more than 3 restarts in 60 s");
  }
  SECTION("older ones are forgotten") {
    const Streams s({.supervision = {.most_restarts = 1, .restart_period = 1ms}});
    for (int round = 0; round < 4; ++round) {
      restart(s.gpu);
      std::this_thread::sleep_for(2ms);
    }
    CHECK(s.gpu.health().generation == 5);
  }
}

TEST_CASE("A restart that hangs loses the device, and fails what it holds", "[device]") {
  const Streams s({.supervision = {.restart_limit = 50ms}});
  const SlowRestart slow(s.gpu);
  fail_generation(s.gpu);
  check_error(s.a.synchronize().get(), ErrorCode::device_lost, "restart_limit");
}

TEST_CASE_METHOD(Streams, "Shutdown during a restart drains or cancels the held requests",
                 "[device]") {
  SlowRestart slow(gpu);
  fail_generation(gpu);
  const auto held = a.download(a.zeros<float>({4}));
  const bool drain = GENERATE(true, false);
  const std::jthread releaser([&] {
    static_cast<void>(held.wait_for(drain ? moment : patience));
    slow.release.set_value();
  });
  runtime.shutdown({.drain = drain});
  REQUIRE(held.ready());
  if (drain) {
    CHECK(held.get().value() == Floats(4, 0));
  } else {
    check_error(held.get(), ErrorCode::shut_down);
  }
}

TEST_CASE("Watchers see each change of health once, in order", "[device]") {
  Streams s;
  std::vector<std::pair<DeviceState, std::uint64_t>> seen;
  s.gpu.watch_health([&](const Health& now) {
    if (now.state == DeviceState::restarting) {
      static_cast<void>(s.a.synchronize().get());  // Until the next change.
    }
  });
  s.gpu.watch_health([&](const Health& now) { seen.emplace_back(now.state, now.generation); });
  std::atomic<int> calls{0};
  const Subscription brief = s.gpu.watch_health([&](const Health&) { ++calls; });
  REQUIRE(eventually([&] { return calls == 1; }));
  brief.cancel();
  restart(s.gpu);
  s.runtime.shutdown();
  using enum DeviceState;
  CHECK(seen == decltype(seen){{ready, 1}, {restarting, 2}, {ready, 2}, {shut_down, 2}});
  CHECK(calls == 1);
}

TEST_CASE("A stream that makes no progress shows in health, but not one that waits for it",
          "[device]") {
  const Streams s({.supervision = {.stall_limit = 100ms}});
  const Client tenant = s.gpu.client({.name = "tenant"}).value();
  const auto x = tenant.zeros<float>({4});
  Gate gate(s.gpu, tenant);
  add_one(tenant, x);
  const auto follower = s.b.download(x);
  const std::vector<RequestInFlight> expected{{tenant.id(), "tenant", "Gate"}};
  REQUIRE(eventually([&] { return s.gpu.health().stalled == expected; }));
  CHECK_FALSE(follower.wait_for(200ms));
  const Health health = s.gpu.health();
  CHECK(health.stalled == expected);
  CHECK((std::ostringstream() << health).str() ==
        "stalled, generation 1; stalled: Gate on stream 8 (tenant)");
  CHECK(holds_only(s.c, s.c.zeros<float>({1}), 0.0F));
  gate.open();
  CHECK(eventually([&] { return s.gpu.health().state == DeviceState::ready; }));
}

TEST_CASE("A launch that blocks shows in health, also after a wait", "[device][in-process]") {
  struct Blocks {
    const char* name = "Blocks";
    Tensor<float> x;
    std::shared_future<void> released;
    void describe(Description& description) const { description.reads("x", x); }
    void run_on_cuda(CudaLaunch& /*launch*/) const { released.wait(); }
    void run_on_mock(MockLaunch& /*launch*/) const { released.wait(); }
  };
  const Streams s({.launch_window = 1, .supervision = {.stall_limit = 50ms}});
  std::promise<void> release;
  {
    const Gate gate(s.gpu, s.a);
    CHECK(stays_pending(
        s.b.send(Blocks{.x = s.a.zeros<float>({1}), .released = release.get_future()})));
  }
  CHECK(eventually([&] {
    return s.gpu.health().stalled == std::vector<RequestInFlight>{{s.b.id(), "", "Blocks"}};
  }));
}

TEST_CASE("Options under which nothing could work are refused") {
  Runtime runtime;
  const auto refused = [&](DeviceOptions options, std::string_view text) {
    options.backend = Backend::mock;
    check_error(runtime.open(options), ErrorCode::invalid_argument, text);
  };
  refused({.isolation = {.standby = true}}, "isolated is false");
  refused({.isolated = true, .isolation = {.hang_limit = 0ms}}, "hang_limit is 0 ms");
  refused({.supervision = {.stall_limit = -1ms}}, "stall_limit is -1 ms");
  refused({.queue = {.requests = 0}}, "queue.requests is 0");
}

}  // namespace
}  // namespace cuactor::test::supervision_tests
