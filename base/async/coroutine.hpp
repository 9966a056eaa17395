#pragma once

// A `Future` can be awaited, and can be a coroutine's return type.

#include <coroutine>
#include <thread>
#include <type_traits>
#include <utility>

#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/future.hpp>

namespace cuactor {
namespace detail {

/// g++ before 13 destroys the members of a temporary aggregate in a `co_await` expression twice.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool can_await_temporaries = false;
#else
inline constexpr bool can_await_temporaries = true;
#endif

/// Keeps the current streams that a coroutine sets from its caller, to whom it returns when it
/// first suspends.
class CallersStreams {
 public:
  CurrentStreams take() {
    const bool returns_to_caller = std::exchange(thread_, {}) == std::this_thread::get_id();
    return returns_to_caller ? std::move(streams_) : current_streams();
  }

 private:
  CurrentStreams streams_ = current_streams();
  std::thread::id thread_ = std::this_thread::get_id();
};

template <class T>
struct Awaiter {
  Future<T> future;

  [[nodiscard]] bool await_ready() const { return Futures::is_ready(future); }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    // The coroutine may resume, and destroy this awaiter, before the call returns.
    const auto state = Futures::shared_state(future);
    CurrentStreams left = current_streams();
    if constexpr (std::is_base_of_v<CallersStreams, Promise>) {
      left = coroutine.promise().take();
    }
    state->continue_with([coroutine] { coroutine.resume(); });
    set_current_streams(std::move(left));
  }
  Result<T> await_resume() { return std::move(future).get(); }
};

template <class T>
class CoroutineBase : public CallersStreams {
 public:
  Future<T> get_return_object() { return Futures::of(promise_); }
  static std::suspend_never initial_suspend() noexcept { return {}; }
  /// Settles only now, when the coroutine's local variables are gone.
  std::suspend_never final_suspend() noexcept {  // NOLINT(bugprone-exception-escape)
    set_current_streams(take());
    promise_.settle(std::move(result_));
    return {};
  }
  void unhandled_exception() { result_ = current_exception_as_error(); }

 protected:
  void set_result(Result<T> result) { result_ = std::move(result); }

 private:
  // No strand, since the coroutine belongs to no one stream.
  Promise<T> promise_{nullptr};
  Result<T> result_ = Error{ErrorCode::invalid_argument, "the coroutine ended without co_return"};
};

template <class T>
struct CoroutinePromise : CoroutineBase<T> {
  void return_value(Result<T> result) { this->set_result(std::move(result)); }
};

template <>
struct CoroutinePromise<void> : CoroutineBase<void> {
  void return_void() { set_result({}); }
};

}  // namespace detail

/// Gives the `Result<T>`. The coroutine resumes where a continuation would run. A future that
/// cannot be copied gives up its result.
template <class T>
detail::Awaiter<T> operator co_await(Future<T>& future) {
  if constexpr (detail::IsCopyable<T>::value) {
    return {future};
  } else {
    return {std::move(future)};
  }
}

template <class T>
detail::Awaiter<T> operator co_await(const Future<T>& future) {
  return {future};
}

template <class T>
detail::Awaiter<T> operator co_await(Future<T>&& future) {
  static_assert(detail::can_await_temporaries || std::is_same_v<T, Future<T>>,
                "g++ before 13 destroys a temporary request in a co_await expression twice. Name "
                "the future first: auto done = gpu.send(...); co_await done;");
  return {std::move(future)};
}

}  // namespace cuactor

/// A coroutine that returns `Future<T>` starts at once. It can `co_return` a `T` or an `Error`, and
/// what it throws becomes its error, so `(co_await future).value()` passes a failure on.
template <class T, class... Parameters>
struct std::coroutine_traits<cuactor::Future<T>, Parameters...> {
  using promise_type = cuactor::detail::CoroutinePromise<T>;
};
