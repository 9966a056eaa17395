// test-slow_build: exits during a plan's build that outlasts the runtime's shutdown. The static
// objects that the build uses must outlive it, so this prints "built, destroyed".

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <cuactor/cuactor.hpp>
#include <cuactor/kernels/kernel.hpp>
#include <cuactor/messages/request_kind.hpp>

namespace {

using namespace cuactor;
using namespace cuactor::detail;

struct Library {
  ~Library() { std::puts("destroyed"); }
} library;

std::atomic<bool> started{false};

Result<std::unique_ptr<Plan>> build_slowly(Context& /*context*/, const Arguments& /*arguments*/) {
  started = true;
  started.notify_all();
  std::this_thread::sleep_for(std::chrono::seconds(5));
  std::fputs("built, ", stdout);
  return Error{ErrorCode::unsupported, "no engine takes it"};
}

const Kernel slow_kernel{.mock = {.build = build_slowly}};
const RequestKind slow_kind{.name = "Slow", .kernel = &slow_kernel};

struct Slow {
  Tensor<float> y{};
};

Future<void> submit(Intake& intake, Slow& request) {
  return submit_call(intake, slow_kind, {writes("y", request.y)}, std::int64_t{0});
}

}  // namespace

int main() {
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  gpu.send(Slow{gpu.zeros<float>({1})});
  started.wait(false);
  std::exit(0);
}
