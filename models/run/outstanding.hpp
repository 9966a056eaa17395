#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <cuactor/base/async/future.hpp>

namespace cuactor::detail::ir {

/// The futures that a run has yet to look at, in the order of their requests. So the first failure
/// among them is the cause of the others, and a bad index comes before what follows from it.
class Outstanding {
 public:
  void add(Future<void> done);
  /// `collect` gives the future's value to `take`, which may throw.
  template <class T, class Take>
  void add(Future<T> future, Take take) {
    cores_.push_back(Futures::shared_state(future));
    takers_.emplace_back([future = std::move(future), take = std::move(take)]() mutable {
      take(std::move(future).get().value());
    });
  }

  [[nodiscard]] bool empty() const { return cores_.empty(); }
  /// Settles when all have, and never fails.
  [[nodiscard]] Future<void> settled() const;
  /// Only after that. It forgets them all, and throws `Exception` for the first failure.
  void collect();

 private:
  std::vector<std::shared_ptr<FutureCore>> cores_;
  std::vector<Task> takers_;
};

}  // namespace cuactor::detail::ir
