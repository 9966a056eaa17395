// An isolated device gets a new worker, and carries on.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/elementwise.hpp>

#include "support/graphs.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::recovery_tests {
namespace {

using namespace std::chrono_literals;

const std::string kernels_source = R"(
  extern "C" __global__ void twice_if_positive(const float* x, float* y) {
    assert(x[threadIdx.x] > 0);
    y[threadIdx.x] = 2 * x[threadIdx.x];
  })";

[[maybe_unused]] const bool registered = [] {
  worker_registry().add_twin<In<float>, Out<float>>(
      "twice_if_positive", [](const LaunchConfig& config, const float* x, float* y) {
        std::transform(x, x + config.block.x, y, [](float value) {
          return value > 0 ? 2 * value : throw std::runtime_error("an assert failed");
        });
      });
  return true;
}();

auto load_twice(const Device& gpu) {
  const Module module = gpu.compile({.source = kernels_source}).get().value();
  return module.kernel<In<float>, Out<float>>("twice_if_positive").value();
}

constexpr LaunchConfig four_threads{.grid = {1}, .block = {4}};

TEST_CASE("A failed worker fails every pending future, and the next one takes over", "[device]") {
  const bool standby = GENERATE(false, true);
  const std::string how = GENERATE("fault", "assert", "kill", "stop");
  CAPTURE(standby, how);
  const Streams s(isolated({.isolation = {.standby = standby,
                                          .hang_limit = how != "stop"                ? 60s
                                                        : backend() == Backend::cuda ? 6s
                                                                                     : 1s}}));
  const auto twice = load_twice(s.gpu);
  const auto x = s.b.zeros<float>({4});
  s.a.send(twice(four_threads, filled<float>(s.a, {4}, 1), x)).get().value();
  HostBuffer<float> pinned = s.gpu.pinned<float>(4).value();
  const int worker = s.gpu.health().worker_process;

  const Gate gate(s.gpu, s.b);
  std::vector<Future<void>> pending(50);
  std::ranges::generate(pending, [&] { return add_one(s.b, x); });
  const auto download = s.b.send(CopyToHost<float>{x, std::move(pinned)});
  if (how == "fault") {
    pending.push_back(fault(s.a));
  } else if (how == "assert") {
    pending.push_back(s.a.send(twice(four_threads, s.a.zeros<float>({4}), s.a.zeros<float>({4}))));
  } else {
    signal_worker(s.gpu, how == "kill" ? SIGKILL : SIGSTOP);
  }
  CHECK(count_errors(pending, ErrorCode::device_lost) == pending.size());
  check_error(download.get(), ErrorCode::device_lost,
              how == "fault"    ? (backend() == Backend::cuda ? "illegal" : "null pointer")
              : how == "assert" ? "assert"
              : how == "kill"   ? "signal 9"
                                : "hang_limit");
  check_error(s.a.download(x).get(), ErrorCode::stale_handle);

  pinned = take_host_buffer<float>(download.get().error()).value();
  std::ranges::fill(pinned, 3.0F);
  const auto y = s.b.zeros<float>({4});
  const auto z = s.b.zeros<float>({4});
  s.b.send(CopyFromHost<float>{std::move(pinned), y});
  s.a.send(twice(four_threads, y, z));
  CHECK(holds_only(s.c, z, 6.0F));
  const Health health = s.gpu.health();
  CHECK(health.state == DeviceState::ready);
  CHECK(health.generation == 2);
  CHECK(std::ranges::count(health.in_flight, RequestInFlight{s.b.id(), "", "Gate"}) == 1);
  CHECK(health.worker_process != worker);
  CHECK(kill(worker, 0) != 0);
}

TEST_CASE("Graphs over kept tensors are rebuilt, with their kernels, plans and constants",
          "[device]") {
  const Streams s(isolated({.isolation = {.standby = true}}));
  const auto twice = load_twice(s.gpu);
  const auto x = filled<float>(s.a, {1, 1, 2, 2}, 1);
  const auto w = filled<float>(s.a, {1, 1, 1, 1}, 3);
  s.gpu.keep(w).value();
  s.gpu.on_restart([&](const Stream& stream) { return stream.send(Fill<float>{w, 5}).get(); });
  const Graph graph = recorded(s.a, [&](const Recorder& to) {
    const auto y = to.uninitialized<float>(x.shape());
    const auto z = to.uninitialized<float>(x.shape());
    to.send(ConvForward<float>{.x = x, .w = w, .y = y});
    to.send(twice(four_threads, y, z));
    to.send(Add<float>{z, to.upload<float>(x.shape(), {1, 2, 3, 4}), y});
    static_cast<void>(to.download(y));
  });
  const auto run = [&](const Graph& replayed) {
    return s.b.send(replayed).get().value().download<float>().value();
  };
  CHECK(run(graph) == std::vector<float>{7, 8, 9, 10});

  for (int round = 0; round < 2; ++round) {
    check_error(fault(s.a).get(), ErrorCode::device_lost);
    const auto fresh = filled<float>(s.b, x.shape(), 2);
    CHECK(run(graph.rebind(x, fresh)) == std::vector<float>{21, 22, 23, 24});
    check_error(s.b.send(graph).get(), ErrorCode::stale_handle, "x is from generation 1");
  }
}

TEST_CASE("A worker that dies while idle is replaced unprompted, until that is too often",
          "[device]") {
  const TestDevice device(isolated({.supervision = {.most_restarts = 1}}));
  const Device& gpu = device.gpu;
  signal_worker(gpu, SIGKILL);
  REQUIRE(
      eventually([&] { return gpu.health().generation == 2 && gpu.health().worker_process != 0; }));
  signal_worker(gpu, SIGKILL);
  REQUIRE(eventually([&] { return gpu.health().state == DeviceState::lost; }));
  check_error(gpu.status(), ErrorCode::device_lost, "more than 1 restarts");
}

TEST_CASE("A long backlog is no hang, nor is waiting for one", "[in-process]") {
  const Streams s(isolated({.isolation = {.hang_limit = 1s}}));
  const auto x = s.a.zeros<float>({4});
  std::vector<std::unique_ptr<Gate>> gates(8);
  std::ranges::generate(gates, [&] { return std::make_unique<Gate>(s.gpu, s.a, Gate::Queued{}); });
  add_one(s.a, x);
  const auto values = s.b.download(x);
  for (auto& gate : gates) {
    CHECK_FALSE(values.wait_for(200ms));
    gate.reset();
  }
  CHECK(succeeds(values));
  CHECK(s.gpu.health().generation == 1);
}

TEST_CASE("Shutdown ends a worker that hangs, in time", "[device]") {
  Streams s(isolated());
  const int worker = s.gpu.health().worker_process;
  signal_worker(s.gpu, SIGSTOP);
  const auto stuck = s.a.zeros<float>({1 << 20}).ready();
  const auto start = std::chrono::steady_clock::now();
  s.runtime.shutdown({.timeout = 100ms});
  CHECK(std::chrono::steady_clock::now() - start < 3s);
  check_error(stuck.get(), ErrorCode::shut_down);
  CHECK(kill(worker, 0) != 0);
}

}  // namespace
}  // namespace cuactor::test::recovery_tests
