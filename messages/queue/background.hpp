#pragma once

#include <memory>
#include <utility>

#include <cuactor/base/async/future.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/intake.hpp>

namespace cuactor::detail {

/// Runs `work`, which takes a `BoundContext` and gives a `Result<T>`, through `Site::offload`. What
/// it throws is its error.
template <class T, class Work>
Future<T> in_background(Intake& intake, Work work) {
  auto promise = std::make_shared<Promise<T>>(intake.lane());
  Future<T> future = Futures::of(*promise);
  intake.site().offload(
      [promise, site = &intake.site(),
       work = std::make_shared<Work>(std::move(work))](const Result<BoundContext>& bound) mutable {
        Result<T> result = guarded([&]() -> Result<T> {
          CUACTOR_TRY(bound);
          return (*work)(*bound);
        });
        if (bound && !result && result.error().code == ErrorCode::device_lost) {
          site->report_loss(bound->generation, result.error());
        }
        work.reset();  // First, so that whoever sees the future settle finds its memory free.
        promise->settle(std::move(result));
      });
  return future;
}

}  // namespace cuactor::detail
