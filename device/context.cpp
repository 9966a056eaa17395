#include <algorithm>
#include <utility>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/device/cuda_interop.hpp>

namespace cuactor::detail {
namespace {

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

Result<void> check_ordinal(const ContextOptions& options, int count) {
  if (options.ordinal < 0 || options.ordinal >= count) {
    return invalid("ordinal is {}, but there {} {} {} device{}", options.ordinal,
                   count == 1 ? "is" : "are", count, to_string(options.backend),
                   count == 1 ? "" : "s");
  }
  return {};
}

Result<std::shared_ptr<Context>> Context::open(
    const ContextOptions& options, [[maybe_unused]] const SlowStartHandler& on_slow_start) {
  if (options.backend == Backend::mock) {
    return open_mock(options);
  }
#if CUACTOR_WITH_CUDA
  return attempt_blaming_shortage([&] { return open_cuda(options, on_slow_start); });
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

Result<std::shared_ptr<DeviceStream>> Context::borrow_stream() {
  Result<std::unique_ptr<DeviceStream>> stream =
      retry_shortage([this] { return make_stream(Priority::normal); });
  CUACTOR_TRY(stream);
  return std::shared_ptr<DeviceStream>(std::move(*stream));
}

Context::Context(DeviceProperties properties, const ContextOptions& options,
                 std::unique_ptr<MemoryResource> memory, std::shared_ptr<PinnedAllocator> pinned)
    : properties_(std::move(properties)),
      plan_options_(options.plans),
      timings_(options.plans, card_of(properties_)),
      memory_(std::make_shared<DeviceAllocator>(std::move(memory), properties_.memory_bytes,
                                                options.memory_limit)),
      pinned_(std::move(pinned)) {
  plan_options_.time_engines = plan_options_.time_engines && !plan_options_.deterministic;
}

}  // namespace cuactor::detail
