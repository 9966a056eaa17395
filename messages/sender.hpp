#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/messages/commands/alloc.hpp>
#include <cuactor/messages/commands/event.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/queue/current_stream.hpp>
#include <cuactor/messages/request/prepare.hpp>
#include <cuactor/messages/request/send_options.hpp>
#include <cuactor/messages/transfer/transfer.hpp>

namespace cuactor {

class Graph;
class Recorder;
struct GraphOptions;

namespace detail {
struct Senders;
}

/// A type that `send` takes.
template <class R>
concept Request = requires(detail::SubmitQueue& queue, R& request) { submit(queue, request); };

/// What `Device`, `Stream` and `Recorder` have in common: take a `const Sender&` to accept any.
/// Every call is thread-safe, and reports failure through the future or tensor that it returns. It
/// waits only for room in a full queue; in an actor or continuation it gives `overloaded` instead.
class Sender {
 public:
  // Declared so that a move copies, and no handle is ever empty.
  Sender(const Sender&) = default;
  Sender& operator=(const Sender&) = default;

  /// Sends a request. Its future settles when the device has finished it, or it has failed.
  template <Request R>
  auto send(R request) const {
    return submit(queue(), request);
  }

  /// The same, with a deadline or a stop token. Both also end a wait for room.
  template <Request R>
  auto send(R request, const SendOptions& options) const {
    const detail::SendScope scope(queue(), options, detail::WhenFull::wait);
    return submit(scope.queue(), request);
  }

  /// Gives the request's future, or at once the reason for which it is refused: `overloaded` if the
  /// queue is full. A refusal marks nothing, and `take_host_buffer` gives a copy's buffer back.
  template <Request R>
  [[nodiscard]] auto try_send(R request, const SendOptions& options = {}) const {
    const detail::SendScope scope(queue(), options, detail::WhenFull::refuse);
    auto future = submit(scope.queue(), request);
    using Answer = Result<decltype(future)>;
    return scope.accepted() ? Answer(std::move(future)) : Answer(future.get().error());
  }

  /// Allocates the output that the request leaves out, sends the request, and gives that output at
  /// once. A failure shows in `Tensor::ready()` and in whatever uses the tensor.
  ///
  ///     Tensor<float> y = gpu.compute(Matmul<float>{.a = x, .b = w});
  template <Request R>
    requires requires(detail::OutputMaker& maker, R& request) { make_outputs(maker, request); }
  [[nodiscard]] auto compute(R request, const OutputOptions& options = {}) const {
    detail::SubmitQueue& to = queue();
    detail::OutputMaker maker(to, options);
    auto outputs = make_outputs(maker, request);
    maker.finish(submit(to, request));
    return outputs;
  }

  /// Makes this stream ready for requests like this one, and says how it will run them. It checks
  /// the request, builds its plan, and runs that once on scratch memory if there is room. The
  /// request's tensors are neither read, written nor marked.
  template <Request R>
    requires std::same_as<
        decltype(submit(std::declval<detail::SubmitQueue&>(), std::declval<R&>())), Future<void>>
  Future<PlanInfo> prepare(R request) const {
    return detail::prepare(queue(), &request, [](detail::SubmitQueue& queue, void* erased) {
      return submit(queue, *static_cast<R*>(erased));
    });
  }

  /// Sends an `Alloc` and gives its tensor at once. A failure shows in `Tensor::ready()` and in
  /// whatever uses the tensor.
  template <Element T>
  [[nodiscard]] Tensor<T> create(const Alloc<T>& request) const {
    return detail::create(queue(), request);
  }

  template <Element T>
  [[nodiscard]] Tensor<T> zeros(const Dims& shape, Format format = Format::row_major) const {
    return create(Alloc<T>{.shape = shape, .format = format});
  }

  /// A tensor with arbitrary contents, for a request to overwrite.
  template <Element T>
  [[nodiscard]] Tensor<T> uninitialized(const Dims& shape,
                                        Format format = Format::row_major) const {
    return create(Alloc<T>{.shape = shape, .format = format, .zeroed = false});
  }

