#pragma once

// A worker process of the application's own. docs/isolation.md has the whole story.

#include <concepts>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/custom/typed_kernel.hpp>

namespace cuactor {

namespace detail {
struct Kernel;
namespace isolation {
class OpRegistry;
}
}  // namespace detail

/// What a worker can run beside the built-in requests and the kernels of modules.
class WorkerRegistry {
 public:
  /// The worker knows the type by its `name` and the types of its `members()`.
  template <CustomRequest R>
  WorkerRegistry& add_request() {
    static_assert(detail::Crosses<R>,
                  "a worker's request is default-constructible, and lists all its data in "
                  "`auto members() { return std::tie(...); }`, with no closure or pointer");
    requests_.push_back([] {
      R request{};
      return detail::erase_custom(request);
    });
    return *this;
  }

  /// What the mock calls in place of `Module::kernel<Parameters...>(name)`, as `with_twin` does.
  template <class... Parameters, class Function>
    requires std::invocable<Function, const LaunchConfig&, detail::KernelValue<Parameters>...>
  WorkerRegistry& add_twin(std::string name, Function twin) {
    twins_.push_back({std::move(name),
                      {detail::ParameterTraits<Parameters>::parameter...},
                      detail::erase_twin<Parameters...>(std::move(twin))});
    return *this;
  }

 private:
  friend detail::isolation::OpRegistry;

  struct NamedTwin {
    std::string name;
    std::vector<detail::KernelParameter> signature;
    detail::Twin twin;
  };

  std::vector<detail::Custom (*)()> requests_;
  std::vector<NamedTwin> twins_;
};

/// Whether an isolated device started this process, for a program that is its own worker.
bool started_as_worker(int argc, const char* const* argv);

/// Serves the isolated device that started this process, and ends the process when that is done.
/// Call it on the main thread. It returns, with a status for `main`, only if there is no such
/// device, after saying so.
int worker_main(int argc, const char* const* argv, const WorkerRegistry& registry = {});

namespace detail {
/// The same, with more kernels than the built-in ones.
int worker_main_with(int argc, const char* const* argv, const WorkerRegistry& registry,
                     std::span<const Kernel* const> kernels);
}  // namespace detail

}  // namespace cuactor
