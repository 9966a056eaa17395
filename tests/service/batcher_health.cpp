// How a batcher that lost its graphs in a restart shows in its device's health.

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/device_pool.hpp>
#include <cuactor/service/metrics.hpp>

#include "service/readings.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"

namespace cuactor::test::batcher_health_tests {
namespace {

using Floats = std::vector<float>;

/// A batcher whose model function can be broken or held up.
struct Fragile {
  Fragile(const Device& gpu, const std::string& name) {
    const auto model = [this, name](const Recorder& to, const Tensor<float>& batch) {
      eventually([&] { return !is_held; });
      if (is_broken) {
        throw std::runtime_error("no weights for " + name);
      }
      to.send(Add<float>{batch, batch, batch});
      return batch;
    };
    batcher = Batcher<float>::start(gpu, {.input_shape = {1}, .max_batch = 1, .name = name}, model)
                  .value();
  }

  std::atomic<bool> is_held{false};
  std::atomic<bool> is_broken{false};
  std::optional<Batcher<float>> batcher;
};

bool comes_to_print(const Device& gpu, const std::string& text) {
  return eventually([&] {
    std::ostringstream line;
    line << gpu.health();
    return line.str().find(text) != std::string::npos;
  });
}

TEST_CASE("Each batcher that cannot rebuild shows in health until it can or is dropped",
          "[device][batcher]") {
  const TestDevice device({.observing = {.label = "gpu"}});
  const Device& gpu = device.gpu;
  Fragile first(gpu, "first");
  Fragile second(gpu, "second");
  const Fragile sound(gpu, "sound");
  first.is_broken = second.is_broken = true;
  restart(gpu);
  REQUIRE(comes_to_print(gpu, "no weights for first"));
  REQUIRE(comes_to_print(gpu, "no weights for second"));
  CHECK(comes_to_print(gpu, "batcher second cannot rebuild its graphs: "));
  CHECK(sound.batcher->send(Floats{1}).get().value() == Floats{2});
  CHECK(gpu.health().state == DeviceState::degraded);
  CHECK(gpu.health().unready_batchers.size() == 2);
  CHECK(gpu.status().has_value());
  const auto samples = samples_of(prometheus_text(gpu));
  CHECK(samples.at(R"(cuactor_device_state{device="gpu",state="degraded"})") == 1);
  CHECK(samples.at(R"(cuactor_batcher_unready{device="gpu",batcher="first",error="exception"})") ==
        1);

  first.is_broken = false;
  CHECK(first.batcher->send(Floats{1}).get().value() == Floats{2});
  const Health health = gpu.health();
  CHECK(health.state == DeviceState::degraded);
  REQUIRE(health.unready_batchers.size() == 1);
  CHECK(health.unready_batchers[0].name == "second");

  second.batcher.reset();
  CHECK(gpu.health().state == DeviceState::ready);
  CHECK(gpu.health().unready_batchers.empty());
}

TEST_CASE("A batcher tries again by itself, ever more seldom", "[batcher]") {
  std::mutex mutex;
  std::vector<DeviceState> seen;
  const TestDevice device;
  const Device& gpu = device.gpu;
  Fragile fragile(gpu, "fragile");
  gpu.watch_health([&](const Health& health) {
    const std::scoped_lock lock(mutex);
    if (seen.empty() || seen.back() != health.state) {
      seen.push_back(health.state);
    }
  });
  fragile.is_broken = true;
  const auto began = std::chrono::steady_clock::now();
  restart(gpu);
  REQUIRE(eventually([&] { return gpu.health().unready_batchers.at(0).failures >= 3; }));
  CHECK(std::chrono::steady_clock::now() - began >= std::chrono::milliseconds(100 + 200));

  fragile.is_broken = false;
  const std::vector expected{DeviceState::ready, DeviceState::restarting, DeviceState::degraded,
                             DeviceState::ready};
  CHECK(eventually([&] {
    const std::scoped_lock lock(mutex);
    return seen == expected;
  }));
}

TEST_CASE("A restart is not over while a batcher rebuilds", "[device][batcher]") {
  const TestDevice device;
  Fragile slow(device.gpu, "slow");
  slow.is_held = true;
  restart(device.gpu);
  CHECK(device.gpu.health().state == DeviceState::restarting);
  CHECK(comes_to_print(device.gpu, "batcher slow is rebuilding its graphs"));
  slow.is_held = false;
  CHECK(eventually([&] { return device.gpu.health().state == DeviceState::ready; }));
}

TEST_CASE("A pool avoids a device whose batcher cannot rebuild", "[batcher]") {
  TestDevice device;
  const Device spare = device.runtime.open({.backend = Backend::mock}).value();
  const DevicePool pool = DevicePool::make({device.gpu, spare}).value();
  Fragile fragile(device.gpu, "fragile");
  fragile.is_broken = true;
  restart(device.gpu);
  REQUIRE(comes_to_print(device.gpu, "degraded"));
  const DevicePool::Lease heavy = pool.pick(1000).value();
  CHECK(heavy.index() == 1);
  CHECK(pool.pick().value().index() == 1);

  device.runtime.shutdown();
  CHECK(device.gpu.health().state == DeviceState::shut_down);
  CHECK(device.gpu.health().unready_batchers.empty());
}

}  // namespace
}  // namespace cuactor::test::batcher_health_tests
