#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include <cuactor/base/sanitizers.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/code/code.hpp>
#include <cuactor/device/mock/mock_graph.hpp>
#include <cuactor/device/mock/mock_stream.hpp>

#if CUACTOR_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace cuactor::detail {
namespace {

constexpr std::size_t default_memory = std::size_t{8} << 30U;
constexpr std::align_val_t alignment{256};

/// Tells AddressSanitizer, where it is on, whether pooled memory may be touched.
void set_usable([[maybe_unused]] void* address, [[maybe_unused]] std::size_t bytes,
                [[maybe_unused]] bool usable) {
#if CUACTOR_ASAN
  (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(address, bytes);
#endif
}

BlockPool::Source heap(bool usable) {
  return {.take =
              [usable](std::size_t bytes) {
                void* block = ::operator new(bytes, alignment, std::nothrow);
                if (block != nullptr) {
                  std::memset(block, garbage, bytes);
                  set_usable(block, bytes, usable);
                }
                return block;
              },
          .give_back = [](void* block) { ::operator delete(block, alignment); }};
}

/// What NVIDIA's GPUs of that compute capability give one block.
std::size_t shared_kibibytes(int compute_capability) {
  if (compute_capability < 80) {
    return 64;
  }
  if (compute_capability == 80 || compute_capability == 87) {
    return 163;
  }
  return compute_capability >= 90 && compute_capability < 120 ? 227 : 99;
}

/// Only a limit keeps the mock to its size.
ContextOptions with_limit(ContextOptions options) {
  options.memory_limit = describe_mock(options).memory_bytes;
  return options;
}

class MockMemory final : public MemoryResource {
 public:
  // The pool's own limit only bounds its cache, and leaves room for rounding to size classes.
  MockMemory(std::size_t device_bytes, std::shared_ptr<MockFault> fault, bool hollow)
      : pool_(heap(false),
              2 * std::clamp<std::size_t>(device_bytes, 1U << 28U, std::size_t{1} << 60U)),
        fault_(std::move(fault)),
        hollow_(hollow) {}

  Result<void*> take(std::size_t bytes, DeviceStream& /*stream*/) override {
    CUACTOR_TRY(fault_->status());
    if (hollow_) {
      const std::uintptr_t place = next_hollow_place_.fetch_add((bytes | 255U) + 1);
      return reinterpret_cast<void*>(first_hollow_address + (place % first_hollow_address));
    }
    void* block = pool_.take(bytes);
    if (block != nullptr) {
      set_usable(block, bytes, true);
    }
    return block;
  }

  void give_back(void* address, std::size_t bytes) noexcept override {
    if (hollow_) {
      return;
    }
    std::memset(address, garbage, bytes);
    set_usable(address, bytes, false);
    pool_.give_back(address, bytes);
  }

  void trim() override { pool_.trim(); }
  std::size_t free_bytes() override { return pool_.limit() - pool_.live_bytes(); }
  [[nodiscard]] std::size_t cached_bytes() const override { return pool_.cached_bytes(); }

 private:
  BlockPool pool_;
  std::shared_ptr<MockFault> fault_;
  bool hollow_;
  std::atomic<std::uintptr_t> next_hollow_place_{0};
};

class MockContext final : public Context {
 public:
  MockContext(const ContextOptions& options, const std::shared_ptr<MockFault>& fault, bool hollow)
      : Context(describe_mock(options), options,
                std::make_unique<MockMemory>(options.memory_limit, fault, hollow),
                std::make_shared<PinnedAllocator>(heap(true), options.pinned_limit)),
        fault_(fault),
        hollow_(hollow) {}

  Result<void> bind_thread() override { return {}; }
  Result<std::unique_ptr<DeviceStream>> make_stream(Priority /*priority*/) override {
    std::unique_ptr<DeviceStream> stream;
    CUACTOR_TRY(
        catch_refused_thread([&] { stream = std::make_unique<MockStream>(fault_, hollow_); }));
    return stream;
  }
  Result<std::unique_ptr<DeviceEvent>> make_event() override { return make_mock_event(fault_); }
  Result<std::unique_ptr<DeviceEvent>> make_timed_event() override { return make_event(); }
  Result<std::shared_ptr<DeviceGraph>> capture(std::span<const CaptureStep> steps,
                                               std::shared_ptr<DeviceGraph> /*spare*/) override {
    return MockGraph::capture(fault_, steps);
  }
  Result<std::unique_ptr<DeviceModule>> load(Code& /*code*/) override { return nullptr; }

 private:
  std::shared_ptr<MockFault> fault_;
  bool hollow_;
};

}  // namespace

DeviceProperties describe_mock(const ContextOptions& options) {
  return {.backend = Backend::mock,
          .ordinal = options.ordinal,
          .name = "cuactor mock device",
          .memory_bytes = options.memory_limit == 0 ? default_memory : options.memory_limit,
          .compute_capability = options.mock_compute_capability,
          .multiprocessors = 1,
          .shared_memory_per_block = shared_kibibytes(options.mock_compute_capability) << 10U};
}

Result<std::shared_ptr<Context>> open_mock(const ContextOptions& options) {
  return std::make_shared<MockContext>(with_limit(options), std::make_shared<MockFault>(), false);
}

Result<std::shared_ptr<Context>> open_hollow_mock(const ContextOptions& options) {
  return std::make_shared<MockContext>(with_limit(options), std::make_shared<MockFault>(), true);
}

}  // namespace cuactor::detail
