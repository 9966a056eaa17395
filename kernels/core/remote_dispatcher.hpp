#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/device/code/launch_config.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// A request type or a host twin of the user's own, which a worker has if it was registered there.
struct UserOpId {
  enum class Kind : std::uint8_t { request, twin };

  Kind kind = Kind::request;
  std::string name{};
  /// The types of its members or parameters, as text.
  std::string form{};

  auto operator<=>(const UserOpId&) const = default;
};

/// The bytes of each argument of a user's kernel.
using KernelValues = std::vector<std::vector<std::byte>>;

/// Runs work in the process that holds the device. What cannot get there is `unsupported`.
/// Thread-safe. Each `stream` is one whose dispatcher this is.
class RemoteDispatcher {
 public:
  virtual ~RemoteDispatcher() = default;

  virtual Result<void> launch(DeviceStream& stream, const Kernel& kernel,
                              const Arguments& arguments) = 0;
  virtual Result<std::unique_ptr<Plan>> build(const Kernel& kernel, const Arguments& arguments) = 0;

  /// Says what to do if the worker lacks the operation.
  [[nodiscard]] virtual Result<void> admit(const UserOpId& op) const = 0;
  /// `members` are the request's, packed.
  virtual Result<void> run_request(DeviceStream& stream, const UserOpId& request,
                                   const std::vector<std::byte>& members,
                                   const Arguments& arguments, void* workspace) = 0;
  virtual Result<void> run_twin(DeviceStream& stream, const UserOpId& twin,
                                const LaunchConfig& config, KernelValues values) = 0;
  /// What device memory is called in that process, for an argument of a user's kernel.
  [[nodiscard]] virtual Result<void*> address_there(void* address) const = 0;
};

}  // namespace cuactor::detail
