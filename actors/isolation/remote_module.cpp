#include <algorithm>
#include <mutex>
#include <utility>

#include <cuactor/actors/isolation/remote_context.hpp>
#include <cuactor/actors/isolation/remote_stream.hpp>

namespace cuactor::detail::isolation {
namespace {

constexpr const char* module_load = "a module's load";

class RemoteModule final : public DeviceModule {
 public:
  RemoteModule(Code code, std::unique_ptr<RemoteObject> object)
      : code_(std::move(code)), object_(std::move(object)), proven_(code_.kernels.size()) {}

  Result<void> launch(DeviceStream& stream, std::size_t kernel, const LaunchConfig& config,
                      void** values) const override {
    const Result<wire::Id> id = id_in(as_remote(stream).remote().link());
    CUACTOR_TRY(id);
    wire::LaunchModule work{*id, kernel, config};
    for (const PtxType& parameter : code_.kernels[kernel].parameters) {
      const auto* value = static_cast<const std::byte*>(values[work.values.size()]);
      work.values.emplace_back(value, value + parameter.bytes);
    }
    return as_remote(stream).prove(std::move(work), proven_[kernel]);
  }

 private:
  Result<wire::Id> id_in(WorkerLink& link) const {
    const std::scoped_lock lock(mutex_);
    if (&object_->link() != &link) {
      auto object = std::make_unique<RemoteObject>(link);
      CUACTOR_TRY(link.call<wire::Loaded>(module_load, wire::Load{object->id(), code_}));
      object_ = std::move(object);
    }
    return object_->id();
  }

  Code code_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<RemoteObject> object_;
  mutable std::vector<std::atomic<bool>> proven_;
};

}  // namespace

Result<std::unique_ptr<DeviceModule>> load_remote_module(WorkerLink& link, Code& code) {
  auto object = std::make_unique<RemoteObject>(link);
  const Result<wire::Loaded> loaded =
      link.call<wire::Loaded>(module_load, wire::Load{object->id(), code});
  CUACTOR_TRY(loaded);
  if (loaded->kernels.size() != code.kernels.size()) {
    return link.reject(module_load);
  }
  for (std::size_t index = 0; index < code.kernels.size(); ++index) {
    code.kernels[index].most_threads = loaded->kernels[index].most_threads;
    code.kernels[index].static_shared_bytes = loaded->kernels[index].static_shared_bytes;
  }
  if (!loaded->on_device) {
    return nullptr;
  }
  return std::make_unique<RemoteModule>(code, std::move(object));
}

}  // namespace cuactor::detail::isolation
