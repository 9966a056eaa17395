#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <cuactor/actors/isolation/shared_memory.hpp>
#include <cuactor/actors/isolation/worker_link.hpp>
#include <cuactor/kernels/core/remote_dispatcher.hpp>

namespace cuactor::detail::isolation {

/// A worker that is ready: what it offers, and what addresses are called there. Thread-safe.
class Remote final : public RemoteDispatcher {
 public:
  Remote(std::shared_ptr<WorkerLink> link, std::shared_ptr<SharedMemory> shared, wire::Ready ready);

  [[nodiscard]] WorkerLink& link() const { return *link_; }
  [[nodiscard]] const std::shared_ptr<SharedMemory>& shared() const { return shared_; }
  [[nodiscard]] const wire::Ready& ready() const { return ready_; }
  /// For `Build`.
  void watch_live_bytes(std::weak_ptr<const DeviceAllocator> memory) {
    memory_ = std::move(memory);
  }

  /// Posts a `wire::Poison`. The block's next use must not overtake that by way of a port, so a
  /// stream sends its batch over the socket if `poisons` has grown since its last.
  void poison(void* block, std::size_t bytes);
  [[nodiscard]] std::uint64_t poisons() const { return poisons_; }

  /// The parent's name for the worker's device address, which is no address of the parent's own
  /// and differs from the last few workers'. Null if the device cannot have given it.
  [[nodiscard]] void* address_here(std::uint64_t address) const;
  /// Device or pinned memory, as a message names it.
  [[nodiscard]] Result<void*> on_wire(const void* address) const;
  [[nodiscard]] Result<Arguments> on_wire(Arguments arguments) const;

  Result<void> launch(DeviceStream& stream, const Kernel& kernel,
                      const Arguments& arguments) override;
  Result<std::unique_ptr<Plan>> build(const Kernel& kernel, const Arguments& arguments) override;
  [[nodiscard]] Result<void> admit(const UserOpId& op) const override;
  Result<void> run_request(DeviceStream& stream, const UserOpId& request,
                           const std::vector<std::byte>& members, const Arguments& arguments,
                           void* workspace) override;
  Result<void> run_twin(DeviceStream& stream, const UserOpId& twin, const LaunchConfig& config,
                        KernelValues values) override;
  [[nodiscard]] Result<void*> address_there(void* address) const override;

 private:
  [[nodiscard]] Result<std::size_t> index_of(const Kernel& kernel) const;

  std::shared_ptr<WorkerLink> link_;
  std::shared_ptr<SharedMemory> shared_;
  std::weak_ptr<const DeviceAllocator> memory_;
  wire::Ready ready_;
  std::uintptr_t tag_;
  std::atomic<std::uint64_t> poisons_{0};
  /// For each of `Ready::kernels`.
  std::vector<std::atomic<bool>> proven_;
};

/// A plan, graph, module or clock in a worker, which drops it when this is dropped.
class RemoteObject {
 public:
  explicit RemoteObject(WorkerLink& link) : link_(link.shared_from_this()), id_(link.next_id()) {}
  RemoteObject(const RemoteObject&) = delete;
  RemoteObject& operator=(const RemoteObject&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only when out of host memory
  ~RemoteObject() { link_->post(wire::Drop{id_}); }

  [[nodiscard]] WorkerLink& link() const { return *link_; }
  [[nodiscard]] wire::Id id() const { return id_; }
  /// Fails in any other worker.
  [[nodiscard]] Result<wire::Id> id_in(const WorkerLink& link) const;

 private:
  std::shared_ptr<WorkerLink> link_;
  wire::Id id_;
};

}  // namespace cuactor::detail::isolation
