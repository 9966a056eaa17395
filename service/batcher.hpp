#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/handles/device.hpp>
#include <cuactor/messages/graph/graph.hpp>

namespace cuactor {

struct BatcherOptions {
  /// The shape of one input. A batch has one more axis before these.
  Dims input_shape{};
  /// The most inputs in one batch, from 1 to 65,536. A full batch does not wait.
  std::size_t max_batch = 32;
  /// How long an input waits for others. A batch that is not full also waits for those before it to
  /// finish, and grows meanwhile.
  std::chrono::microseconds max_delay = std::chrono::milliseconds(1);
  /// The batch sizes that get a graph, besides `max_batch`. By default, the powers of two.
  std::vector<std::size_t> buckets{};
  /// What the batcher may hold of inputs that have no answer yet.
  QueueLimits queue{.requests = 1024};
  /// The name of the `Client` that runs the graphs. That which uploads has "-uploads" after it. By
  /// default "batcher-1", "batcher-2" and so on.
  std::string name{};
};

/// A batcher's counters at one moment.
struct BatcherStatistics {
  /// The batches that were sent to the device, and the inputs in them.
  std::uint64_t batches = 0;
  std::uint64_t inputs = 0;
  /// The rows of zeros that filled those batches up to their buckets.
  std::uint64_t unused_rows = 0;
  /// The batches that were sent while the one before was unfinished.
  std::uint64_t overlapped_batches = 0;
  /// The inputs that failed with `overloaded`.
  std::uint64_t overloaded = 0;
  /// What counts against `BatcherOptions::queue`.
  QueueLoad load{};
};

namespace detail {

class BatchDriver;
class GraphRunner;

/// The promise of one input's answer, without its element type.
class BatchReply {
 public:
  virtual ~BatchReply() = default;
  /// Copies the values that a success is going to give.
  virtual void store(const void* values, std::size_t count) = 0;
  virtual void settle(const Result<void>& outcome) = 0;
};

template <Element T>
struct TypedBatchReply final : BatchReply {
  explicit TypedBatchReply(std::shared_ptr<Strand> strand) : promise(std::move(strand)) {}

  void store(const void* values, std::size_t count) override {
    stored.assign(static_cast<const T*>(values), static_cast<const T*>(values) + count);
  }
  void settle(const Result<void>& outcome) override {
    promise.settle(outcome ? Result<std::vector<T>>(std::move(stored)) : outcome.error());
  }

  Promise<std::vector<T>> promise;
  std::vector<T> stored;
};

/// A `Batcher` without its element types.
class BatcherHandle {
 public:
  using Model = std::function<TensorRef(const Recorder&, TensorRef)>;

  static Result<BatcherHandle> start(const Device& device, const BatcherOptions& options,
                                     DType input, Model model);
  // Declared so that a move copies, and no handle is ever empty.
  BatcherHandle(const BatcherHandle&) = default;
  BatcherHandle& operator=(const BatcherHandle&) = default;
  ~BatcherHandle() = default;

  [[nodiscard]] const std::shared_ptr<Strand>& strand() const;
  [[nodiscard]] BatcherStatistics statistics() const;
  /// Says whether the input was accepted. If not, `reply` has failed.
  [[nodiscard]] bool submit(std::span<const std::byte> input, std::unique_ptr<BatchReply> reply,
                            const SendOptions& options, WhenFull when_full) const;

 private:
  BatcherHandle(std::shared_ptr<BatchDriver> driver, GraphRunner& runner)
      : driver_(std::move(driver)), runner_(&runner) {}

  std::shared_ptr<BatchDriver> driver_;
  /// The driver owns it.
  GraphRunner* runner_;
};

}  // namespace detail

/// A handle to an actor that gathers single inputs from many callers, runs them as one batch, and
/// gives each caller its own row of the result. It is thread-safe, cheap to copy, and may outlive
/// its runtime: inputs then get `shut_down`. When the last copy is dropped, the actor answers the
/// inputs that it has, and ends.
template <Element Input, Element Output = Input>
class Batcher {
 public:
  /// Records the work for a row-major `batch` [N, input_shape...], and gives the outputs [N, ...].
  /// No row of those may depend on another row of the batch.
  using Model = std::function<Tensor<Output>(const Recorder& to, const Tensor<Input>& batch)>;

  /// Calls `model` for each bucket, and waits for the graphs. After each restart of the device, and
  /// its `on_restart` hooks, the actor calls it again; but never once the last handle is gone.
  /// If that rebuild fails, the device's health is `degraded`, and the actor tries again when an
  /// input comes, and by itself after pauses that grow from 0.1 s to 10 s.
  ///
  /// Fails with `invalid_argument` for a bad option or output, and otherwise as `record_graph`.
  static Result<Batcher> start(const Device& device, const BatcherOptions& options, Model model) {
    const Result<detail::BatcherHandle> handle = detail::BatcherHandle::start(
        device, options, dtype_of<Input>,
        [model = std::move(model)](const Recorder& to, detail::TensorRef batch) {
          const Tensor<Output> outputs = model(to, detail::Tensors::wrap<Input>(std::move(batch)));
          return detail::Tensors::ref(outputs);
        });
    return handle ? Result<Batcher>(Batcher(*handle)) : handle.error();
  }

  /// Copies one input, which is in row-major order, and gives its output. It waits only for room in
  /// a full queue; in an actor or continuation it gives `overloaded` instead. The deadline and the
  /// stop token hold until its batch is sent to the device.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Future<std::vector<Output>> send(std::span<const Input> input,
                                   const SendOptions& options = {}) const {
    return submit(input, options, detail::WhenFull::wait).first;
  }

  /// Gives the future, or at once the reason for which the input is refused: `overloaded` if the
  /// queue is full.
  [[nodiscard]] Result<Future<std::vector<Output>>> try_send(
      std::span<const Input> input, const SendOptions& options = {}) const {
    auto [future, accepted] = submit(input, options, detail::WhenFull::refuse);
    return accepted ? Result<Future<std::vector<Output>>>(std::move(future)) : future.get().error();
  }

  [[nodiscard]] BatcherStatistics statistics() const { return handle_.statistics(); }

 private:
  explicit Batcher(const detail::BatcherHandle& handle) : handle_(handle) {}

  [[nodiscard]] std::pair<Future<std::vector<Output>>, bool> submit(
      std::span<const Input> input, const SendOptions& options, detail::WhenFull when_full) const {
    auto reply = std::make_unique<detail::TypedBatchReply<Output>>(handle_.strand());
    Future<std::vector<Output>> future = detail::Futures::of(reply->promise);
    return {std::move(future),
            handle_.submit(std::as_bytes(input), std::move(reply), options, when_full)};
  }

  detail::BatcherHandle handle_;
};

}  // namespace cuactor
