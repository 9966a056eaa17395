#pragma once

// Kernels of the application's own. docs/kernels.md has the whole story.

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/device/code/kernel_source.hpp>
#include <cuactor/messages/custom/typed_kernel.hpp>

namespace cuactor {

namespace detail {
struct LoadedModule;
class Loader;
}  // namespace detail

/// Kernels that are loaded on one device, from `Device::compile` or `Device::load`. It is
/// thread-safe and cheap to copy, and can be dropped while its kernels run.
class Module {
 public:
  // Declared so that a move copies, and no handle is ever empty.
  Module(const Module&) = default;
  Module& operator=(const Module&) = default;
  ~Module() = default;

  /// The kernel of that name, as in `kernel<In<float>, Out<float>, int>("blas::copy<float>")`.
  /// Fails with `unknown_kernel`, or with `invalid_argument` if it has other parameters.
  template <class... Parameters>
  [[nodiscard]] Result<TypedKernel<Parameters...>> kernel(std::string_view name) const {
    auto bound = bind(name, {detail::ParameterTraits<Parameters>::parameter...});
    if (!bound) {
      return bound.error();
    }
    return TypedKernel<Parameters...>(std::move(bound).value());
  }

  /// Empty in a build without CUDA, which compiles nothing and takes any name on trust.
  [[nodiscard]] std::vector<std::string> kernel_names() const;
  /// What was loaded: "sm_90" for a CUBIN, or "compute_90" for PTX.
  [[nodiscard]] std::string architecture() const;
  /// The warnings of `Device::compile`.
  [[nodiscard]] std::string log() const;

 private:
  friend detail::Loader;
  explicit Module(std::shared_ptr<const detail::LoadedModule> loaded)
      : loaded_(std::move(loaded)) {}

  [[nodiscard]] Result<std::shared_ptr<const detail::BoundKernel>> bind(
      std::string_view name, std::vector<detail::KernelParameter> signature) const;

  std::shared_ptr<const detail::LoadedModule> loaded_;
};

}  // namespace cuactor
