// Misuse works or gives an error, and never hangs.

#include <chrono>

#include <cuactor/base/sanitizers.hpp>
#include <cuactor/messages/custom/custom.hpp>

#include "support/child.hpp"
#include "support/streams.hpp"

namespace cuactor::test::misuse_tests {
namespace {

using namespace std::chrono_literals;

struct Calls {
  static constexpr const char* name = "Calls";
  std::function<void()> function;
  static void describe(Description& /*description*/) {}
  void run_on_cuda(CudaLaunch& /*launch*/) const { function(); }
  void run_on_mock(MockLaunch& /*launch*/) const { function(); }
};

TEST_CASE("A request that waits for its own stream fails", "[device][in-process]") {
  const Streams s({.queue = {.requests = 2}});
  check_error(s.a.send(Calls{[&] { static_cast<void>(s.a.synchronize().get()); }}).get(),
              ErrorCode::invalid_argument,
              "Calls: it waits for a future while it is being launched");
  s.a.synchronize().get().value();
  Future<void> last;
  s.a.send(Calls{[&] {
       for (int request = 0; request < 3; ++request) {
         last = s.a.synchronize();
       }
     }})
      .get()
      .value();
  check_error(last.get(), ErrorCode::overloaded);
}

TEST_CASE_METHOD(Streams, "Every call on a device that has shut down gives an error", "[device]") {
  const auto x = a.zeros<float>({4});
  const Client client = gpu.client({.name = "late"}).value();
  runtime.shutdown();
  CHECK(gpu.health().state == DeviceState::shut_down);
  check_error(gpu.keep(x), ErrorCode::shut_down);
  check_error(gpu.client({.name = "later"}), ErrorCode::shut_down);
  check_error(gpu.trim().get(), ErrorCode::shut_down);
  check_error(
      client.send(Fill<float>{x, 1}, {.deadline = std::chrono::steady_clock::now() + 1h}).get(),
      ErrorCode::shut_down);
  check_error(gpu.dedicated_stream().zeros<float>({1}).ready().get(), ErrorCode::shut_down);
  const auto token = std::make_shared<int>();
  gpu.on_restart([token](const Stream&) { return Result<void>{}; });
  gpu.watch_health([token](const Health&) {});
  CHECK(eventually([&] { return token.use_count() == 1; }));
}

// Sanitizers report the threads that the child lacks.
#if !CUACTOR_ASAN && !CUACTOR_TSAN
TEST_CASE("A forked child gets errors from its parent's runtime, and can make its own",
          "[device][process]") {
  const ChildOutcome outcome = run_sibling(
      "test-fork", {std::string(to_string(backend())), GENERATE("plain", "isolated")}, 60s);
  INFO(outcome.output);
  CHECK(outcome.status == 0);
}
#endif

}  // namespace
}  // namespace cuactor::test::misuse_tests
