#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cuactor {

/// Why something failed. New codes are appended.
enum class ErrorCode : std::uint8_t {
  // Not from 0, which to CAF is no error.
  invalid_argument = 1,  ///< The request or option is wrong. It never reached the device.
  out_of_memory,         ///< Device, pinned or host memory ran out. Only this request failed.
  dependency_failed,     ///< An input holds no valid data. `Error::cause` is the first failure.
  unsupported,           ///< The request is valid, but this build or device cannot run it.
  no_device,             ///< There is no driver, no GPU, or no CUDA in this build.
  device_error,       ///< CUDA or one of its libraries refused a call. The device is still usable.
  device_lost,        ///< The device failed under the request, as after a kernel fault.
  shut_down,          ///< The runtime stopped before the request finished.
  exception,          ///< A continuation, coroutine or request threw.
  internal,           ///< A bug in cuactor.
  compile_error,      ///< A kernel's source does not compile. The message holds the compiler's log.
  unknown_kernel,     ///< There is no kernel, or no embedded module, of that name.
  missing_artifact,   ///< A module has no code that this device can run.
  bad_image,          ///< A module's CUBIN or PTX is damaged.
  stale_handle,       ///< A tensor, module or graph is from before the device's last restart.
  overloaded,         ///< The stream's queue is full, and the sender could not wait for room.
  cancelled,          ///< The request's stop token was triggered before it started.
  deadline_exceeded,  ///< The request's deadline passed before it started.
  resource_exhausted,  ///< The system refused a thread, descriptor, mapping or process.
  not_found,           ///< There is no model, or no version, of that name.
  unavailable,         ///< The model or server cannot answer now. Another may, or this one later.
  permission_denied,   ///< The server does not allow the call.
};

/// The enumerator's own spelling, such as "out_of_memory".
std::string_view to_string(ErrorCode code);

namespace detail {
/// Something that a failed request hands back with its error. See `take_host_buffer`.
struct Returned {
  virtual ~Returned() = default;
};
}  // namespace detail

/// A failure, as a value.
struct Error {
  ErrorCode code = ErrorCode::internal;
  std::string message{};
  /// The failure that led to this one, if any. `message` already quotes it.
  std::shared_ptr<const Error> cause{};
  std::shared_ptr<detail::Returned> returned{};
};

std::ostream& operator<<(std::ostream& out, ErrorCode code);
/// Prints "code: message".
std::ostream& operator<<(std::ostream& out, const Error& error);

/// What `Result::value()` throws on an error. `what()` is the error's message.
class Exception : public std::runtime_error {
 public:
  explicit Exception(Error error);
  [[nodiscard]] const Error& error() const noexcept { return *error_; }

 private:
  std::shared_ptr<const Error> error_;
};

namespace detail {
/// The exception being handled, as an error. An `Exception` gives back the error that it carries.
Error current_exception_as_error();
}  // namespace detail

}  // namespace cuactor
