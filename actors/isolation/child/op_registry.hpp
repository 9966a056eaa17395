#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include <cuactor/actors/isolation/child/registry.hpp>
#include <cuactor/actors/isolation/protocol.hpp>

namespace cuactor::detail::isolation {

/// All that this worker can run.
class OpRegistry {
 public:
  /// Throws `Exception` if two things could not be told apart.
  OpRegistry(const WorkerRegistry& registry, std::span<const Kernel* const> more_kernels);

  void list_in(wire::Ready& ready) const;

  [[nodiscard]] const Kernel& kernel(std::size_t index) const { return *kernels_.at(index); }
  /// With its members at their defaults.
  [[nodiscard]] Custom make(const UserOpId& request) const { return requests_.at(request)(); }
  [[nodiscard]] const Twin& twin(const UserOpId& twin) const { return twins_.at(twin); }

 private:
  std::vector<const Kernel*> kernels_;
  std::map<UserOpId, Custom (*)()> requests_;
  std::map<UserOpId, Twin> twins_;
};

}  // namespace cuactor::detail::isolation
