#pragma once

// How `Sender::compute` allocates the outputs that a request leaves out.

#include <optional>
#include <utility>
#include <vector>

#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// How `Sender::compute` allocates a request's output.
struct OutputOptions {
  /// For an `AnyTensor`, where the request can write several, as `Cast` can.
  std::optional<DType> dtype{};
  /// Left out, it is channels-last if the first input is so and both have the same four or more
  /// axes, and otherwise row-major.
  std::optional<Format> format{};
};

namespace detail {

class OutputMaker {
 public:
  OutputMaker(SubmitQueue& queue, const OutputOptions& options)
      : queue_(&queue), options_(options) {}

  /// Gives `output`, which it allocates if that is not set. If `shape` is an error, the tensor
  /// holds it. `like` is the input whose format it takes, and for an `AnyTensor` also its dtype.
  template <ElementOrAny T>
  Tensor<T> make(Tensor<T>& output, const Result<Dims>& shape, const TensorRef& like) {
    return make(output, shape, like.dtype, format_like(like, shape));
  }

  /// The same with a dtype for an `AnyTensor`, and a format. The options come before both.
  template <ElementOrAny T>
  Tensor<T> make(Tensor<T>& output, const Result<Dims>& shape, DType dtype,
                 Format format = Format::row_major) {
    if (!output.is_set()) {
      output = Tensors::wrap<T>(allocate(
          shape, std::is_same_v<T, Any> ? options_.dtype.value_or(dtype) : output.dtype(), format));
    }
    return output;
  }

  /// Makes the new tensors' `ready()` wait for the request that writes them.
  void finish(Future<void> written);

  /// The format of an output for which `OutputOptions` names none.
  static Format format_like(const TensorRef& like, const Result<Dims>& shape);

 private:
  TensorRef allocate(const Result<Dims>& shape, DType dtype, Format format);

  SubmitQueue* queue_;
  OutputOptions options_;
  std::vector<TensorRef> made_;
};

/// The shape of an input, or why it has none.
Result<Dims> shape_of_input(const char* name, const TensorRef& input);

template <class Request>
const TensorRef& first_input(const Request& request) {
  if constexpr (requires { request.x; }) {
    return Tensors::ref(request.x);
  } else {
    return Tensors::ref(request.a);
  }
}

/// Allocates a request's outputs, and gives what `compute` returns. This one serves a request whose
/// first input is `x` or `a`, and whose output `y` has `output_shape()`, or else the shape of x.
/// Any other request has an overload of its own.
template <class Request>
  requires requires(Request& request) { request.y; } &&
           (!requires(Request& request) { request.dx; })
auto make_outputs(OutputMaker& maker, Request& request) {
  const TensorRef& input = first_input(request);
  if constexpr (requires { request.output_shape(); }) {
    return maker.make(request.y, request.output_shape(), input);
  } else {
    return maker.make(request.y, shape_of_input("x", input), input);
  }
}

}  // namespace detail
}  // namespace cuactor
