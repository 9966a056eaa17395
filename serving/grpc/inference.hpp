#pragma once

// The steps of an inference that a single call and a stream have in common.

#include <cstddef>
#include <string>
#include <utility>

#include <cuactor/base/async/future.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/serving/grpc/call.hpp>
#include <cuactor/serving/grpc/infer_codec.hpp>

namespace cuactor::detail::serving::grpc_service {

/// A request that is running, or has been refused.
struct Inference {
  /// Empty if the message could not be read that far.
  std::string id{};
  /// For the inputs. Keep it until the response has settled.
  Share share{};
  Future<InferResponse> response{};
};

/// Empties `message`, a `ModelInferRequest`. One that its model or the budget has no room for is
/// refused before its tensors are decoded.
Inference start_inference(const Service& service, grpc::ByteBuffer& message,
                          const SendOptions& options);

/// Fails with `resource_exhausted` if answers that nobody reads have used up the budget.
Result<Answer> make_answer(const Service& service, EncodedMessage message);

/// Calls `function(result)` now if the future is ready, and else on a continuation thread. Sending
/// makes system calls, so it must not happen on the thread that settles a run. `then` would send
/// all answers of a model one after the other.
template <class T, class Function>
void when_settled(Future<T> future, Function function) {
  if (Futures::is_ready(future)) {
    function(std::move(future).get());
    return;
  }
  Futures::observe(std::move(future), [function = std::move(function)](Result<T> result) mutable {
    ThreadPool::for_continuations().post(
        [function = std::move(function), result = std::move(result)]() mutable {
          function(std::move(result));
        });
  });
}

}  // namespace cuactor::detail::serving::grpc_service
