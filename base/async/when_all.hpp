#pragma once

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <cuactor/base/async/future.hpp>

namespace cuactor {
namespace detail {

template <class T>
using ValueOrNothing = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// The value of a ready future. Throws its error.
template <class T>
ValueOrNothing<T> take_value(Future<T>& future) {
  if constexpr (std::is_void_v<T>) {
    future.get().value();
    return {};
  } else {
    return std::move(future).get().value();
  }
}

template <class T>
std::vector<std::shared_ptr<FutureCore>> cores_of(const std::vector<Future<T>>& futures) {
  std::vector<std::shared_ptr<FutureCore>> cores;
  cores.reserve(futures.size());
  for (const Future<T>& future : futures) {
    cores.push_back(Futures::shared_state(future));
  }
  return cores;
}

/// Settles when all of `cores` have, with the strand of the first. Never fails.
Future<void> join(const std::vector<std::shared_ptr<FutureCore>>& cores);

}  // namespace detail

/// Settles when all of `futures` have: with success, or with the error of the first in the list
/// that failed.
Future<void> when_all(std::vector<Future<void>> futures);

/// The same for futures with values, which it gives in the order of the list.
template <class T>
Future<std::vector<T>> when_all(std::vector<Future<T>> futures) {
  Future<void> joined = detail::join(detail::cores_of(futures));
  return std::move(joined).then([futures = std::move(futures)](const Result<void>&) mutable {
    std::vector<T> values;
    values.reserve(futures.size());
    for (Future<T>& future : futures) {
      values.push_back(detail::take_value(future));
    }
    return values;
  });
}

/// The same for futures of any types. It gives a tuple, with `std::monostate` for each
/// `Future<void>`, or just a `Future<void>` if that is what they all are.
template <class... Ts>
auto when_all(Future<Ts>... futures) {
  if constexpr ((std::is_void_v<Ts> && ...)) {
    return when_all(std::vector<Future<void>>{std::move(futures)...});
  } else {
    Future<void> joined = detail::join({detail::Futures::shared_state(futures)...});
    return std::move(joined).then([... futures = std::move(futures)](const Result<void>&) mutable {
      // Braces, so that the values are taken in order and the first error wins.
      return std::tuple<detail::ValueOrNothing<Ts>...>{detail::take_value(futures)...};
    });
  }
}

}  // namespace cuactor
