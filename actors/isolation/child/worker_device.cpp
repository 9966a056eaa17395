#include <cstdint>
#include <optional>
#include <utility>

#include <sys/mman.h>

#include <cuactor/actors/isolation/child/reporter.hpp>
#include <cuactor/actors/isolation/child/worker_device.hpp>
#include <cuactor/base/descriptor.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/device/nvtx.hpp>
#include <cuactor/messages/custom/user_ops.hpp>

namespace cuactor::detail::isolation {
namespace {

std::vector<void*> addresses_of(KernelValues& values) {
  std::vector<void*> addresses;
  addresses.reserve(values.size());
  for (std::vector<std::byte>& value : values) {
    addresses.push_back(value.data());
  }
  return addresses;
}

/// What a profiler calls work that has no name of its own.
const char* form_of(const wire::Work& work) {
  return std::holds_alternative<wire::Copy>(work)          ? "copy"
         : std::holds_alternative<wire::Zero>(work)        ? "zero"
         : std::holds_alternative<wire::LaunchGraph>(work) ? "graph"
                                                           : "kernel";
}

}  // namespace

struct WorkerDevice::Enqueuer {
  void* here(void* address) const {
    const auto bits = reinterpret_cast<std::uintptr_t>(address);
    return (bits & wire::shared_bit) == 0 ? address : device->shared_ + (bits - wire::shared_bit);
  }
  [[nodiscard]] Arguments here(Arguments arguments) const {
    for (TensorView& tensor : arguments.tensors) {
      tensor.data = here(tensor.data);
    }
    return arguments;
  }

  Result<void> operator()(const wire::Copy& work) const {
    return stream->copy(here(work.to), here(work.from), work.bytes);
  }
  Result<void> operator()(const wire::Zero& work) const {
    return stream->zero(here(work.to), work.bytes);
  }
  Result<void> operator()(const wire::LaunchKernel& work) const {
    return device->ops_.kernel(work.kernel).launch(*stream, here(work.arguments));
  }
  Result<void> operator()(const wire::RunPlan& work) const {
    const auto named = device->get<NamedPlan>(work.plan);
    const std::scoped_lock lock(named->running);
    return named->plan->run(*stream, here(work.arguments), work.workspace);
  }
  Result<void> operator()(const wire::LaunchGraph& work) const {
    return stream->launch(*device->get<CapturedGraph>(work.graph)->graph);
  }
  Result<void> operator()(const wire::LaunchModule& work) const {
    KernelValues values = work.values;
    return device->get<DeviceModule>(work.module)
        ->launch(*stream, work.kernel, work.config, addresses_of(values).data());
  }
  Result<void> operator()(const wire::RunTwin& work) const {
    return as_mock(*stream).enqueue(
        [twin = &device->ops_.twin(work.twin), config = work.config,
         values = work.values]() mutable { (*twin)(config, addresses_of(values)); });
  }
  Result<void> operator()(const wire::RunRequest& work) const {
    const Result<std::shared_ptr<CustomPlan>> custom_plan = unpack_request(
        device->ops_.make(work.request), work.members, work.arguments, stream->backend());
    CUACTOR_TRY(custom_plan);
    kept->push_back(*custom_plan);
    return (*custom_plan)->run(*stream, here(work.arguments), work.workspace);
  }

