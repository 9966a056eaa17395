#pragma once

// Making and passing on errors inside the library.

#include <memory>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/result.hpp>

/// Returns the error of a `Result` from the enclosing function.
#define CUACTOR_TRY(...)                                          \
  do {                                                            \
    if (const auto& tried = (__VA_ARGS__); !tried) [[unlikely]] { \
      return tried.error();                                       \
    }                                                             \
  } while (false)

template <>
struct fmt::formatter<cuactor::Dims> : fmt::formatter<std::string_view> {
  template <class Context>
  auto format(const cuactor::Dims& dims, Context& context) const {
    return fmt::formatter<std::string_view>::format(cuactor::to_string(dims), context);
  }
};

namespace cuactor::detail {

template <class... Values>
Error failure(ErrorCode code, fmt::format_string<Values...> text, Values&&... values) {
  return {code, fmt::format(text, std::forward<Values>(values)...)};
}

template <class... Values>
Error invalid(fmt::format_string<Values...> text, Values&&... values) {
  return failure(ErrorCode::invalid_argument, text, std::forward<Values>(values)...);
}

/// `error`, with "name: " before its message.
inline Error within(std::string_view name, Error error) {
  error.message = fmt::format("{}: {}", name, error.message);
  return error;
}

/// An error that says `what`, then quotes and holds its cause.
inline Error caused_by(ErrorCode code, std::string_view what, std::shared_ptr<const Error> cause) {
  Error error = failure(code, "{}: {}", what, cause->message);
  error.cause = std::move(cause);
  return error;
}

/// Calls `function`, which returns a `Result`, and turns what it throws into an error.
template <class Function>
auto guarded(Function&& function) -> decltype(function()) {
  try {
    return std::forward<Function>(function)();
  } catch (...) {
    return current_exception_as_error();
  }
}

}  // namespace cuactor::detail
