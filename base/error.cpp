#include <new>
#include <ostream>
#include <utility>

#include <cuactor/base/error.hpp>

namespace cuactor {

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return "invalid_argument";
    case ErrorCode::out_of_memory:
      return "out_of_memory";
    case ErrorCode::dependency_failed:
      return "dependency_failed";
    case ErrorCode::unsupported:
      return "unsupported";
    case ErrorCode::no_device:
      return "no_device";
    case ErrorCode::device_error:
      return "device_error";
    case ErrorCode::device_lost:
      return "device_lost";
    case ErrorCode::shut_down:
      return "shut_down";
    case ErrorCode::exception:
      return "exception";
    case ErrorCode::internal:
      return "internal";
    case ErrorCode::compile_error:
      return "compile_error";
    case ErrorCode::unknown_kernel:
      return "unknown_kernel";
    case ErrorCode::missing_artifact:
      return "missing_artifact";
    case ErrorCode::bad_image:
      return "bad_image";
    case ErrorCode::stale_handle:
      return "stale_handle";
    case ErrorCode::overloaded:
      return "overloaded";
    case ErrorCode::cancelled:
      return "cancelled";
    case ErrorCode::deadline_exceeded:
      return "deadline_exceeded";
    case ErrorCode::resource_exhausted:
      return "resource_exhausted";
    case ErrorCode::not_found:
      return "not_found";
    case ErrorCode::unavailable:
      return "unavailable";
    case ErrorCode::permission_denied:
      return "permission_denied";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, ErrorCode code) {
  return out << to_string(code);
}

std::ostream& operator<<(std::ostream& out, const Error& error) {
  return out << error.code << ": " << error.message;
}

Exception::Exception(Error error)
    : std::runtime_error(error.message), error_(std::make_shared<const Error>(std::move(error))) {}

Error detail::current_exception_as_error() {
  try {
    throw;
  } catch (const Exception& thrown) {
    return thrown.error();
  } catch (const std::bad_alloc&) {
    return {ErrorCode::out_of_memory, "out of host memory"};
  } catch (const std::exception& thrown) {
    return {ErrorCode::exception, thrown.what()};
  } catch (...) {
    return {ErrorCode::exception, "an exception that is not a std::exception"};
  }
}

}  // namespace cuactor
