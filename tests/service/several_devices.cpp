// The list of devices, the pool, and copies between devices.

#include <array>
#include <chrono>
#include <numeric>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/device_pool.hpp>
#include <cuactor/service/devices.hpp>
#include <cuactor/testing/controller.hpp>

#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::several_devices_tests {
namespace {

using namespace std::chrono_literals;
using testing::Controller, testing::Fault;

DeviceOptions under_test(DeviceOptions options = {}) {
  options.backend = backend();
  return is_isolated() ? isolated(options) : options;
}

/// Two devices on one GPU, or two mocks.
struct TwoDevices : TestDevice {
  explicit TwoDevices(const DeviceOptions& options = {})
      : TestDevice(options), other(runtime.open(under_test(options)).value()) {}
  Device other;
};

struct Mocks {
  explicit Mocks(const testing::ControllerOptions& options = {.devices = 3},
                 DeviceOptions each = {})
      : mock(runtime, options) {
    for (const DeviceProperties& found : list_devices().value()) {
      each.ordinal = found.ordinal;
      gpus.push_back(runtime.open(each).value());
    }
  }
  Runtime runtime;
  Controller mock;
  std::vector<Device> gpus;
};

std::vector<float> counting(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

/// How many of so many picks, all held at once, each device gets.
std::vector<int> shares_of(const DevicePool& pool, int picks) {
  std::vector<int> shares(pool.devices().size());
  std::vector<DevicePool::Lease> leases;
  while (std::ssize(leases) < picks) {
    leases.push_back(pool.pick().value());
    ++shares[leases.back().index()];
  }
  return shares;
}

void lose(Controller& mock, const Device& gpu) {
  mock.inject(Fault::kernel_fault, {.on = gpu});
  check_error(gpu.zeros<float>({1}).ready().get(), ErrorCode::device_lost);
}

TEST_CASE("A listed device has the properties that it has when open", "[device][gpus]") {
  const std::vector<DeviceProperties> listed = list_devices(backend()).value();
  const TestDevice device;
  const DeviceProperties& open = device.gpu.properties();
  REQUIRE_FALSE(listed.empty());
  CHECK(listed[0].backend == backend());
  CHECK(listed[0].name == open.name);
  CHECK(listed[0].memory_bytes == open.memory_bytes);
  CHECK(listed[0].compute_capability == open.compute_capability);
  CHECK(listed[0].multiprocessors == open.multiprocessors);
  check_error(list_devices(Backend{7}), ErrorCode::invalid_argument, "no Backend");
}

TEST_CASE("The list follows a controller while that exists", "[gpus]") {
  {
    const Mocks mocks({.devices = 3, .memory_bytes = 1 << 20});
    const std::vector<DeviceProperties> listed = list_devices(Backend::mock).value();
    REQUIRE(listed.size() == 3);
    CHECK(listed[2].ordinal == 2);
    CHECK(listed[2].memory_bytes == mocks.gpus[2].properties().memory_bytes);
    Runtime runtime;
    const Controller none(runtime, {.devices = 0});
    check_error(list_devices(), ErrorCode::no_device);
  }
  CHECK(list_devices(Backend::mock).value().size() == 1);
}

TEST_CASE("A pool picks the least loaded device, and counts work that is not sent yet", "[gpus]") {
  Mocks mocks;
  const DevicePool pool = DevicePool::make(mocks.gpus).value();
  CHECK(shares_of(pool, 9) == std::vector{3, 3, 3});
  const std::size_t first = pool.pick().value().index();
  CHECK(pool.pick().value().index() != first);

  mocks.mock.hold();
  const Stream stream = mocks.gpus[1].dedicated_stream();
  for (int request = 0; request < 4; ++request) {
    static_cast<void>(stream.synchronize());
  }
  CHECK(shares_of(pool, 8) == std::vector{4, 0, 4});
  CHECK(shares_of(pool, 11) == std::vector{5, 1, 5});

  std::optional heavy = pool.pick(100).value();
  const std::size_t index = heavy->index();
  CHECK(heavy->device().default_stream() == mocks.gpus[index].default_stream());
  CHECK(shares_of(pool, 20)[index] == 0);
  heavy.reset();
  CHECK(shares_of(pool, 8)[index] == 4);
}

TEST_CASE("A pool leaves out lost devices, and says when none is left", "[gpus]") {
  Mocks mocks;
  const DevicePool pool = DevicePool::make(mocks.gpus).value();
  lose(mocks.mock, mocks.gpus[1]);
  CHECK(shares_of(pool, 6) == std::vector{3, 0, 3});
  lose(mocks.mock, mocks.gpus[0]);
  lose(mocks.mock, mocks.gpus[2]);
  check_error(pool.pick(), ErrorCode::device_lost, "no device takes requests");

  check_error(DevicePool::make({}), ErrorCode::invalid_argument, "no devices");
  check_error(DevicePool::make({mocks.gpus[0], mocks.gpus[1], mocks.gpus[0]}),
              ErrorCode::invalid_argument, "0 and 2 are the same");
}

TEST_CASE("A copy between devices takes any layouts, sizes and kinds of device", "[device][gpus]") {
  Runtime runtime;
  // The small limit sends the large copies through pageable memory.
  std::vector<Device> gpus{runtime.open({.backend = backend(), .pinned_limit = 8 << 20}).value(),
                           runtime.open({.backend = backend()}).value(),
                           runtime.open(isolated()).value(),
                           runtime.open({.backend = Backend::mock}).value()};
  const std::vector<float> large = counting(600'000);
  for (std::size_t from = 0; from < gpus.size(); ++from) {
    const Tensor<float> small = gpus[from].upload<float>({2, 3}, counting(6));
    const Tensor<float> source = gpus[from].upload<float>({600'000}, large);
    for (std::size_t to = 0; to < gpus.size(); ++to) {
      CAPTURE(from, to);
      const Tensor<float> wide = gpus[to].zeros<float>({3, 4});
      CHECK(succeeds(copy_between(gpus[from].stream(), small.permute({1, 0}), gpus[to].stream(),
                                  wide.slice(1, 0, 4, 2))));
      CHECK(read(gpus[to], wide) == std::vector<float>{1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6, 0});
      CHECK(succeeds(
          copy_between(gpus[from], small.slice(1, 0, 0), gpus[to], gpus[to].zeros<float>({2, 0}))));

      const Tensor<float> destination = gpus[to].uninitialized<float>({600'000});
      copy_between(gpus[from], source, gpus[to], destination);
      CHECK((read(gpus[to].stream(), destination) == large));
    }
    CHECK(eventually([&] { return gpus[from].statistics().live_pinned_bytes == 0; }));
  }
}

TEST_CASE("A copy between devices is in the order of both, and holds up only its own streams",
          "[device][gpus]") {
  const TwoDevices two;
  const Stream producer = two.gpu.stream();
  const Stream from = two.gpu.stream();
  const Stream to = two.other.stream();
  const Stream consumer = two.other.stream();
  const Tensor<float> x = filled<float>(two.gpu, {8}, 1);
  const Tensor<float> y = filled<float>(two.other, {8}, 7);
  const Tensor<float> unrelated_x = filled<float>(two.gpu, {8}, 4);
  const Tensor<float> unrelated_y = filled<float>(two.other, {8}, 5);
  // Streams and pinned memory are made now, since that may wait for a running kernel.
  CHECK(holds_only(producer, x, 1.0F));
  CHECK(holds_only(consumer, y, 7.0F));
  REQUIRE(succeeds(copy_between(from, unrelated_x, to, unrelated_y)));

  Gate gate(two.gpu, producer);
  add_one(producer, x);
  const auto before = consumer.download(y);
  const Future<void> copied = copy_between(from, x, to, y);
  add_one(producer, x);
  add_one(consumer, y);
  CHECK(stays_pending(copied));
  CHECK(succeeds(add_one(two.gpu, unrelated_x)));
  CHECK(succeeds(add_one(two.other, unrelated_y)));
  gate.open();
  CHECK(succeeds(copied));
  CHECK(before.get().value() == std::vector<float>(8, 7));
  CHECK(holds_only(two.other, y, 3.0F));
  CHECK(holds_only(two.gpu, x, 3.0F));
}

TEST_CASE("Copies in opposite directions do not deadlock, also at full queues", "[device][gpus]") {
  const TwoDevices two({.launch_window = 2, .queue = {.requests = 3}});
  const auto bounce = [](const Device& home, const Device& away, std::vector<float>& result) {
    const Tensor<float> here = home.zeros<float>({4});
    const Tensor<float> there = away.zeros<float>({4});
    for (int round = 0; round < 40; ++round) {
      copy_between(home, here, away, there);
      add_one(away, there);
      copy_between(away, there, home, here);
    }
    if (const auto values = home.download(here); succeeds(values)) {
      result = values.get().value();
    }
  };
  std::array<std::vector<float>, 2> results;
  {
    const std::jthread first([&] { bounce(two.gpu, two.other, results[0]); });
    const std::jthread second([&] { bounce(two.other, two.gpu, results[1]); });
  }
  CHECK(results[0] == std::vector<float>(4, 40));
  CHECK(results[1] == std::vector<float>(4, 40));
}

TEST_CASE("A failure crosses between devices with its first cause", "[device][gpus]") {
  const TwoDevices two;
  const Tensor<float> x = filled<float>(two.gpu, {4}, 1);
  const Tensor<float> y = filled<float>(two.other, {6}, 2);
  throw_at_launch(two.gpu, x);
  check_error(copy_between(two.gpu, x, two.other, y.slice(0, 0, 4)).get(),
              ErrorCode::dependency_failed, "source was to be written");
  const auto spoilt = two.other.download(y).get();
  check_error(spoilt, ErrorCode::dependency_failed);
  CHECK(spoilt.error().cause->code == ErrorCode::exception);
  CHECK(holds_only(two.other, y.slice(0, 4, 6), 2.0F));

  two.gpu.send(Fill<float>{x, 3});
  copy_between(two.gpu, x, two.other, y.slice(0, 0, 4));
  CHECK(read(two.other, y) == std::vector<float>{3, 3, 3, 3, 2, 2});
}

TEST_CASE("A bad copy between devices is refused, and marks its destination", "[device][gpus]") {
  const TwoDevices two;
  const Tensor<float> x = filled<float>(two.gpu, {4}, 1);
  const Tensor<float> y = filled<float>(two.other, {4}, 2);
  const auto refused = [&](const Future<void>& copy, const char* text) {
    check_error(copy.get(), ErrorCode::invalid_argument, text);
    check_error(two.other.download(y).get(), ErrorCode::dependency_failed, text);
    two.other.send(ClearFailure<float>{y});
  };
  refused(copy_between(two.gpu, x.slice(0, 0, 3), two.other, y),
          "copy_between: source has shape [3], but destination has [4]");
  refused(copy_between(two.gpu, Tensor<float>(), two.other, y), "source is not set");
  refused(copy_between(two.other, x, two.gpu, y), "source belongs to another device");
  refused(copy_between(two.gpu, x, two.other, y.buffer().view({4}, {0}, 0)), "elements overlap");
  check_error(copy_between(two.gpu, x, two.other, Tensor<float>()).get(),
              ErrorCode::invalid_argument, "destination is not set");
  const auto graph = two.other.record_graph(
      [&](const Recorder& recorder) { copy_between(two.gpu, x, recorder, y); });
  check_error(graph.get(), ErrorCode::unsupported, "a graph cannot hold");
  CHECK(holds_only(two.gpu, x, 1.0F));
  CHECK(holds_only(two.other, y, 2.0F));
}

TEST_CASE("A copy that waits for its source blames no stream of the destination", "[gpus]") {
  Mocks mocks({.devices = 2}, {.supervision = {.stall_limit = 100ms}});
  const Device& from = mocks.gpus[0];
  const Device& to = mocks.gpus[1];
  const Tensor<float> x = filled<float>(from, {4}, 1);
  const Tensor<float> y = filled<float>(to, {4}, 2);
  mocks.mock.settle();
  mocks.mock.hold(from);
  std::stop_source stop;
  const Future<void> copied = copy_between(from, x, to, y, {.stop = stop.get_token()});
  mocks.mock.settle();
  CHECK(eventually([&] { return from.health().state == DeviceState::stalled; }));
  CHECK_FALSE(copied.wait_for(150ms));
  CHECK(eventually([&] { return to.health().state == DeviceState::ready; }));
  CHECK(shares_of(DevicePool::make(mocks.gpus).value(), 4) == std::vector{0, 4});

  SECTION("and finishes after it") {
    mocks.mock.release();
    CHECK(holds_only(to, y, 1.0F));
  }
  SECTION("and can be cancelled") {
    stop.request_stop();
    check_error(copied.get(), ErrorCode::cancelled);
    check_error(to.download(y).get(), ErrorCode::dependency_failed, "cancelled");
  }
  SECTION("and settles at a shutdown") {
    mocks.runtime.shutdown({.drain = false});
    CHECK(copied.ready());
  }
}

TEST_CASE("A copy from a lost device fails alone on the other", "[gpus]") {
  Mocks mocks({.devices = 2});
  const Device& from = mocks.gpus[0];
  const Device& to = mocks.gpus[1];
  const Tensor<float> x = filled<float>(from, {4}, 1);
  const Tensor<float> y = filled<float>(to, {4}, 2);
  mocks.mock.inject(Fault::kernel_fault, {.request = "CopyToHost", .on = from});
  check_error(copy_between(from, x, to, y).get(), ErrorCode::device_lost);
  check_error(to.download(y).get(), ErrorCode::dependency_failed, "lost");
  check_error(copy_between(from, x, to, y).get(), ErrorCode::device_lost, "the source's side");
  to.send(Fill<float>{y, 3});
  check_error(copy_between(to, y, from, x).get(), ErrorCode::device_lost);
  CHECK(holds_only(to, y, 3.0F));
}

TEST_CASE("A restart can reload from another device, whatever is copied meanwhile", "[gpus]") {
  Mocks mocks({.devices = 2});
  const Device& ailing = mocks.gpus[0];
  const Device& sound = mocks.gpus[1];
  const Tensor<float> weights = filled<float>(ailing, {4}, 1);
  const Tensor<float> spare = filled<float>(sound, {4}, 1);
  const Tensor<float> y = sound.zeros<float>({4});
  ailing.keep(weights).value();
  mocks.mock.settle();
  mocks.mock.hold(sound);
  ailing.on_restart(
      [=](const Stream& stream) { return copy_between(sound, spare, stream, weights).get(); });
  fail_generation(ailing);

  const DevicePool pool = DevicePool::make(mocks.gpus).value();
  CHECK(shares_of(pool, 4) == std::vector{0, 4});
  CHECK(DevicePool::make({ailing}).value().pick().has_value());
  check_error(copy_between(ailing, weights, sound, y).get(), ErrorCode::device_lost, "restarted");
  mocks.mock.release();
  CHECK(holds_only(ailing, weights, 1.0F));
  CHECK(succeeds(copy_between(ailing, weights, sound, y)));
  mocks.mock.settle();
  CHECK(shares_of(pool, 4) == std::vector{2, 2});

  ailing.on_restart([](const Stream&) { return Result<void>(Error{}); });
  restart(ailing);
  CHECK(shares_of(pool, 4) == std::vector{0, 4});
}

TEST_CASE("Copies between devices keep their order under every shuffle", "[gpus]") {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Mocks mocks({.devices = 2, .seed = seed});
    const Device& first = mocks.gpus[0];
    const Device& second = mocks.gpus[1];
    const Tensor<float> x = filled<float>(first, {2}, 1);
    const Tensor<float> y = second.zeros<float>({2});
    copy_between(first.stream(), x, second.stream(), y);
    first.stream().send(Fill<float>{x, 9});
    add_one(second.stream(), y);
    copy_between(second.stream(), y, first.stream(), x);
    CHECK(holds_only(first, x, 2.0F));
  }
}

}  // namespace
}  // namespace cuactor::test::several_devices_tests
