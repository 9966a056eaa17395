#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cuactor/base/result.hpp>
#include <cuactor/device/code/kernel_source.hpp>

namespace cuactor::detail {

/// What the compiler makes of a `KernelSource`.
struct Compiled {
  std::string ptx{};
  /// Empty for a virtual architecture.
  std::string cubin{};
  std::string log{};
  /// One for each of `KernelSource::instantiate`.
  std::vector<std::string> symbols{};
};

// The compiler is NVRTC, which needs no GPU. A build without CUDA has none, and its output is
// empty.

/// The architecture to compile for by default: PTX if the GPU is newer than the compiler.
Result<std::string> default_architecture(int compute_capability);
/// Tells this compiler and its headers from any other.
std::string compiler_identity();
/// Thread-safe, and stays true once it is.
using IsCancelled = std::function<bool()>;
/// `source.architecture` is set. It may fail early once it is cancelled.
Result<Compiled> run_compiler(const KernelSource& source, IsCancelled is_cancelled);

}  // namespace cuactor::detail
