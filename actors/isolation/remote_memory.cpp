#include <algorithm>
#include <limits>
#include <utility>

#include <cuactor/actors/isolation/remote_context.hpp>
#include <cuactor/actors/isolation/remote_stream.hpp>

namespace cuactor::detail::isolation {
namespace {

/// A larger block is taken at its exact size, and is worth a round trip.
constexpr std::size_t largest_cached_block = std::size_t{64} << 20U;
constexpr std::size_t most_cached_bytes = std::size_t{1} << 30U;

class RemoteMemory final : public MemoryResource {
 public:
  RemoteMemory(std::shared_ptr<Remote> remote, std::size_t limit)
      : remote_(std::move(remote)),
        limit_(limit),
        cache_({.give_back = [this](void* block) { release(block); }},
               std::numeric_limits<std::size_t>::max()) {}

  Result<void*> take(std::size_t bytes, DeviceStream& stream) override {
    CUACTOR_TRY(link().status());
    Result<void*> block = take_block(bytes, as_remote(stream));
    if (block && *block == nullptr) {
      trim();
      return take_block(bytes, as_remote(stream));
    }
    return block;
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only when out of host memory
  void give_back(void* address, std::size_t bytes) noexcept override {
    if (bytes > largest_cached_block) {
      release(address);
      return;
    }
    if (remote_->ready().properties.backend == Backend::mock) {
      remote_->poison(address, bytes);
    }
    cache_.give_back(address, bytes);
    // The worker counts them as used, and its plan builds need room.
    if (cached_bytes() > 2 * most_cached_bytes) {
      cache_.trim();
    }
  }

  void trim() override {
    cache_.trim();
    static_cast<void>(link().call("trimming memory", wire::TrimMemory{}));
  }

  std::size_t free_bytes() override {
    const auto free = link().call<std::uint64_t>("counting free memory", wire::CountFree{});
    return free ? *free + cached_bytes() : 0;
  }

  [[nodiscard]] std::size_t cached_bytes() const override { return cache_.cached_bytes(); }

 private:
  [[nodiscard]] WorkerLink& link() const { return remote_->link(); }

  Result<void*> take_block(std::size_t bytes, RemoteStream& stream) {
    Result<void*> taken = nullptr;
    const auto fresh = [&](std::size_t size) {
      // A block serves its own size only, so those that lie unused must not pile up.
      if (cached_bytes() > std::min(most_cached_bytes, limit_ / 4) + size) {
        cache_.trim();
      }
      taken = stream.allocate(size);
      return taken ? *taken : nullptr;
    };
    void* block = bytes > largest_cached_block ? fresh(bytes) : cache_.take(bytes, fresh);
    CUACTOR_TRY(taken);
    return block;
  }

  void release(void* block) { link().post(wire::Free{*remote_->address_there(block)}); }

  std::shared_ptr<Remote> remote_;
  std::size_t limit_;
  BlockPool cache_;
};

}  // namespace

std::unique_ptr<MemoryResource> make_remote_memory(const std::shared_ptr<Remote>& remote) {
  const wire::Ready& worker = remote->ready();
  return std::make_unique<RemoteMemory>(
      remote, worker.memory_limit == 0 ? worker.properties.memory_bytes : worker.memory_limit);
}

}  // namespace cuactor::detail::isolation
