#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/actors/isolation/child/op_registry.hpp>
#include <cuactor/device/pending_events.hpp>

namespace cuactor::detail::isolation {

/// The real context, and all that the parent has made in it. Thread-safe, on threads that are bound
/// to the device. It trusts the parent, and throws at an unknown ID.
class WorkerDevice {
 public:
  static Result<std::unique_ptr<WorkerDevice>> open(const wire::Open& order, OpRegistry ops);
  WorkerDevice(std::shared_ptr<Context> context, std::byte* shared, OpRegistry ops)
      : context_(std::move(context)), shared_(shared), ops_(std::move(ops)) {}

  [[nodiscard]] Context& context() const { return *context_; }
  [[nodiscard]] std::byte* shared() const { return shared_; }
  [[nodiscard]] wire::Ready describe() const;

  Result<void> enqueue(DeviceStream& stream, const wire::Work& work, KeepAlive& kept);
  Result<wire::Value> allocate(std::size_t bytes, DeviceStream& stream);

  void put(wire::Id id, std::shared_ptr<void> object);
  template <class T>
  std::shared_ptr<T> get(wire::Id id) {
    const std::scoped_lock lock(mutex_);
    return std::static_pointer_cast<T>(objects_.at(id));
  }
  /// Null if there is none.
  template <class T>
  std::shared_ptr<T> find(wire::Id id) {
    const std::scoped_lock lock(mutex_);
    const auto found = objects_.find(id);
    return found == objects_.end() ? nullptr : std::static_pointer_cast<T>(found->second);
  }

  // Each may take long.
  Result<wire::Value> serve(wire::Build& order);
  Result<wire::Value> serve(wire::Capture& order);
  Result<wire::Value> serve(wire::Load& order);
  Result<wire::Value> serve(wire::Pin& order);
  Result<wire::Value> serve(wire::Unpin& order);
  Result<wire::Value> serve(wire::Elapsed& order);
  Result<wire::Value> serve(wire::Free& order);
  Result<wire::Value> serve(wire::Drop& order);
  Result<wire::Value> serve(wire::TrimMemory& order);
  Result<wire::Value> serve(wire::CountFree& order);

 private:
  struct Enqueuer;
  struct NamedPlan {
    const char* name = nullptr;
    std::unique_ptr<Plan> plan;
    /// A capture runs the plan on a thread of its own, while its stream may still be launching
    /// earlier requests with it. cuDNN would then mix up their addresses.
    std::mutex running;
  };
  struct CapturedGraph {
    std::shared_ptr<DeviceGraph> graph;
    KeepAlive kept;
  };

  /// Empty for work that has none.
  std::string name_of(const wire::Work& work);

  std::shared_ptr<Context> context_;
  std::byte* shared_;
  OpRegistry ops_;

  std::mutex mutex_;
  std::map<wire::Id, std::shared_ptr<void>> objects_;
  std::map<void*, std::size_t> block_bytes_;
  /// By offset. Two streams may ask for one block at once, and must not wait for other blocks.
  std::map<std::size_t, std::shared_ptr<std::pair<std::mutex, bool>>> pinned_;
};

}  // namespace cuactor::detail::isolation
