#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include <cuactor/actors/isolation/child/registry.hpp>
#include <cuactor/actors/isolation/protocol.hpp>

namespace cuactor::detail::isolation {

/// All that this worker can run.
class Repertoire {
 public:
  /// Throws `Exception` if two things could not be told apart.
  Repertoire(const WorkerRegistry& registry, std::span<const Kernel* const> more_kernels);

  void list_in(wire::Ready& ready) const;

  [[nodiscard]] const Kernel& kernel(std::size_t index) const { return *kernels_.at(index); }
  /// With its members at their defaults.
  [[nodiscard]] Custom make(const Guest& request) const { return requests_.at(request)(); }
  [[nodiscard]] const Twin& twin(const Guest& twin) const { return twins_.at(twin); }

 private:
  std::vector<const Kernel*> kernels_;
  std::map<Guest, Custom (*)()> requests_;
  std::map<Guest, Twin> twins_;
};

}  // namespace cuactor::detail::isolation
