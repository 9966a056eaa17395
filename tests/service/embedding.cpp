// The runtime as part of an application: its actor system, its logger, its CPU time.

#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <memory>
#include <optional>
#include <sstream>
#include <thread>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include "support/streams.hpp"

namespace cuactor::test {
namespace {

TEST_CASE("The runtime lives in the application's actor system, which its handles outlive",
          "[device]") {
  std::optional<Device> gpu;
  Tensor<float> x;
  {
    caf::actor_system_config config;
    caf::actor_system system(config);
    const std::size_t before = system.detached_actors();
    Runtime runtime{system};
    gpu = runtime.open({.backend = backend()}).value();
    CHECK(system.detached_actors() == before + 2);
    x = gpu->zeros<float>({4});
    CHECK(holds_only(gpu->stream(), x, 0.0F));
    CHECK(system.detached_actors() == before + 4);  // One more for each stream in use.
    system.await_all_actors_done();
  }
  check_error(gpu->download(x).get(), ErrorCode::shut_down);
}

TEST_CASE("The application's logger gets the log", "[device]") {
  std::ostringstream text;
  const auto logger = std::make_shared<spdlog::logger>(
      "app", std::make_shared<spdlog::sinks::ostream_sink_mt>(text));
  logger->set_level(spdlog::level::debug);
  PlanBuilds builds;
  {
    const TestDevice device({}, {.logger = logger});
    planned(device.gpu, device.gpu.zeros<float>({4}), builds);
  }
  CHECK(text.str().find("opened " + std::string(to_string(backend()))) != std::string::npos);
  CHECK(text.str().find("Planned: built a plan in") != std::string::npos);
}

TEST_CASE_METHOD(Streams, "An idle runtime uses next to no CPU time", "[device]") {
  std::this_thread::sleep_for(moment);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  // One spinning owner would use all 300 ms.
  CHECK(std::clock() - before < CLOCKS_PER_SEC * 30 / 1000);
  CHECK(succeeds(gpu.synchronize()));
}

TEST_CASE("A runtime can be made, used and destroyed on three threads that all live on") {
  std::optional<Runtime> runtime;
  std::atomic<int> stage{0};
  const auto step = [&](int own, const std::function<void()>& action) {
    return std::jthread([&stage, own, action] {
      eventually([&] { return stage == own; });
      action();
      ++stage;
      eventually([&] { return stage == 4; });
    });
  };
  const auto start = std::chrono::steady_clock::now();
  const std::array threads{
      step(0, [&] { runtime.emplace(); }),
      step(1, [&] { static_cast<void>(runtime->open({.backend = Backend::mock}).value()); }),
      step(2, [&] { runtime.reset(); })};
  CHECK(eventually([&] { return stage == 3; }));
  CHECK(std::chrono::steady_clock::now() - start < patience / 2);
  stage = 4;
}

TEST_CASE("A runtime can be moved, and the one that it replaces shuts down") {
  Runtime first;
  const Device kept = first.open({.backend = Backend::mock}).value();
  Runtime second;
  const Device replaced = second.open({.backend = Backend::mock}).value();
  second = std::move(first);
  CHECK(holds_only(kept, kept.zeros<float>({1}), 0.0F));
  check_error(replaced.status(), ErrorCode::shut_down);
}

}  // namespace
}  // namespace cuactor::test
