// Threads follow the work that there is, and not the number of clients or continuations.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/async/coroutine.hpp>
#include <cuactor/base/async/when_all.hpp>

#include "support/catch.hpp"
#include "support/processes.hpp"
#include "support/streams.hpp"

namespace cuactor::test::threads_tests {
namespace {

using namespace std::chrono_literals;

std::vector<Client> make_clients(const Device& gpu, int count) {
  std::vector<Client> clients;
  clients.reserve(count);
  for (int number = 0; number < count; ++number) {
    clients.push_back(gpu.client({.name = std::to_string(number)}).value());
  }
  return clients;
}

TEST_CASE("Dropped clients give their threads back, and their streams serve again", "[device]") {
  const TestDevice device({.supervision = {.stall_limit = 800ms}});
  const auto x = device.gpu.zeros<float>({1});
  for (int round = 1; round <= 2; ++round) {
    for (const Client& client : make_clients(device.gpu, 40)) {
      add_one(client, x);
    }
    CHECK(holds_only(device.gpu, x, 40.0F * round));
    CHECK(eventually([] { return threads_named("cuactor-s") <= 5; }));
    CHECK(eventually([] { return threads_named("cuactor-mock") <= 5; }));
    CHECK(succeeds(device.gpu.synchronize()));
    CHECK(threads_named("cuactor-s") <= 5);
  }
  CHECK(device.gpu.health().restarts == 0);
}

TEST_CASE("A request that meets its stream's retirement still runs, in order") {
  const TestDevice device;
  const Stream stream = device.gpu.dedicated_stream();
  const auto x = stream.zeros<float>({1});
  for (int request = 0; request < 300; ++request) {
    detail::Handles::record(stream).retire();
    std::this_thread::sleep_for(std::chrono::microseconds(request));
    add_one(request % 3 == 0 ? device.gpu.default_stream() : stream, x);
  }
  CHECK(holds_only(stream, x, 300.0F));
  CHECK(device.gpu.health().restarts == 0);
}

TEST_CASE("A slow continuation on a dropped client's future does not delay the next client",
          "[device]") {
  const TestDevice device;
  std::size_t id = 0;
  const Future<void> old = [&] {
    const Client first = device.gpu.client({.name = "first"}).value();
    id = first.id();
    return first.synchronize();
  }();
  REQUIRE(succeeds(old));
  const Client second = device.gpu.client({.name = "second"}).value();
  REQUIRE(second.id() == id);

  std::promise<void> release;
  const auto slow = old.then([&](const Result<void>&) { release.get_future().wait(); });
  CHECK(succeeds(second.synchronize().then([](const Result<void>&) {})));
  release.set_value();
  CHECK(succeeds(slow));
}

Future<void> pass(Future<void> future) {
  (co_await future).value();
}

Future<std::thread::id> thread_after(Future<void> future) {
  (co_await future).value();
  co_return std::this_thread::get_id();
}

TEST_CASE_METHOD(Streams, "Thousands of coroutines that await one other share a few threads") {
  // Idle threads of earlier tests would hide new ones.
  const std::size_t before = threads_named("cuactor-then");
  Gate gate(gpu, a);
  const Future<void> awaited = pass(a.synchronize());
  std::vector<Future<std::thread::id>> coroutines(2000);
  std::ranges::generate(coroutines, [&] { return thread_after(awaited); });
  gate.open();
  const std::vector<std::thread::id> threads = when_all(coroutines).get().value();
  CHECK(std::set(threads.begin(), threads.end()).size() <= before + 60);
}

TEST_CASE_METHOD(Streams, "However many continuations block, the next one runs") {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const Future<void> settled = pass(a.synchronize());
  std::atomic<int> blocked{0};
  std::vector<Future<void>> slow(100);
  std::ranges::generate(slow, [&] {
    return settled.then([&](const Result<void>&) {
      ++blocked;
      released.wait();
    });
  });
  CHECK(succeeds(b.synchronize().then([](const Result<void>&) {})));
  CHECK(eventually([&] { return blocked == 100; }));
  release.set_value();
  CHECK(succeeds(when_all(slow)));
}

}  // namespace
}  // namespace cuactor::test::threads_tests
