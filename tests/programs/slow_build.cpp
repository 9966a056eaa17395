// test-slow_build plan|graph|timed: exits during a build that outlasts the runtime's shutdown. The
// static objects that the build uses must outlive it, so this prints "built, destroyed".

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/device/tuning/timings.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace {

using namespace cuactor;
using namespace cuactor::detail;
using namespace std::chrono_literals;

struct Library {
  ~Library() { std::puts("destroyed"); }
} library;

std::string_view way;
std::atomic<bool> started{false};

/// Only a graph's capture comes to run it.
struct SlowPlan final : Plan {
  [[nodiscard]] std::string route() const override { return "slow"; }
  Result<void> run(DeviceStream& /*stream*/, const Arguments& /*arguments*/,
                   void* /*workspace*/) override {
    std::this_thread::sleep_for(300ms);
    std::fputs("built, ", stdout);
    return {};
  }
};

Result<std::unique_ptr<Plan>> build_slowly(Context& /*context*/, const Arguments& /*arguments*/) {
  started = true;
  started.notify_all();
  if (way == "timed") {  // For longer than an exit would wait.
    const std::vector<std::string> engines(1000, "engine");
    static_cast<void>(Timings({}, "card").choose("problem", engines, [](std::size_t /*engine*/) {
      std::this_thread::sleep_for(100ms);
      return 1.0F;
    }));
  } else {
    std::this_thread::sleep_for(5s);
  }
  if (way == "graph") {
    return std::make_unique<SlowPlan>();
  }
  std::fputs("built, ", stdout);
  return Error{ErrorCode::unsupported, "no engine takes it"};
}

const Kernel slow_kernel{.mock = {.build = build_slowly}};
const RequestKind slow_kind{.name = "Slow", .kernel = &slow_kernel};

struct Slow {
  Tensor<float> y{};
};

Future<void> submit(SubmitQueue& queue, Slow& request) {
  return submit_call(queue, slow_kind, {writes("y", request.y)}, std::int64_t{0});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    return EXIT_FAILURE;
  }
  way = argv[1];
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  const auto y = gpu.zeros<float>({1});
  if (way == "graph") {
    static_cast<void>(gpu.record_graph([&](const Recorder& to) { to.send(Slow{y}); }));
  } else {
    gpu.send(Slow{y});
  }
  started.wait(false);
  std::exit(0);
}
