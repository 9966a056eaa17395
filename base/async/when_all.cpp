#include <atomic>
#include <cstddef>

#include <cuactor/base/async/when_all.hpp>

namespace cuactor {

Future<void> detail::join(const std::vector<std::shared_ptr<FutureCore>>& cores) {
  if (cores.empty()) {
    return Futures::settled<void>({});
  }
  struct Countdown {
    Countdown(std::size_t count, std::shared_ptr<Strand> strand)
        : left(count), promise(std::move(strand)) {}
    std::atomic<std::size_t> left;
    Promise<void> promise;
  };
  const auto countdown = std::make_shared<Countdown>(cores.size(), cores.front()->strand());
  Future<void> joined = Futures::of(countdown->promise);
  const std::shared_ptr<FutureCore> next = Futures::shared_state(joined);
  for (const std::shared_ptr<FutureCore>& core : cores) {
    core->observe_for(*next, [countdown] {
      if (--countdown->left == 0) {
        countdown->promise.settle({});
      }
    });
  }
  return joined;
}

Future<void> when_all(std::vector<Future<void>> futures) {
  using detail::Futures;
  const auto joined = Futures::shared_state(detail::join(detail::cores_of(futures)));
  detail::Promise<void> promise(joined->strand());
  Future<void> all = Futures::of(promise);
  joined->observe_for(*Futures::shared_state(all),
                      [futures = std::move(futures), promise = std::move(promise)]() mutable {
                        for (const Future<void>& future : futures) {
                          if (!future.get()) {
                            promise.settle(future.get());
                            return;
                          }
                        }
                        promise.settle({});
                      });
  return all;
}

}  // namespace cuactor
