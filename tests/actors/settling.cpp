// Promise 1: every future settles exactly once, whatever happens.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>

#include "support/child.hpp"
#include "support/streams.hpp"

namespace cuactor::test::settling_tests {
namespace {

using detail::Handles;
using namespace std::chrono_literals;

/// Sends requests that each add 1 to `x`, and counts how often their continuations run.
struct Batch {
  Batch(const Sender& stream, const Tensor<float>& x, int count) {
    for (int request = 0; request < count; ++request) {
      futures.push_back(add_one(stream, x));
      futures.back().then([seen = continued](const Result<void>&) { ++*seen; });
    }
  }
  [[nodiscard]] bool each_continued_once() const {
    return eventually([&] { return *continued == futures.size(); });
  }

  std::vector<Future<void>> futures;
  std::shared_ptr<std::atomic<std::size_t>> continued =
      std::make_shared<std::atomic<std::size_t>>(0);
};

TEST_CASE_METHOD(Streams, "A future does not settle before the device has finished", "[device]") {
  const auto x = a.zeros<float>({4});
  Gate gate(gpu, a);
  const auto done = add_one(a, x);
  CHECK(stays_pending(done));
  gate.open();
  CHECK(succeeds(done));
}

TEST_CASE_METHOD(Streams, "A request that throws fails alone", "[device]") {
  check_error(throw_at_launch(a, a.zeros<float>({4})).get(), ErrorCode::exception,
              "Throw: thrown on purpose");
  CHECK(holds_only(a, a.zeros<float>({4}), 0.0F));
  CHECK(gpu.statistics().restarts == 0);
}

TEST_CASE_METHOD(Streams, "A stream's new actor finishes what the dead one left", "[device]") {
  const auto x = a.zeros<float>({4});
  Gate gate(gpu, a);
  const Batch batch(a, x, 1000);
  Handles::record(a).actor().kill();
  Handles::record(b).actor().kill();  // This one is idle.
  CHECK(eventually([&] { return gpu.statistics().restarts == 2; }));
  CHECK(stays_pending(batch.futures.front()));
  gate.open();
  CHECK(holds_only(b, x, 1000.0F));
  CHECK(batch.each_continued_once());
}

TEST_CASE("A device whose actors are gone settles all, and frees nothing early",
          "[device][in-process]") {
  const Streams streams({.supervision = {.most_restarts = 0}});
  const Device& gpu = streams.gpu;
  const Stream& a = streams.a;
  const Stream& b = streams.b;
  auto x = a.zeros<float>({1024});
  Gate gate(gpu, a);
  const std::uint64_t before = gpu.statistics().requests_launched;
  const Batch batch(a, x, 1000);
  const auto elsewhere = b.download(x);
  x = {};
  REQUIRE(eventually([&] { return gpu.statistics().requests_launched > before + 1; }));

  detail::DeviceRecord& device = Handles::record(gpu);
  SECTION("the ContextActor") {
    device.supervision().current()->context_actor().kill();
  }
  SECTION("the DeviceActor") {
    device.device_actor().kill();
  }
  SECTION("all of them at once") {
    device.supervision().current()->context_actor().kill();
    Handles::record(a).actor().kill();
    Handles::record(b).actor().kill();
    device.device_actor().kill();
  }
  SECTION("a stream's actor") {
    Handles::record(a).actor().kill();
  }
  REQUIRE(elsewhere.wait_for(patience));
  check_error(elsewhere.get(), ErrorCode::device_lost);
  check_error(batch.futures.back().get(), ErrorCode::device_lost);
  check_error(gpu.stream().synchronize().get(), ErrorCode::device_lost);
  CHECK(stays_pending(batch.futures.front()));
  CHECK(gpu.statistics().live_bytes >= 4096);
  gate.open();
  CHECK(succeeds(batch.futures.front()));
  CHECK(batch.each_continued_once());
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

/// `culprit` is the bad kernel's name, and `cause` a part of its error.
void check_fault(Streams& streams, const std::function<Future<void>()>& send_bad_kernel,
                 const std::string& culprit, std::string_view cause) {
  const Device& gpu = streams.gpu;
  const Stream& a = streams.a;
  const Stream& b = streams.b;
  std::atomic<int> losses{0};
  gpu.watch_health([&](const Health& now) { losses += now.state == DeviceState::lost ? 1 : 0; });
  const auto x = b.zeros<float>({16});
  const auto y = a.zeros<float>({16});
  const Gate held(gpu, b);
  const Batch batch(b, x, 200);
  Gate gate(gpu, a);
  const auto faulted = send_bad_kernel();
  const auto values = a.download(y);
  REQUIRE(eventually([&] { return Handles::record(a).in_flight().size() == 3; }));
  gate.open();

  REQUIRE(values.wait_for(2s));
  REQUIRE(batch.futures.back().wait_for(2s));
  check_error(values.get(), ErrorCode::device_lost);
  check_error(faulted.get(), ErrorCode::device_lost, culprit + ": the device is lost");
  CHECK(count_errors(batch.futures, ErrorCode::device_lost) == 200);
  CHECK(batch.each_continued_once());
  check_error(add_one(streams.c, x).get(), ErrorCode::device_lost);
  check_error(gpu.status(), ErrorCode::device_lost, cause);
  CHECK(gpu.statistics().restarts == 0);

  const Health health = gpu.health();
  CHECK(health.state == DeviceState::lost);
  check_error(&health.error.value(), ErrorCode::device_lost, "DeviceOptions::isolated");
  CHECK(std::ranges::count(health.in_flight, RequestInFlight{a.id(), "", culprit}) == 1);
  CHECK(std::ranges::count(health.in_flight, RequestInFlight{b.id(), "", "Gate"}) == 1);
  streams.runtime.shutdown();
  CHECK(losses == 1);
}

TEST_CASE_METHOD(Streams, "A kernel fault fails every pending future, unprompted",
                 "[.fault][in-process]") {
  check_fault(
      *this, [&] { return fault(a); }, "Fault",
      backend() == Backend::cuda ? "illegal" : "null pointer");
}

TEST_CASE_METHOD(Streams, "A device assert does too", "[.assert][in-process]") {
  const Module module =
      gpu.compile({.source = "__global__ void insist(int value) { assert(value > 0); }"})
          .get()
          .value();
  const auto insist =
      module.kernel<int>("insist").value().with_twin([](const LaunchConfig&, int value) {
        if (value <= 0) {
          throw std::runtime_error("an assert failed");
        }
      });
  a.send(insist(LaunchConfig::linear(1), 1)).get().value();
  check_fault(
      *this, [&] { return a.send(insist(LaunchConfig::linear(1), 0)); }, "insist", "assert");
}

TEST_CASE("The kernel fault tests pass, each in a process of its own", "[device][process]") {
  const ChildOutcome child = run_sibling(
      "cuactor-tests",
      {"--backend", std::string(to_string(backend())), GENERATE("[fault]", "[assert]")}, 90s);
  INFO(child.output);
  CHECK(child.status == 0);
  CHECK(child.output.find("All tests passed") != std::string::npos);
}

TEST_CASE_METHOD(Streams, "Shutdown finishes what was sent, and its continuations", "[device]") {
  const auto x = a.zeros<float>({4});
  const Batch first(a, x, 500);
  const Batch second(gpu.stream(), x, 500);
  const auto values = c.download(x);
  runtime.shutdown();
  REQUIRE(values.ready());
  CHECK(values.get().value() == std::vector<float>(4, 1000));
  CHECK(*first.continued + *second.continued == 1000);
  runtime.shutdown();
  check_error(runtime.open({.backend = backend()}), ErrorCode::shut_down);
}

TEST_CASE("Shutdown without draining fails what has not started", "[device]") {
  Streams s({.launch_window = 1});
  const auto x = s.a.zeros<float>({4});
  Gate gate(s.gpu, s.a);
  const Batch batch(s.a, x, 100);
  const auto elsewhere = s.b.download(x);
  const std::jthread opener([&] {
    static_cast<void>(batch.futures.back().wait_for(patience));
    gate.open();
  });
  s.runtime.shutdown({.drain = false});
  CHECK(count_errors(batch.futures, ErrorCode::shut_down) == 100);
  check_error(elsewhere.get(), ErrorCode::shut_down);
  CHECK(succeeds(gate.passed()));
}

TEST_CASE_METHOD(Streams, "Shutdown gives up on a hung device, but keeps the memory that it uses",
                 "[device][in-process]") {
  constexpr std::int64_t count = 4 << 20;
  auto x = a.zeros<float>({count});
  auto pinned = gpu.pinned<float>(count).value();
  Gate gate(gpu, a);
  const auto direct = a.send(CopyToHost<float>{x, std::move(pinned)});
  const auto half_launched = a.download(x);
  x = {};
  runtime.shutdown({.timeout = 200ms});

  REQUIRE(direct.ready());
  check_error(direct.get(), ErrorCode::shut_down);
  check_error(half_launched.get(), ErrorCode::shut_down);
  CHECK_FALSE(take_host_buffer<float>(direct.get().error()).has_value());
  CHECK(gpu.statistics().live_bytes >= 4 * count);
  gate.open();
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

TEST_CASE("Shutdown during a plan build settles the request that waits for it", "[device]") {
  PlanBuilds builds;
  Streams s;
  builds.hold = true;
  const auto waiting = planned(s.a, s.a.zeros<float>({4}), builds);
  REQUIRE(eventually([&] { return builds.started == 1; }));
  waiting.then([&](const Result<void>&) { builds.hold = false; });
  s.runtime.shutdown({.drain = false});
  check_error(waiting.get(), ErrorCode::shut_down);
  CHECK(builds.plans_alive == 0);
}

TEST_CASE("Requests that race with shutdown all settle", "[device]") {
  for (int round = 0; round < 20; ++round) {
    TestDevice device({.streams = 3});
    const auto x = device.gpu.zeros<float>({4});
    std::array<std::vector<Future<void>>, 3> sent;
    {
      std::vector<std::jthread> threads;
      threads.reserve(sent.size());
      for (auto& futures : sent) {
        threads.emplace_back([&] {
          while (device.gpu.status() && futures.size() < 500) {
            futures.push_back(add_one(device.gpu.stream(), x));
          }
        });
      }
      std::this_thread::sleep_for(round * 50us);
      device.runtime.shutdown({.drain = round % 2 == 0});
    }
    for (const auto& futures : sent) {
      CHECK(std::ranges::all_of(futures, [](const Future<void>& future) {
        return future.ready() &&
               (future.get() || future.get().error().code == ErrorCode::shut_down);
      }));
    }
  }
}

TEST_CASE("A continuation can destroy the runtime", "[device]") {
  auto device = std::make_shared<TestDevice>();
  const Device gpu = device->gpu;
  const auto destroyed = gpu.zeros<float>({4}).ready().then(
      [last = std::move(device)](const Result<void>&) mutable { last.reset(); });
  CHECK(destroyed.wait_for(patience / 2));
  check_error(gpu.status(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test::settling_tests
