#pragma once

// The user's kernels, between the compiler and the device.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <cuactor/base/result.hpp>
#include <cuactor/device/code/launch_config.hpp>

namespace cuactor::detail {

class DeviceStream;

/// On every GPU that CUDA supports.
inline constexpr std::int64_t most_threads_per_block = 1024;

/// A parameter or variable, as PTX declares it.
struct PtxType {
  /// 'u' or 's' for an integer or an address, 'f' for a floating number, 'b' for plain bytes.
  char letter = 'b';
  std::size_t bytes = 0;
};

struct KernelDeclaration {
  std::string symbol{};
  std::vector<PtxType> parameters{};
  std::int64_t most_threads = most_threads_per_block;
  std::size_t static_shared_bytes = 0;
};

/// One module for one architecture.
struct Code {
  std::string name{};
  std::string architecture{};
  /// A CUBIN or PTX. Empty, like `kernels`, in a build without CUDA.
  std::string image{};
  std::vector<KernelDeclaration> kernels{};
  /// The symbol of each of `KernelSource::instantiate`.
  std::map<std::string, std::string> instances{};
  std::string log{};
};

/// Code that is loaded on a GPU. Thread-safe. Destroying it may wait for every running kernel.
class DeviceModule {
 public:
  virtual ~DeviceModule() = default;
  /// `kernel` is an index into `Code::kernels`, and `values` has the address of each argument.
  virtual Result<void> launch(DeviceStream& stream, std::size_t kernel, const LaunchConfig& config,
                              void** values) const = 0;
};

}  // namespace cuactor::detail
