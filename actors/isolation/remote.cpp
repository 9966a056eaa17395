#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/actors/isolation/remote.hpp>
#include <cuactor/actors/isolation/remote_stream.hpp>

namespace cuactor::detail::isolation {
namespace {

/// No process has an address beyond these bits. The five above them count workers.
constexpr unsigned address_bits = 57;
constexpr std::uintptr_t address_mask = (std::uintptr_t{1} << address_bits) - 1;
constexpr std::uintptr_t device_bit = std::uintptr_t{1} << 62U;

std::uintptr_t next_tag() {
  static constinit std::atomic<std::uintptr_t> workers{0};
  return device_bit | (workers++ % 32 << address_bits);
}

Error from_earlier_worker(const char* what) {
  return failure(ErrorCode::stale_handle, "{} is from before the device's last restart", what);
}

class RemotePlan final : public Plan {
 public:
  RemotePlan(std::unique_ptr<RemoteObject> object, wire::Built built)
      : object_(std::move(object)),
        route_(std::move(built.route)),
        workspace_bytes_(built.workspace_bytes) {
    passed_over = std::move(built.passed_over);
  }

  [[nodiscard]] std::string route() const override { return route_; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Remote& remote = as_remote(stream).remote();
    const Result<wire::Id> id = object_->id_in(remote.link());
    CUACTOR_TRY(id);
    Result<Arguments> crossing = remote.on_wire(arguments);
    CUACTOR_TRY(crossing);
    const Result<void*> scratch = remote.on_wire(workspace);
    CUACTOR_TRY(scratch);
    return as_remote(stream).prove(wire::RunPlan{*id, std::move(*crossing), *scratch}, proven_);
  }

 private:
  std::unique_ptr<RemoteObject> object_;
  std::string route_;
  std::size_t workspace_bytes_;
  std::atomic<bool> proven_{false};
};

}  // namespace

Result<wire::Id> RemoteObject::id_in(const WorkerLink& link) const {
  return &link == link_.get() ? Result<wire::Id>(id_) : from_earlier_worker("it");
}

Remote::Remote(std::shared_ptr<WorkerLink> link, std::shared_ptr<SharedMemory> shared,
               wire::Ready ready)
    : link_(std::move(link)),
      shared_(std::move(shared)),
      ready_(std::move(ready)),
      tag_(next_tag()),
      proven_(ready_.kernels.size()) {}

void Remote::poison(void* block, std::size_t bytes) {
  link_->post(wire::Poison{*address_there(block), bytes});
  ++poisons_;
}

void* Remote::address_here(std::uint64_t address) const {
  return address > address_mask || address % 256 != 0 ? nullptr
                                                      : reinterpret_cast<void*>(address | tag_);
}

Result<void*> Remote::address_there(void* address) const {
  const auto bits = reinterpret_cast<std::uintptr_t>(address);
  if ((bits & device_bit) != 0 && (bits & ~address_mask) != tag_) {
    return from_earlier_worker("its memory");
  }
  return reinterpret_cast<void*>(bits & address_mask);
}

Result<void*> Remote::on_wire(const void* address) const {
  if (address == nullptr || (reinterpret_cast<std::uintptr_t>(address) & device_bit) != 0) {
    return address_there(const_cast<void*>(address));
  }
  const Result<std::size_t> offset = shared_->lend(address, *link_);
  CUACTOR_TRY(offset);
  return reinterpret_cast<void*>(wire::shared_bit | *offset);
}

Result<Arguments> Remote::on_wire(Arguments arguments) const {
  for (TensorView& tensor : arguments.tensors) {
    // An empty tensor's address may be an offset from null.
    const Result<void*> data =
        tensor.count() == 0 ? address_there(tensor.data) : on_wire(tensor.data);
    CUACTOR_TRY(data);
    tensor.data = *data;
  }
  const Result<void*> reseeding = address_there(const_cast<Reseeding*>(arguments.reseeding));
  CUACTOR_TRY(reseeding);
  arguments.reseeding = static_cast<const Reseeding*>(*reseeding);
  arguments.custom_plan.reset();
  return arguments;
}

Result<std::size_t> Remote::index_of(const Kernel& kernel) const {
  const auto found = kernel.name == nullptr
                         ? ready_.kernels.end()
                         : std::ranges::find(ready_.kernels, std::string_view(kernel.name));
  if (found == ready_.kernels.end()) {
    return failure(
        ErrorCode::unsupported,
        "the isolated device's worker does not have its kernel (the worker in use is {})",
        link_->program());
  }
  return static_cast<std::size_t>(found - ready_.kernels.begin());
}

Result<void> Remote::launch(DeviceStream& stream, const Kernel& kernel,
                            const Arguments& arguments) {
  const Result<std::size_t> index = index_of(kernel);
  CUACTOR_TRY(index);
  Result<Arguments> crossing = on_wire(arguments);
  CUACTOR_TRY(crossing);
  return as_remote(stream).prove(wire::LaunchKernel{*index, std::move(*crossing)}, proven_[*index]);
}

Result<std::unique_ptr<Plan>> Remote::build(const Kernel& kernel, const Arguments& arguments) {
  const Result<std::size_t> index = index_of(kernel);
  CUACTOR_TRY(index);
  // A build looks at alignments only, and `prepare` makes its addresses up.
  Arguments untagged{arguments.tensors, arguments.parameter_bytes};
  for (TensorView& tensor : untagged.tensors) {
    tensor.data =
        reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(tensor.data) & address_mask);
  }
  auto object = std::make_unique<RemoteObject>(*link_);
  const std::shared_ptr<const DeviceAllocator> memory = memory_.lock();
  const char* what = "a plan's build";
  Result<wire::Built> built =
      link_->call<wire::Built>(what, wire::Build{object->id(), *index, std::move(untagged),
                                                 memory ? memory->quota().live_bytes() : 0});
  CUACTOR_TRY(built);
  if (built->workspace_bytes > address_mask) {
    return link_->reject(what);
  }
  return std::make_unique<RemotePlan>(std::move(object), std::move(*built));
}

