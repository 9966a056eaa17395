// A container runs short of threads, descriptors or processes, or stops all of its processes.

#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <sys/resource.h>

#include <cuactor/base/sanitizers.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/device/memory/pinned_allocator.hpp>

#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/processes.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::shortage_tests {
namespace {

using namespace std::chrono_literals;

ChildOutcome run_service(const char* place, const char* length, int first_refused) {
  return run_sibling("test-shortage", {"mock", place, length, std::to_string(first_refused)}, 120s);
}

TEST_CASE("Whichever call the system refuses, work goes on or the error names the limit",
          "[process][shortage]") {
  const char* place = GENERATE("in-process", "isolated");
  const char* length = GENERATE("once", "briefly", "for-good");
  const ChildOutcome whole = run_service(place, length, 0);
  REQUIRE(whole.output.starts_with("calls: "));
  const int calls = std::stoi(whole.output.substr(7));
  REQUIRE(calls >= 10);

  // Several at once, since they spend most of their time waiting.
  std::vector<ChildOutcome> outcomes(calls);
  {
    std::atomic<int> next{0};
    std::vector<std::jthread> runners(length == std::string("for-good") ? 8 : 3);
    for (std::jthread& runner : runners) {
      runner = std::jthread([&] {
        for (int call = next++; call < calls; call = next++) {
          outcomes[call] = run_service(place, length, call + 1);
        }
      });
    }
  }
  for (int call = 0; call < calls; ++call) {
    INFO(place << ", " << length << ", from call " << call + 1 << ": " << outcomes[call].output);
    CHECK(outcomes[call].status == 0);
  }
}

/// While it exists, the process can open no descriptor.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit none{3, before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  NoDescriptors(const NoDescriptors&) = delete;
  NoDescriptors& operator=(const NoDescriptors&) = delete;
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

// UBSan checks a pointer through a pipe.
#if !CUACTOR_ASAN
TEST_CASE("A restart waits for descriptors, and so does the standby", "[device][isolation]") {
  const bool has_standby = GENERATE(false, true);
  const TestDevice device(isolated({.isolation = {.standby = has_standby}}));
  const Device& gpu = device.gpu;
  const int first = gpu.health().worker_process;
  const int standby = has_standby ? child_beside(first) : 0;
  {
    const NoDescriptors shortage;
    if (has_standby) {
      kill(standby, SIGKILL);
    }
    signal_worker(gpu, SIGKILL);
    // A process that holds a CUDA context can take a second to end.
    REQUIRE(eventually([&] { return gpu.health().state != DeviceState::ready; }));
    std::this_thread::sleep_for(has_standby ? 1200ms : 300ms);
  }
  CHECK(holds_only(gpu, filled<float>(gpu, {4}, 2), 2.0F));
  CHECK(gpu.health().restarts == 1);
}

TEST_CASE("A standby that could not start is replaced", "[isolation]") {
  const TestDevice device(isolated({.isolation = {.standby = true}}));
  const int active = device.gpu.health().worker_process;
  const int standby = child_beside(active);
  {
    const NoDescriptors shortage;
    kill(standby, SIGKILL);
    std::this_thread::sleep_for(800ms);
  }
  CHECK(child_beside(active) != standby);
  CHECK(device.gpu.health().restarts == 0);
}

TEST_CASE("A shortage that outlasts the restart's limit is named", "[isolation]") {
  const TestDevice device(isolated({.supervision = {.restart_limit = 200ms}}));
  const NoDescriptors shortage;
  signal_worker(device.gpu, SIGKILL);
  REQUIRE(eventually([&] { return device.gpu.health().state == DeviceState::lost; }));
  check_error(device.gpu.status(), ErrorCode::device_lost, "ulimit -n");
}

TEST_CASE("A failure that gives no cause is put down to a shortage only while there is one") {
  const Error vague{ErrorCode::device_error, "initialization error"};
  CHECK(detail::blame_shortage(vague).code == ErrorCode::device_error);
  const NoDescriptors shortage;
  check_error(Result<void>(detail::blame_shortage(vague)), ErrorCode::resource_exhausted,
              "initialization error: Too many open files");
}
#endif

TEST_CASE("A driver's call that fails after its shortage has ended is made once more") {
  const int failures = GENERATE(0, 1, 2);
  int attempts = 0;
  const Result<void> result = detail::attempt_blaming_shortage([&]() -> Result<void> {
    return ++attempts > failures ? Result<void>{} : Error{ErrorCode::out_of_memory, "vague"};
  });
  CHECK(result.has_value() == (failures < 2));
  CHECK(attempts == (failures == 0 ? 1 : 2));
}

TEST_CASE("Pinned memory that the system refuses is not put down to pinned_limit") {
  const auto pinned = std::make_shared<detail::PinnedAllocator>(
      detail::BlockPool::Source{.take = [](std::size_t) { return nullptr; }}, 1024);
  check_error(pinned->allocate(1024), ErrorCode::out_of_memory, "ulimit -v");
  check_error(pinned->allocate(1025), ErrorCode::out_of_memory, "pinned_limit = 1024");
}

TEST_CASE("Restarts that keep failing are spaced out, and then lose the device", "[isolation]") {
  // The pauses are longer than the shorter period.
  const TestDevice device(isolated({.supervision = {.restart_period = GENERATE(60000ms, 100ms)}}));
  device.gpu.on_restart([&](const Stream& /*stream*/) {
    fail_generation(device.gpu);
    return Result<void>{};
  });
  const auto start = std::chrono::steady_clock::now();
  signal_worker(device.gpu, SIGKILL);
  REQUIRE(eventually([&] { return device.gpu.health().state == DeviceState::lost; }));
  CHECK(std::chrono::steady_clock::now() - start > 1s);
  check_error(device.gpu.status(), ErrorCode::device_lost, "most_restarts");
}

TEST_CASE("A stream that waits for a thread is not taken for a hung worker", "[process]") {
  const ChildOutcome outcome = run_sibling("test-shortage", {"starved"}, 60s);
  INFO(outcome.output);
  CHECK(outcome.status == 0);
}

TEST_CASE("A worker that is told to stop with its application lets that drain",
          "[device][isolation]") {
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP);
  TestDevice device(isolated());
  const auto x = device.gpu.zeros<float>({1});
  Gate gate(device.gpu, device.gpu);
  for (int request = 0; request < 500; ++request) {
    add_one(device.gpu, x);
  }
  const auto sum = device.gpu.download(x);
  signal_worker(device.gpu, signal);
  CHECK(stays_pending(sum));
  gate.open();
  device.runtime.shutdown();
  CHECK(sum.get().value() == std::vector<float>{500});
}

}  // namespace
}  // namespace cuactor::test::shortage_tests