  WorkerDevice* device;
  DeviceStream* stream;
  KeepAlive* kept;
};

Result<std::unique_ptr<WorkerDevice>> WorkerDevice::open(const wire::Open& order, OpRegistry ops) {
  void* shared = mmap(nullptr, order.shared_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                      wire::memory_descriptor, 0);
  if (shared == MAP_FAILED) {
    return system_failure("the worker cannot map the shared memory");
  }
  madvise(shared, order.shared_bytes, MADV_DONTDUMP);
  close(wire::memory_descriptor);
  Result<std::shared_ptr<Context>> context = Context::open(
      order.options, [](const std::string& notice) { report(wire::SlowStart{notice}); });
  CUACTOR_TRY(context);
  return std::make_unique<WorkerDevice>(std::move(*context), static_cast<std::byte*>(shared),
                                        std::move(ops));
}

wire::Ready WorkerDevice::describe() const {
  wire::Ready ready{context_->properties(), context_->memory().own_limit()};
  ops_.list_in(ready);
  return ready;
}

Result<void> WorkerDevice::enqueue(DeviceStream& stream, const wire::Work& work, KeepAlive& kept) {
  static const bool is_profiled = has_profiler();
  return guarded([&] {
    std::optional<NvtxRange> range;
    if (is_profiled) [[unlikely]] {
      const std::string name = name_of(work);
      range.emplace(name.empty() ? form_of(work) : name);
    }
    return std::visit(Enqueuer{this, &stream, &kept}, work);
  });
}

Result<wire::Value> WorkerDevice::allocate(std::size_t bytes, DeviceStream& stream) {
  const Result<void*> block = context_->memory().resource().take(bytes, stream);
  CUACTOR_TRY(block);
  const std::scoped_lock lock(mutex_);
  block_bytes_[*block] = bytes;
  return reinterpret_cast<std::uint64_t>(*block);
}

void WorkerDevice::put(wire::Id id, std::shared_ptr<void> object) {
  const std::scoped_lock lock(mutex_);
  objects_[id].swap(object);
}

std::string WorkerDevice::name_of(const wire::Work& work) {
  if (const auto* launch = std::get_if<wire::LaunchKernel>(&work)) {
    return ops_.kernel(launch->kernel).name;
  }
  if (const auto* run = std::get_if<wire::RunPlan>(&work)) {
    return get<NamedPlan>(run->plan)->name;
  }
  const auto* run = std::get_if<wire::RunRequest>(&work);
  return run == nullptr ? "" : run->request.name;
}

Result<wire::Value> WorkerDevice::serve(wire::Build& order) {
  context_->memory().set_parents_bytes(order.live_bytes);
  const Kernel& kernel = ops_.kernel(order.kernel);
  Result<std::unique_ptr<Plan>> plan = kernel.build(*context_, order.arguments);
  CUACTOR_TRY(plan);
  wire::Built built{(*plan)->route(), (*plan)->workspace_bytes(), (*plan)->passed_over};
  auto named = std::make_shared<NamedPlan>();
  named->name = kernel.name;
  named->plan = std::move(*plan);
  put(order.plan, std::move(named));
  return built;
}

Result<wire::Value> WorkerDevice::serve(wire::Capture& order) {
  auto captured = std::make_shared<CapturedGraph>();
  std::vector<CaptureStep> steps;
  steps.reserve(order.steps.size());
  for (const wire::Step& step : order.steps) {
    steps.push_back({step.after, [&](DeviceStream& stream) -> Result<void> {
                       for (const wire::Work& work : step.work) {
                         if (const auto done = enqueue(stream, work, captured->kept); !done) {
                           const std::string name = name_of(work);
                           return name.empty() ? done : within(name, done.error());
                         }
                       }
                       return {};
                     }});
  }
  const auto spare = find<CapturedGraph>(order.graph);
  Result<std::shared_ptr<DeviceGraph>> graph =
      context_->capture(steps, spare ? spare->graph : nullptr);
  CUACTOR_TRY(graph);
  captured->graph = std::move(*graph);
  put(order.graph, std::move(captured));
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::Load& order) {
  Result<std::unique_ptr<DeviceModule>> module = context_->load(order.code);
  CUACTOR_TRY(module);
  wire::Loaded loaded{std::move(order.code.kernels), *module != nullptr};
  put(order.module, std::shared_ptr<DeviceModule>(std::move(*module)));
  return loaded;
}

Result<wire::Value> WorkerDevice::serve(wire::Pin& order) {
  std::unique_lock lock(mutex_);
  const auto block =
      pinned_.try_emplace(order.offset, std::make_shared<std::pair<std::mutex, bool>>())
          .first->second;
  lock.unlock();
  const std::scoped_lock pinning(block->first);
  if (!block->second) {
    CUACTOR_TRY(context_->pin(shared_ + order.offset, order.bytes));
    block->second = true;
  }
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::Unpin& order) {
  CUACTOR_TRY(context_->unpin(shared_ + order.offset));
  const std::scoped_lock lock(mutex_);
  pinned_.erase(order.offset);
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::Elapsed& order) {
  const auto time = get<DeviceEvent>(order.to)->time_since(*get<DeviceEvent>(order.from));
  CUACTOR_TRY(time);
  return static_cast<std::uint64_t>(time->count());
}

Result<wire::Value> WorkerDevice::serve(wire::Free& order) {
  std::unique_lock lock(mutex_);
  const std::size_t bytes = block_bytes_.at(order.address);
  block_bytes_.erase(order.address);
  lock.unlock();
  context_->memory().resource().give_back(order.address, bytes);
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::Drop& order) {
  std::unique_lock lock(mutex_);
  const auto dropped = objects_.extract(order.object);
  lock.unlock();  // Unloading waits for running kernels.
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::TrimMemory& /*order*/) {
  context_->memory().resource().trim();
  return wire::Done{};
}

Result<wire::Value> WorkerDevice::serve(wire::CountFree& /*order*/) {
  return std::uint64_t{context_->memory().resource().free_bytes()};
}

}  // namespace cuactor::detail::isolation
