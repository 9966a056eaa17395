#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/messages/queue/background.hpp>
#include <cuactor/messages/sender.hpp>
#include <cuactor/models/weights/stored_tensor.hpp>

namespace cuactor::detail {

/// Tensors that share one buffer, as if concatenated along an axis. They are not empty, and have
/// the same other sizes and the same dtype on the device. A single part may be any tensor.
struct JoinedTensors {
  std::vector<TensorToLoad> parts{};
  std::size_t axis = 0;
};

/// Puts stored tensors on a device as kept tensors. While it exists, its background thread stands
/// in for the caller's: it has that thread's current streams, and may wait for room in a queue.
class TensorLoader {
 public:
  /// Calls `work(TensorLoader&)`, which gives a `Result<T>`, on a background thread. `call` is the
  /// name that its errors start with.
  template <class T, class Work>
  static Future<T> run(const char* call, const Sender& sender, Work work) {
    const std::shared_ptr<SubmitQueue> queue = Senders::hold(sender);
    if (queue->recording() != nullptr) {
      return Futures::settled<T>(
          invalid("{}: a graph cannot record it; load before record_graph", call));
    }
    return in_background<T>(*queue,
                            [call, queue, streams = current_streams(),
                             work = std::move(work)](const BoundContext& /*bound*/) -> Result<T> {
                              TensorLoader loader(*queue, streams);
                              Result<T> result = work(loader);
                              return result ? std::move(result) : within(call, result.error());
                            });
  }

  TensorLoader(const TensorLoader&) = delete;
  TensorLoader& operator=(const TensorLoader&) = delete;
  ~TensorLoader();

  /// It returns when none of its requests is unfinished, so after an error their memory is free.
  Result<std::vector<AnyTensor>> load(const std::vector<TensorToLoad>& tensors);
  /// The same with one buffer for each of `tensors`. Gives a view for each part, in their order.
  Result<std::vector<AnyTensor>> load_joined(const std::vector<JoinedTensors>& tensors);

 private:
  using Send = std::function<Future<void>(const TensorRef&)>;

  TensorLoader(SubmitQueue& queue, CurrentStreams streams);

  Result<TensorRef> make_kept(const JoinedTensors& tensors);
  /// Sends a request for each tensor, and waits for them.
  Result<void> send_for_each(const std::vector<JoinedTensors>& tensors,
                             const std::vector<TensorRef>& buffers, const Send& send);
  /// What became of a request that was sent in `generation`, or of its buffer in the restart that
  /// ended it.
  Result<void> outcome_of(Future<void> request, const TensorRef& buffer, std::uint64_t generation);

  SubmitQueue* queue_;
  ThreadRole earlier_role_;
  CurrentStreams earlier_streams_;
};

}  // namespace cuactor::detail
