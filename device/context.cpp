#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/device/cuda_interop.hpp>

namespace cuactor::detail {
namespace {

/// Adds `counted` to `live`, unless `bytes` more would pass the limit.
bool reserve(std::atomic<std::size_t>& live, std::size_t limit, std::size_t bytes,
             std::size_t counted) {
  std::size_t before = live;
  do {
    if (bytes > limit - before) {
      return false;
    }
  } while (!live.compare_exchange_weak(before, before + counted));
  return true;
}

std::string card_of(const DeviceProperties& device) {
  std::string card = fmt::format("{}, {} multiprocessors", device.name, device.multiprocessors);
#if CUACTOR_WITH_CUDA
  if (device.backend == Backend::cuda) {
    card += ", " + library_versions();
  }
#endif
  return card;
}

#if !CUACTOR_WITH_CUDA
Error no_cuda() {
  return {ErrorCode::no_device,
          "this build of cuactor has no CUDA backend; Backend::mock needs none"};
}
#endif

}  // namespace

Error shortage(std::size_t requested, std::size_t available) {
  return failure(ErrorCode::out_of_memory,
                 "{} bytes of device memory were requested, but {} are available", requested,
                 available);
}

Result<void> check_ordinal(const ContextOptions& options, int count) {
  if (options.ordinal < 0 || options.ordinal >= count) {
    return invalid("ordinal is {}, but there {} {} {} device{}", options.ordinal,
                   count == 1 ? "is" : "are", count, to_string(options.backend),
                   count == 1 ? "" : "s");
  }
  return {};
}

Result<std::shared_ptr<Context>> Context::open(const ContextOptions& options) {
  if (options.backend == Backend::mock) {
    return open_mock(options);
  }
#if CUACTOR_WITH_CUDA
  return open_cuda(options);
#else
  return no_cuda();
#endif
}

#if !CUACTOR_WITH_CUDA
Result<std::vector<DeviceProperties>> describe_gpus() {
  return no_cuda();
}
#endif

std::shared_ptr<CudaInterop> CudaInterop::of(
    [[maybe_unused]] const std::shared_ptr<Context>& context) {
#if CUACTOR_WITH_CUDA
  if (context->properties().backend == Backend::cuda) {
    return make_gpu_interop(context);
  }
#endif
  return std::make_shared<CudaInterop>();
}

Context::Context(DeviceProperties properties, const ContextOptions& options,
                 std::shared_ptr<BlockPool> pinned)
    : properties_(std::move(properties)),
      plan_options_(options.plans),
      timings_(options.plans, card_of(properties_)),
      memory_limit_(options.memory_limit == 0
                        ? properties_.memory_bytes
                        : std::min(options.memory_limit, properties_.memory_bytes)),
      has_own_limit_(options.memory_limit == memory_limit_),
      pinned_(std::move(pinned)) {
  plan_options_.time_engines = plan_options_.time_engines && !plan_options_.deterministic;
}

Result<Memory> Context::allocate(std::size_t bytes, DeviceStream& stream,
                                 std::shared_ptr<MemoryQuota> quota, std::optional<void*> again) {
  if (bytes == 0) {
    return Memory{};
  }
  if (quota && !reserve(quota->live_bytes, quota->limit, bytes, bytes)) {
    return failure(ErrorCode::out_of_memory,
                   "{} bytes of device memory were requested, but {} are available to client {} "
                   "(memory_limit = {})",
                   bytes, quota->limit - quota->live_bytes, quota->owner, quota->limit);
  }
  const Result<void*> address = take_within_limit(bytes, stream, again.value_or(nullptr));
  if (!address) {
    if (quota) {
      quota->live_bytes -= bytes;
    }
    return address.error();
  }
  return Memory(*address, [self = shared_from_this(), bytes, quota = std::move(quota),
                           is_kept = again.has_value()](void* block) {
    if (self->fork_guard_.is_inherited()) {
      return;
    }
    if (is_kept) {
      self->return_all(self->spare_.add(block, bytes, self->memory_limit_ / 16));
    } else {
      self->return_memory(block, bytes);
    }
    self->live_bytes_ -= bytes;
    if (quota) {
      quota->live_bytes -= bytes;
    }
  });
}

Result<void*> Context::take_within_limit(std::size_t bytes, DeviceStream& stream, void* spare) {
  // A request that is going to fail must not make another one fail meanwhile. So it is counted in
  // advance only where a limit needs that, and then only if it fits.
  const std::size_t reserved = has_own_limit_ ? bytes : 0;
  if (!reserve(live_bytes_, memory_limit_, bytes, reserved)) {
    return out_of_memory(bytes);
  }
  Result<void*> address =
      spare != nullptr && spare_.take(spare, bytes) ? spare : take_memory(bytes, stream);
  if (address && *address == nullptr && return_all(spare_.take_all())) {
    address = take_memory(bytes, stream);
  }
  if (!address || *address == nullptr) {
    live_bytes_ -= reserved;
    return address ? out_of_memory(bytes) : address.error();
  }
  live_bytes_ += bytes - reserved;
  return address;
}

bool Context::return_all(const SpareBlocks::Blocks& blocks) {
  for (const auto& [address, bytes] : blocks) {
    return_memory(address, bytes);
  }
  return !blocks.empty();
}

Result<Memory> Context::allocate_spare(std::size_t bytes, DeviceStream& stream) {
  if (const std::size_t spare = available_bytes() / 4; bytes > spare) {
    return failure(ErrorCode::out_of_memory,
                   "a trial run needs {} bytes of device memory, but {} are to spare", bytes,
                   spare);
  }
  return allocate(bytes, stream);
}

std::size_t Context::available_bytes() {
  const std::size_t used = std::min(memory_limit_, live_bytes_ + parents_bytes_);
  return std::min(memory_limit_ - used, free_bytes() + spare_.bytes());
}

Error Context::out_of_memory(std::size_t bytes) {
  return shortage(bytes, available_bytes());
}

Result<Memory> Context::allocate_pinned(std::size_t bytes) {
  void* address = pinned_->take(bytes);
  if (address == nullptr) {
    return failure(ErrorCode::out_of_memory,
                   "{} bytes of pinned memory could not be had, with {} in use (pinned_limit = {})",
                   bytes, pinned_->live_bytes(), pinned_->limit());
  }
  return Memory(address, [self = shared_from_this(), bytes](void* block) {
    if (!self->fork_guard_.is_inherited()) {
      self->pinned_->give_back(block, bytes);
    }
  });
}

void Context::trim() {
  return_spares();
  trim_memory();
  pinned_->trim();
}

}  // namespace cuactor::detail
