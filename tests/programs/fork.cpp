// test-fork mock|cuda plain|isolated: forks while other threads keep a device busy. Each child uses
// all that it has inherited, and exits with status 0 if that gave errors.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include <cuactor/cuactor.hpp>

namespace {

using namespace cuactor;

template <class T>
bool is_refused(const Result<T>& result) {
  return !result && result.error().message.find("forked") != std::string::npos;
}

bool use_inherited(Runtime& runtime, const Device& gpu, Tensor<float> x, const Future<void>& sent) {
  const Tensor<float> y = gpu.stream().zeros<float>({4});
  const bool refused =
      (sent.get() || is_refused(sent.get())) && is_refused(y.ready().get()) &&
      is_refused(gpu.download(x).get()) && is_refused(gpu.try_send(Fill<float>{x, 1})) &&
      is_refused(gpu.synchronize().then([](Result<void> result) { return result; }).get()) &&
      is_refused(gpu.dedicated_stream().record(Event()).get()) &&
      is_refused(gpu.pinned<float>(1)) && is_refused(gpu.compile({.source = "// empty"}).get()) &&
      is_refused(gpu.keep(x)) &&
      is_refused(gpu.record_graph([&](const Recorder& to) { to.send(Fill<float>{x, 1}); }).get()) &&
      is_refused(runtime.open({.backend = Backend::mock})) && gpu.statistics().live_bytes == 0 &&
      gpu.health().state == DeviceState::shut_down;
  x = {};
  runtime.shutdown();
  return refused;
}

/// Enough floats for the copy threads, which a child must start anew.
constexpr int many = 300000;

bool use_own_runtime() {
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  return gpu.download(gpu.upload<float>({many}, std::vector<float>(many, 3)))
      .then([](const auto& values) { return values.value()[0] == 3; })
      .get()
      .value();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    return EXIT_FAILURE;
  }
  Runtime runtime;
  const Device gpu =
      runtime
          .open({.backend = std::string_view(argv[1]) == "cuda" ? Backend::cuda : Backend::mock,
                 .isolated = std::string_view(argv[2]) == "isolated"})
          .value();
  const Tensor<float> x = gpu.upload<float>({many}, std::vector<float>(many));
  HostBuffer<float> host = gpu.pinned<float>(1).value();
  host[0] = 1;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      static_cast<void>(gpu.stream().download(gpu.zeros<float>({4})).get());
      static_cast<void>(gpu.statistics());
    }
  });
  for (int round = 0; round < 20; ++round) {
    const Future<void> sent = gpu.send(Fill<float>{x, 2});
    const pid_t child = fork();
    if (child == 0) {
      alarm(10);
      host[0] = 5;
      _exit(use_inherited(runtime, gpu, x, sent) && use_own_runtime() ? 0 : EXIT_FAILURE);
    }
    if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
      std::printf("child %d ended with status %d\n", round, status);
      return EXIT_FAILURE;
    }
  }
  // CUDA shares its own pinned memory with a child.
  const bool is_cudas =
      gpu.properties().backend == Backend::cuda && gpu.health().worker_process == 0;
  return (is_cudas || host[0] == 1) && gpu.download(x).get().value()[0] == 2 &&
                 gpu.health().generation == 1
             ? 0
             : EXIT_FAILURE;
}
