#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/messages/custom/embedded.hpp>
#include <cuactor/messages/custom/module.hpp>

namespace cuactor::detail {

struct BoundContext;
struct Code;
struct Compiled;

/// Compiles, loads, remembers and unloads the modules of one device. It lives as long as that
/// device's streams. Thread-safe.
class Loader {
 public:
  using Warn = std::function<void(std::string_view)>;
  /// The device's error, from the time at which it starts no more work.
  using Status = std::function<Result<void>()>;

  Loader(std::size_t capacity, const std::string& folder, Warn warn, Status status);

  /// Returns at once.
  Future<Module> compile(SubmitQueue& queue, KernelSource source);
  /// On a background thread. `home` is the device's default stream.
  Result<Module> load(SubmitQueue& home, const BoundContext& bound, const EmbeddedKernels& embedded,
                      std::string_view module);

  [[nodiscard]] std::uint64_t compilations() const { return compilations_; }
  [[nodiscard]] std::size_t live_modules() const { return live_modules_; }

 private:
  struct Cached {
    Future<Module> module;
    std::uint64_t generation;
  };
  using Cache = LruCache<std::string, Cached>;

  Future<Module> find_or_start(SubmitQueue& home, KernelSource source);
  Future<Module> start(SubmitQueue& home, KernelSource source);
  Result<Code> translate(KernelSource source, int compute_capability);
  Result<Compiled> fetch_or_compile(const KernelSource& source);
  Result<Compiled> compile_in_turn(const KernelSource& source);
  Result<Module> install(SubmitQueue& home, const BoundContext& bound, Code code);
  void unload(SubmitQueue& home, std::shared_ptr<LoadedModule> module);

  ForkGuard fork_guard_;
  std::string folder_;
  Warn warn_;
  Status status_;
  std::atomic<std::uint64_t> compilations_{0};
  std::atomic<std::size_t> live_modules_{0};

  std::mutex compilers_mutex_;
  std::condition_variable compiler_freed_;
  /// One for each core, since a compilation can take hundreds of megabytes.
  unsigned free_compilers_;

  std::mutex mutex_;
  /// It also holds those that are still being compiled.
  Cache cache_;
  /// Dropped after the device closed, when no background thread is to be had.
  std::vector<std::shared_ptr<LoadedModule>> retired_;
};

}  // namespace cuactor::detail
