#pragma once

#include <memory>
#include <utility>

#include <cuactor/base/async/future.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>

namespace cuactor::detail {

/// Runs `work`, which takes a `BoundContext` and gives a `Result<T>`, through
/// `DeviceServices::offload`. What it throws is its error.
template <class T, class Work>
Future<T> in_background(SubmitQueue& queue, Work work) {
  auto promise = std::make_shared<Promise<T>>(queue.strand());
  Future<T> future = Futures::of(*promise);
  queue.services().offload(
      [promise, services = &queue.services(),
       work = std::make_shared<Work>(std::move(work))](const Result<BoundContext>& bound) mutable {
        Result<T> result = guarded([&]() -> Result<T> {
          CUACTOR_TRY(bound);
          return (*work)(*bound);
        });
        if (bound && !result && result.error().code == ErrorCode::device_lost) {
          services->report_loss(bound->generation, result.error());
        }
        work.reset();  // First, so that whoever sees the future settle finds its memory free.
        promise->settle(std::move(result));
      });
  return future;
}

}  // namespace cuactor::detail
