#include <cuactor/base/async/when_all.hpp>
#include <cuactor/models/run/outstanding.hpp>

namespace cuactor::detail::ir {

void Outstanding::add(Future<void> done) {
  cores_.push_back(Futures::shared_state(done));
  takers_.emplace_back([done = std::move(done)] { done.get().value(); });
}

Future<void> Outstanding::settled() const {
  return join(cores_);
}

void Outstanding::collect() {
  cores_.clear();
  for (Task& take : std::exchange(takers_, {})) {
    take();
  }
}

}  // namespace cuactor::detail::ir
