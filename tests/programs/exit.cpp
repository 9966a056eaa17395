// test-exit mock|cuda WAY: ends the process in one way that GPU runtimes have crashed on.
// It must exit with status 0 within five seconds of starting to, and print nothing.

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cuactor/cuactor.hpp>

namespace {

using namespace cuactor;

// Made before the runtime and CUDA's own objects, so destroyed after them.
Tensor<float> static_buffer;
HostBuffer<float> static_host_buffer;

struct LateReader {
  Future<void> future;
  ~LateReader() {
    if (future.valid() &&
        !(future.ready() && (future.get() || future.get().error().code == ErrorCode::shut_down))) {
      std::puts("a future held neither a value nor shut_down");
    }
  }
} late_reader;

/// Leaves 100 requests pending, of which one may be a convolution whose plan is being built.
void keep_busy(const Device& gpu, bool with_plan) {
  const auto x = gpu.zeros<float>({1, 4, 128, 128});
  const auto y = gpu.zeros<float>({1, 4, 128, 128});
  const auto w = gpu.zeros<float>({4, 4, 1, 1});
  x.ready().get().value();
  for (int request = 0; request < 99; ++request) {
    gpu.send(Fill<float>{x, 1});
  }
  late_reader.future = with_plan ? gpu.send(ConvForward<float>{.x = x, .w = w, .y = y})
                                 : gpu.send(Copy<float>{x, y});
  alarm(5);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    return EXIT_FAILURE;
  }
  const DeviceOptions options{.backend = std::string_view(argv[1]) == "cuda" ? Backend::cuda
                                                                             : Backend::mock};
  const std::string_view way = argv[2];
  mallopt(M_PERTURB, 0xA5);  // So that a use after free in an uninstrumented library shows.
  if (way == "static-runtime" || way == "forked-child") {
    static Runtime runtime;
    keep_busy(runtime.open(options).value(), way == "static-runtime");
    if (way == "forked-child") {
      late_reader.future.get().value();
      int status = 0;
      const pid_t child = fork();
      alarm(5);
      return child == 0 || (waitpid(child, &status, 0) == child && status == 0) ? 0 : EXIT_FAILURE;
    }
    return 0;
  }

  Runtime runtime;
  const Device gpu = runtime.open(options).value();
  if (way == "static-buffer") {
    static_buffer = gpu.zeros<float>({1 << 18});
    static_host_buffer = gpu.pinned<float>(1 << 18).value();
    alarm(5);
  } else if (way == "exit-with-pending") {
    keep_busy(gpu, true);
    std::exit(0);
  } else if (way == "exit-while-compiling") {
    for (const char* name : {"a", "b", "c"}) {
      static_cast<void>(gpu.compile({.source = "#include <cuda/std/limits>", .name = name}));
    }
    usleep(20'000);
    alarm(5);
    std::exit(0);
  } else if (way == "exit-from-thread") {
    keep_busy(gpu, false);
    std::thread([] { std::exit(0); }).join();
  } else if (way == "late-future") {
    keep_busy(gpu, false);
    runtime.shutdown({.drain = false});
  } else if (way == "shutdown-twice") {
    keep_busy(gpu, false);
    runtime.shutdown();
    runtime.shutdown();
  } else {
    return EXIT_FAILURE;
  }
}
