#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <cuactor/base/error.hpp>

namespace cuactor {

namespace detail {
[[noreturn]] inline void throw_no_error() {
  throw Exception({ErrorCode::invalid_argument, "Result::error: the result holds a value"});
}
}  // namespace detail

/// A value or an `Error`. Asking for the one that is not there throws `Exception`.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::convertible_to<U, T> && !std::same_as<std::remove_cvref_t<U>, Result> &&
             !std::same_as<std::remove_cvref_t<U>, Error>)
  Result(U&& value) : content_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : content_(std::in_place_index<1>, std::move(error)) {}

  [[nodiscard]] bool has_value() const noexcept { return content_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  T& value() & {
    require_value();
    return std::get<0>(content_);
  }
  const T& value() const& {
    require_value();
    return std::get<0>(content_);
  }
  /// By value, so that `for (auto x : future.get().value())` does not dangle.
  T value() && { return std::move(value()); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

  [[nodiscard]] const Error& error() const& {
    if (has_value()) {
      detail::throw_no_error();
    }
    return std::get<1>(content_);
  }
  [[nodiscard]] Error error() && { return error(); }

 private:
  void require_value() const {
    if (!has_value()) {
      throw Exception(std::get<1>(content_));
    }
  }

  std::variant<T, Error> content_;
};

/// Success or an `Error`.
template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  [[nodiscard]] bool has_value() const noexcept { return !error_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  void value() const {
    if (error_) {
      throw Exception(*error_);
    }
  }

  [[nodiscard]] const Error& error() const& {
    if (!error_) {
      detail::throw_no_error();
    }
    return *error_;
  }
  [[nodiscard]] Error error() && { return error(); }

 private:
  std::optional<Error> error_;
};

}  // namespace cuactor