  /// The same two, with a dtype that is a value.
  [[nodiscard]] AnyTensor zeros(DType dtype, const Dims& shape,
                                Format format = Format::row_major) const {
    return detail::Tensors::wrap<Any>(detail::submit_alloc(queue(), dtype, shape, format, true));
  }
  [[nodiscard]] AnyTensor uninitialized(DType dtype, const Dims& shape,
                                        Format format = Format::row_major) const {
    return detail::Tensors::wrap<Any>(detail::submit_alloc(queue(), dtype, shape, format, false));
  }

  /// A new tensor that holds `values`, which are in row-major order whatever the `format`.
  template <Element T>
  [[nodiscard]] Tensor<T> upload(const Dims& shape, std::vector<T> values,
                                 Format format = Format::row_major) const {
    Tensor<T> tensor = uninitialized<T>(shape, format);
    CopyFromHost<T> request{.source = std::move(values), .destination = tensor};
    detail::extend_ready(detail::Tensors::ref(tensor), detail::submit<T, void>(queue(), request));
    return tensor;
  }

  /// The tensor's elements in row-major order, as they are after all requests sent so far.
  template <Element T>
  [[nodiscard]] Future<std::vector<T>> download(Tensor<T> tensor) const {
    CopyToHost<T> request{.source = std::move(tensor)};
    return detail::submit<T, std::vector<T>>(queue(), request);
  }

  /// The same two for any dtype, with the elements as their bytes.
  [[nodiscard]] AnyTensor upload_bytes(DType dtype, const Dims& shape, std::vector<std::byte> bytes,
                                       Format format = Format::row_major) const {
    return detail::Tensors::wrap<Any>(
        detail::upload_bytes(queue(), dtype, shape, std::move(bytes), format));
  }
  [[nodiscard]] Future<std::vector<std::byte>> download_bytes(AnyTensor tensor) const {
    return detail::download_bytes(queue(), std::move(detail::Tensors::ref(tensor)));
  }

  /// Makes `event` stand for everything sent to this stream so far, and gives `event.completion()`.
  Future<void> record(const Event& event) const {  // NOLINT(modernize-use-nodiscard)
    return detail::record_event(queue(), event);
  }

  /// Makes this stream's later requests wait, on the device, for the event's latest recording.
  Future<void> wait(const Event& event) const {  // NOLINT(modernize-use-nodiscard)
    return detail::wait_for_event(queue(), event);
  }

  /// Calls `body`, here and now, and makes a graph of what it sends to its `Recorder`. None of that
  /// runs. The recording fails if `body` throws, or one of its requests is refused.
  [[nodiscard]] Future<Graph> record_graph(const std::function<void(const Recorder&)>& body) const;
  [[nodiscard]] Future<Graph> record_graph(const std::function<void(const Recorder&)>& body,
                                           const GraphOptions& options) const;

 protected:
  enum class Target : std::uint8_t { own_stream, current_stream };

  explicit Sender(std::shared_ptr<detail::SubmitQueue> queue, Target target = Target::own_stream)
      : queue_(std::move(queue)), target_(target) {}
  ~Sender() = default;

  /// Where requests go.
  [[nodiscard]] detail::SubmitQueue& queue() const { return *shared_queue(); }
  [[nodiscard]] const std::shared_ptr<detail::SubmitQueue>& own_queue() const { return queue_; }

 private:
  friend detail::Senders;

  [[nodiscard]] const std::shared_ptr<detail::SubmitQueue>& shared_queue() const {
    const auto* current =
        target_ == Target::current_stream ? detail::find_current_stream(*queue_) : nullptr;
    return current == nullptr ? queue_ : *current;
  }

  std::shared_ptr<detail::SubmitQueue> queue_;
  Target target_;
};

/// The library's way into a sender.
struct detail::Senders {
  /// Where its requests go at present, on this thread.
  static SubmitQueue& queue(const Sender& sender) { return sender.queue(); }
  /// The same, as a handle holds it: a client's or dedicated stream then goes to nobody else.
  static std::shared_ptr<SubmitQueue> hold(const Sender& sender) { return sender.shared_queue(); }
};

}  // namespace cuactor
