#pragma once

#include <chrono>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor {

template <class T>
class Future;

namespace detail {

template <class T>
struct IsCopyable : std::is_copy_constructible<T> {};
template <>
struct IsCopyable<void> : std::true_type {};
template <class T>
struct IsCopyable<std::vector<T>> : IsCopyable<T> {};

/// The value type of the future that `then` makes from a function that returns `Returned`.
template <class Returned>
struct Unwrapped : std::type_identity<Returned> {};
template <class T>
struct Unwrapped<Result<T>> : std::type_identity<T> {};
template <class T>
struct Unwrapped<Future<T>> : std::type_identity<T> {};

/// The library's way into a future.
struct Futures {
  template <class T>
  static Future<T> of(const Promise<T>& promise) {
    return Future<T>(promise.state());
  }

  template <class T>
  static Future<T> settled(Result<T> result) {
    Promise<T> promise(nullptr);
    Future<T> future = of(promise);
    promise.settle(std::move(result));
    return future;
  }

  template <class T>
  static std::shared_ptr<FutureState<T>> shared_state(const Future<T>& future) {
    return future.shared_state();
  }

  /// As `Future::ready`, for code that is not waiting.
  template <class T>
  static bool is_ready(const Future<T>& future) {
    return future.state().ready();
  }

  /// Calls `function(result)` on the thread that settles `future`. Never for the application's
  /// code.
  template <class T, class Function>
  static void observe(Future<T> future, Function function) {
    const auto state = future.shared_state();
    state->observe([future = std::move(future), function = std::move(function)]() mutable {
      function(std::move(future).get());
    });
  }
};

}  // namespace detail

/// The answer to a request: a `Result<T>`, now or later. It settles exactly once.
///
/// Dropping a future neither waits nor cancels, and a future stays usable after its runtime is
/// gone. It can be copied if `T` can, and the copies can be used on different threads. Using one
/// that is default-constructed or moved from throws `Exception`.
template <class T>
class Future {
  static constexpr bool copyable = detail::IsCopyable<T>::value;

 public:
  Future() = default;
  Future(const Future& other)
    requires copyable
      : Future(other.state_) {}
  Future(Future&& other) noexcept = default;
  Future& operator=(Future other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~Future() {
    if (state_) {
      state_->handles.fetch_sub(1, std::memory_order_release);
    }
  }

  /// Whether this stands for a request at all.
  [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }
  /// Whether `get` would return without waiting.
  [[nodiscard]] bool ready() const { return state().poll(); }

  /// Waits until the future is ready or `timeout` has passed, and returns `ready()`.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return state().wait_for(timeout);
  }

  /// Waits for the result, which stays in the future.
  const Result<T>& get() const& {
    state().wait();
    return state().result();
  }

  /// Waits for the result and takes it. It is copied only if a copy of this future still exists.
  Result<T> get() && {
    const Future last = std::move(*this);
    auto& state = last.state();
    state.wait();
    if constexpr (copyable) {
      if (state.handles.load(std::memory_order_acquire) > 1) {
        return state.result();
      }
    }
    return std::move(state.result());
  }

  /// Calls `function(Result<T>)` once the future is ready, and gives a future of what it returns:
  /// a `U`, `Result<U>` or `Future<U>` gives a `Future<U>`, and an exception becomes its error.
  ///
  /// The function runs neither on the calling thread nor on one that drives a device. It may be
  /// slow and may wait on futures; a slow one delays only other continuations of the same stream.
  template <std::invocable<Result<T>> Function>
  auto then(Function function) && {
    using Returned = std::remove_cvref_t<std::invoke_result_t<Function&, Result<T>>>;
    using Next = typename detail::Unwrapped<Returned>::type;
    const auto state = shared_state();
    detail::Promise<Next> promise(state->strand());
    Future<Next> next = detail::Futures::of(promise);
    state->continue_with([self = std::move(*this), function = std::move(function),
                          promise = std::move(promise)]() mutable {
      try {
        if constexpr (std::is_void_v<Returned>) {
          function(std::move(self).get());
          promise.settle({});
        } else if constexpr (std::is_same_v<Returned, Future<Next>>) {
          Future<Next> inner = function(std::move(self).get());
          static_cast<void>(
              detail::Futures::is_ready(inner));  // Throws if empty, while we can tell.
          // Settled on the strand, since taking the result may run the copy constructor of `Next`.
          std::move(inner).then([promise = std::move(promise)](Result<Next> result) mutable {
            promise.settle(std::move(result));
          });
        } else {
          promise.settle(function(std::move(self).get()));
        }
      } catch (...) {
        promise.settle(detail::current_exception_as_error());
      }
    });
    return next;
  }

  template <std::invocable<Result<T>> Function>
  auto then(Function function) const&
    requires copyable
  {
    return Future(*this).then(std::move(function));
  }

 private:
  friend detail::Futures;

  explicit Future(std::shared_ptr<detail::FutureState<T>> state) : state_(std::move(state)) {
    if (state_) {
      state_->handles.fetch_add(1, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] const std::shared_ptr<detail::FutureState<T>>& shared_state() const {
    if (!state_) {
      throw Exception({ErrorCode::invalid_argument, "Future: it is empty, or was moved from"});
    }
    return state_;
  }
  [[nodiscard]] detail::FutureState<T>& state() const { return *shared_state(); }

  std::shared_ptr<detail::FutureState<T>> state_;
};

}  // namespace cuactor
