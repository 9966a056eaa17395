// test-shortage mock|cuda in-process|isolated once|briefly|for-good N
//
// Runs a whole service while the system refuses its Nth call for a thread, descriptor, mapping or
// process: that call alone, all calls for a moment, or all until the service has shut down. The
// worker is this program, and its calls count too. Prints "calls: COUNT" if all went as it should.
//
// test-shortage starved
//
// Refuses an isolated device's new stream its thread for longer than the device's hang limit.

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cuactor/base/sanitizers.hpp>
#include <cuactor/worker.hpp>

namespace {

using namespace cuactor;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// It lies in memory that the workers share.
struct Shortage {
  std::atomic<long> calls;
  long first_refused;
  Clock::duration length;
  std::atomic<Clock::time_point> end;
};

Shortage* shortage = nullptr;

bool is_refused() {
  if (shortage == nullptr) {
    return false;
  }
  if (++shortage->calls == shortage->first_refused) {
    shortage->end = Clock::now() + shortage->length;
    return true;
  }
  return Clock::now() < shortage->end.load();
}

/// The function that this program's own hides, which may be a sanitizer's.
template <class Function>
Function* hidden(const std::string& name) {
  void* function = dlsym(RTLD_DEFAULT, ("__interceptor_" + name).c_str());
  return reinterpret_cast<Function*>(function != nullptr ? function
                                                         : dlsym(RTLD_NEXT, name.c_str()));
}

int refuse(int number) {
  errno = number;
  return -1;
}

void share_shortage(const char* path) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  shortage = static_cast<Shortage*>(
      mmap(nullptr, sizeof(Shortage), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

[[noreturn]] void fail(const char* step, const std::string& reason) {
  std::cout << step << ": " << reason << '\n' << std::flush;
  std::_Exit(EXIT_FAILURE);
}

/// Sends a bit of everything that needs a thread.
class Service {
 public:
  explicit Service(bool may_fail) : may_fail_(may_fail) {}

  /// Stops at the first failure, which must name a limit.
  void run(const DeviceOptions& options) {
    Runtime runtime;
    try {
      const Device gpu = runtime.open(options).value();
      use(gpu);
      if (options.isolated) {
        restart(gpu);
      }
    } catch (const Exception& thrown) {
      if (!may_fail_ || thrown.error().message.find("ulimit") == std::string::npos) {
        fail("an error", thrown.what());
      }
    }
    const Clock::time_point start = Clock::now();
    runtime.shutdown({.timeout = may_fail_ ? 100ms : 20s});
    if (Clock::now() - start > 10s) {
      fail("shutdown", "it took too long");
    }
  }

 private:
  template <class T>
  static T await(const char* step, Future<T> future) {
    if (!future.wait_for(30s)) {
      fail(step, "it never settled");
    }
    return std::move(future).get().value();
  }

  static void expect(const char* step, const std::vector<float>& values, float value) {
    if (values.empty() || values != std::vector<float>(values.size(), value)) {
      fail(step, "the values are wrong");
    }
  }

  static void use(const Device& gpu) {
    const auto x = gpu.upload<float>({2, 4}, std::vector<float>(8, 3));
    const auto y = gpu.uninitialized<float>({2, 4});
    const Client client = gpu.client({.name = "client"}).value();
    client.send(LayerNormForward<float>{.x = x, .y = y}, {.deadline = Clock::now() + 1h});
    expect("a plan on a second stream", await("a plan", gpu.download(y)), 0);

    constexpr std::int64_t chunks = 3 << 18;
    const auto large = gpu.upload<float>({chunks}, std::vector<float>(chunks, 5));
    expect("a large copy", await("a large copy", gpu.download(large)), 5);

    await("a continuation that waits",
          gpu.synchronize().then([&](const Result<void>&) { return gpu.trim().get(); }));

    const auto batcher = Batcher<float>::start(gpu, {.input_shape = {4}, .max_batch = 1},
                                               [](const Recorder& to, const Tensor<float>& batch) {
                                                 const auto sum =
                                                     to.uninitialized<float>(batch.shape());
                                                 to.send(Add<float>{batch, batch, sum});
                                                 return sum;
                                               })
                             .value();
    expect("a batch", await("a batch", batcher.send(std::vector<float>(4, 1))), 2);
  }

  static void restart(const Device& gpu) {
    const auto kept = gpu.zeros<float>({4});
    gpu.keep(kept).value();
    gpu.on_restart(
        [kept](const Stream& stream) { return stream.send(Fill<float>{kept, 7}).get(); });
    await("a kept tensor", kept.ready());
    const int worker = gpu.health().worker_process;
    if (worker <= 0) {  // `kill` would take that for a whole group.
      fail("a restart", "there is no worker");
    }
    kill(worker, SIGKILL);
    while (gpu.health().generation == 1) {
      std::this_thread::sleep_for(1ms);
    }
    // A restart waits for as long as the shortage lasts, which must then do it no harm.
    const auto values = gpu.download(kept);
    if (!values.wait_for(3s)) {
      shortage->end = Clock::now();
    }
    expect("a restart", await("a restart", values), 7);
    if (gpu.health().restarts != 1) {
      fail("a restart", "the shortage counted as a crash");
    }
  }

  bool may_fail_;
};

void starve_stream(DeviceOptions options) {
  options.isolation.hang_limit = 1s;
  Runtime runtime;
  const Device gpu = runtime.open(options).value();
  shortage->end = Clock::now() + 1600ms;
  const Result<void> done = gpu.dedicated_stream().synchronize().get();
  if (!done || gpu.health().restarts != 0) {
    fail("a starved stream", done ? "the device restarted" : done.error().message);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  return is_refused()
             ? EAGAIN
             : hidden<decltype(pthread_create)>(__func__)(thread, attributes, run, argument);
}

int posix_spawn(pid_t* process, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* arguments,
                char* const* environment) {
  return is_refused() ? EAGAIN
                      : hidden<decltype(posix_spawn)>(__func__)(process, path, actions, attributes,
                                                                arguments, environment);
}

int socketpair(int domain, int type, int protocol, int* ends) noexcept {
  return is_refused() ? refuse(EMFILE)
                      : hidden<decltype(socketpair)>(__func__)(domain, type, protocol, ends);
}

int eventfd(unsigned count, int flags) noexcept {
  return is_refused() ? refuse(EMFILE) : hidden<decltype(eventfd)>(__func__)(count, flags);
}

int memfd_create(const char* name, unsigned flags) noexcept {
  return is_refused() ? refuse(EMFILE) : hidden<decltype(memfd_create)>(__func__)(name, flags);
}

#if !CUACTOR_ASAN && !CUACTOR_TSAN  // They map memory before this could run.
void* mmap(void* address, std::size_t bytes, int access, int flags, int file,
           off_t offset) noexcept {
  if ((flags & MAP_SHARED) != 0 && is_refused()) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  return mmap64(address, bytes, access, flags, file, offset);
}
#endif
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (started_as_worker(argc, argv)) {
    share_shortage(std::getenv("SHORTAGE"));  // NOLINT(concurrency-mt-unsafe)
    return worker_main(argc, argv);
  }
  const std::vector<std::string> words(argv, argv + argc);
  const bool is_starved = argc == 2 && words[1] == "starved";
  if (argc != 5 && !is_starved) {
    return EXIT_FAILURE;
  }
  DeviceOptions options{.backend = words[1] == "cuda" ? Backend::cuda : Backend::mock};
  if (is_starved || words[2] == "isolated") {
    options.isolated = true;
    options.isolation.worker = std::filesystem::read_symlink("/proc/self/exe");
  }

  const int file = memfd_create("shortage", MFD_CLOEXEC);
  const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
  if (ftruncate(file, sizeof(Shortage)) != 0) {
    return EXIT_FAILURE;
  }
  setenv("SHORTAGE", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  share_shortage(path.c_str());
  if (is_starved) {
    starve_stream(options);
    return EXIT_SUCCESS;
  }
  const bool is_for_good = words[3] == "for-good";
  shortage->first_refused = std::stol(words[4]);
  shortage->length = is_for_good ? 1h : words[3] == "briefly" ? 300ms : 0ms;

  Service(is_for_good).run(options);
  const long calls = shortage->calls;
  if (is_for_good) {
    shortage->calls = shortage->first_refused;
    shortage->end = Clock::now();
    Service(false).run(options);
  }
  std::cout << "calls: " << calls << '\n';
}
