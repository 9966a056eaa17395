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

class RemoteContext final : public Context {
 public:
  RemoteContext(std::shared_ptr<Remote> remote, const ContextOptions& options,
                std::shared_ptr<BlockPool> pinned)
      : Context(remote->ready().properties, options, std::move(pinned)),
        remote_(std::move(remote)),
        cache_({.give_back = [this](void* block) { release(block); }},
               std::numeric_limits<std::size_t>::max()) {}
  ~RemoteContext() override { link().dismiss(); }  // NOLINT(bugprone-exception-escape)

  Result<void> bind_thread() override { return {}; }
  Result<std::unique_ptr<DeviceStream>> make_stream(Priority priority) override {
    Result<std::unique_ptr<DeviceStream>> stream = RemoteStream::start(remote_, priority);
    if (!stream && stream.error().code == ErrorCode::out_of_memory) {
      return_spares();
      trim_memory();
      return RemoteStream::start(remote_, priority);
    }
    return stream;
  }
  Result<std::shared_ptr<DeviceStream>> borrow_stream() override {
    Result<std::unique_ptr<DeviceStream>> stream = make_stream(Priority::normal);
    CUACTOR_TRY(stream);
    return std::shared_ptr<DeviceStream>(std::move(*stream));
  }
  Result<std::unique_ptr<DeviceEvent>> make_event() override { return make_remote_event(false); }
  Result<std::unique_ptr<DeviceEvent>> make_timed_event() override {
    return make_remote_event(true);
  }

  Result<std::shared_ptr<DeviceGraph>> capture(std::span<const CaptureStep> steps,
                                               std::shared_ptr<DeviceGraph> spare) override {
    auto graph = std::static_pointer_cast<RemoteGraph>(spare);
    if (!graph || !graph->object.id_in(link()) ||
        !std::ranges::all_of(graph->launches, &StreamPoint::is_passed)) {
      graph = std::make_shared<RemoteGraph>(link());
    }
    wire::Capture order{graph->object.id()};
    for (const CaptureStep& step : steps) {
      order.steps.push_back({{step.after.begin(), step.after.end()}});
      RemoteStream stream(remote_, order.steps.back().work);
      CUACTOR_TRY(step.enqueue(stream));
    }
    CUACTOR_TRY(link().call("a graph's capture", std::move(order)));
    return graph;
  }

  Result<std::unique_ptr<DeviceModule>> load(Code& code) override {
    return load_remote_module(link(), code);
  }

  RemoteDispatcher* dispatcher() override { return remote_.get(); }
  [[nodiscard]] int worker_process() const override { return link().process(); }
  void interrupt(const Error& cause) override { link().fail(cause); }

  Result<void*> take_memory(std::size_t bytes, DeviceStream& stream) override {
    CUACTOR_TRY(link().status());
    Result<void*> block = take_block(bytes, as_remote(stream));
    if (block && *block == nullptr) {
      trim_memory();
      return take_block(bytes, as_remote(stream));
    }
    return block;
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only when out of host memory
  void return_memory(void* address, std::size_t bytes) noexcept override {
    if (bytes > largest_cached_block) {
      release(address);
      return;
    }
    if (properties().backend == Backend::mock) {
      link().post(wire::Poison{*remote_->address_there(address), bytes});
    }
    cache_.give_back(address, bytes);
    // The worker counts them as used, and its plan builds need room.
    if (cached_bytes() > 2 * most_cached_bytes) {
      cache_.trim();
    }
  }

  void trim_memory() override {
    cache_.trim();
    static_cast<void>(link().call("trimming memory", wire::TrimMemory{}));
  }

  std::size_t free_bytes() override {
    const auto free = link().call<std::uint64_t>("counting free memory", wire::CountFree{});
    return free ? *free + cached_bytes() : 0;
  }

 private:
  [[nodiscard]] WorkerLink& link() const { return remote_->link(); }

  /// With blocks that are being taken.
  [[nodiscard]] std::size_t cached_bytes() const override {
    const std::size_t reserved = cache_.reserved_bytes();
    return reserved - std::min(reserved, cache_.live_bytes());
  }

  Result<void*> take_block(std::size_t bytes, RemoteStream& stream) {
    Result<void*> taken = nullptr;
    const auto fresh = [&](std::size_t size) {
      // A block serves its own size only, so those that lie unused must not pile up.
      if (cached_bytes() > std::min(most_cached_bytes, memory_limit() / 4) + size) {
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
  BlockPool cache_;
};

}  // namespace

std::shared_ptr<Context> make_remote_context(const std::shared_ptr<Remote>& remote,
                                             ContextOptions options,
                                             std::shared_ptr<BlockPool> pinned) {
  options.memory_limit = remote->ready().memory_limit;
  auto context = std::make_shared<RemoteContext>(remote, options, std::move(pinned));
  remote->watch_live_bytes(context);
  return context;
}

}  // namespace cuactor::detail::isolation