Result<void> Remote::admit(const UserOpId& op) const {
  if (std::ranges::find(ready_.user_ops, op) != ready_.user_ops.end()) {
    return {};
  }
  const bool is_twin = op.kind == UserOpId::Kind::twin;
  const auto namesake = std::ranges::find_if(ready_.user_ops, [&](const UserOpId& other) {
    return other.kind == op.kind && other.name == op.name;
  });
  return failure(
      ErrorCode::unsupported,
      "the isolated device's worker {}; register it with WorkerRegistry::{} in a worker of your "
      "own, and name that in isolation.worker (the worker in use is {})",
      namesake != ready_.user_ops.end()
          ? fmt::format("has {} for {}, not for {}", is_twin ? "its host twin" : "it",
                        namesake->form, op.form)
          : fmt::format("does not have {}", is_twin ? "its host twin" : "this request type"),
      is_twin ? "add_twin" : "add_request", link_->program());
}

Result<void> Remote::run_request(DeviceStream& stream, const UserOpId& request,
                                 const std::vector<std::byte>& members, const Arguments& arguments,
                                 void* workspace) {
  CUACTOR_TRY(admit(request));
  Result<Arguments> crossing = on_wire(arguments);
  CUACTOR_TRY(crossing);
  const Result<void*> scratch = on_wire(workspace);
  CUACTOR_TRY(scratch);
  std::atomic<bool> never_proven{false};
  return as_remote(stream).prove(wire::RunRequest{request, members, std::move(*crossing), *scratch},
                                 never_proven);
}

Result<void> Remote::run_twin(DeviceStream& stream, const UserOpId& twin,
                              const LaunchConfig& config, KernelValues values) {
  CUACTOR_TRY(admit(twin));
  return as_remote(stream).enqueue(wire::RunTwin{twin, config, std::move(values)});
}

}  // namespace cuactor::detail::isolation
