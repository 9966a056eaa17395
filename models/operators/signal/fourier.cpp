// Fourier transforms, as a matrix product with a basis that is made once. The last axis of a signal
// has its parts: the real one, and perhaps the imaginary one.

#include <algorithm>
#include <numbers>
#include <utility>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/signal/fourier.hpp>

namespace cuactor::detail::ir {
namespace {

/// The basis grows with the square of the length, to 1 GiB for a complex signal this long.
constexpr std::int64_t longest_fourier_transform = 8192;
constexpr std::string_view fourier_limits = "A length of at most 8,192.";

struct FourierTransform {
  std::int64_t length = 0;
  bool inverse = false;
  /// Whether the spectrum is that of a real signal, and lacks the half that mirrors the other.
  bool onesided = false;

  [[nodiscard]] bool gives_real() const { return inverse && onesided; }
  [[nodiscard]] std::int64_t half() const { return (length / 2) + 1; }
  [[nodiscard]] std::int64_t most_inputs() const { return gives_real() ? half() : length; }
  [[nodiscard]] std::int64_t outputs() const { return onesided && !inverse ? half() : length; }
  [[nodiscard]] std::int64_t output_parts() const { return gives_real() ? 1 : 2; }
};

void check_fourier_transform(const FourierTransform& transform, std::int64_t parts) {
  if (parts != 1 && parts != 2) {
    reject("the signal's last axis has size {}, but must have 1 or 2", parts);
  }
  if (transform.onesided && !transform.inverse && parts == 2) {
    reject("onesided is set, but the signal is complex");
  }
  if (transform.length < 1) {
    reject("the length is {}, but must be at least 1", transform.length);
  }
  if (transform.length > longest_fourier_transform) {
    decline("the length is {}, but at most {} is supported", transform.length,
            longest_fourier_transform);
  }
}

/// What each of `count` frequencies of a one-sided spectrum weighs. All but the first and the
/// middle one stand for their mirror images too.
HostArray onesided_weights(const FourierTransform& transform, std::int64_t count) {
  std::vector<double> weights;
  weights.reserve(static_cast<std::size_t>(count));
  for (std::int64_t index = 0; index < count; ++index) {
    weights.push_back(index == 0 || 2 * index == transform.length ? 1 : 2);
  }
  return {{count, 1, 1, 1}, std::move(weights)};
}

/// In f64, of shape [inputs, parts, outputs, output parts]. Part `p` of input `n` adds to part `q`
/// of output `k` with the cosine of `∓n k / length + (p - q) / 4` turns.
AnyTensor fourier_basis(OperatorCall& call, const FourierTransform& transform, std::int64_t inputs,
                        std::int64_t parts) {
  const auto multiples = [&](std::int64_t step, const Dims& shape) {
    const AnyTensor values = call.sender().uninitialized(DType::f64, {shape[0]});
    call.send(Range<Any>{.y = values, .step = step});
    return values.reshape(shape);
  };
  // Angles are whole numbers of 1 / (4 length) turns, so full turns come off without rounding.
  const std::int64_t quarter = transform.length;
  const std::int64_t outputs = transform.outputs();
  const AnyTensor n = multiples(transform.inverse ? 4 : -4, {inputs, 1, 1, 1});
  const AnyTensor basis = call.compute(
      Binary<Any>{BinaryOp::multiply, n.expand({inputs, parts, 1, transform.output_parts()}),
                  multiples(1, {outputs, 1})});
  const auto update = [&](BinaryOp op, TensorOrNumber<Any> operand) {
    call.send(Binary<Any>{op, basis, std::move(operand), basis});
  };
  update(BinaryOp::add, multiples(quarter, {parts, 1, 1}));
  update(BinaryOp::subtract, multiples(quarter, {transform.output_parts()}));
  update(BinaryOp::mod, 4 * quarter);
  // cos(a) is sin(|a - π| - π/2). In that form its zeros are exact, and so a real signal's first
  // and middle frequency have no imaginary part, whose sign would decide their phase.
  update(BinaryOp::subtract, 2 * quarter);
  call.send(Unary<Any>{UnaryOp::abs, basis, basis});
  update(BinaryOp::subtract, quarter);
  update(BinaryOp::multiply, std::numbers::pi / static_cast<double>(2 * quarter));
  call.send(Unary<Any>{UnaryOp::sin, basis, basis});
  if (transform.gives_real()) {
    update(BinaryOp::multiply, uploaded(call, onesided_weights(transform, inputs)));
  }
  return basis;
}

/// An input in the dtype that transforms are computed in.
AnyTensor fourier_input(OperatorCall& call, std::size_t index) {
  if (!dtypes::floating.contains(call.dtype(index))) {
    reject("input {} holds {}, but must hold {}", index, to_string(call.dtype(index)),
           dtypes::floating.names());
  }
  return as_dtype(call, call.input(index), math::working_dtype(call.dtype(0)));
}

/// Transforms x along its last axis but one, and gives the result the dtype of input 0. A signal
/// that is too long is cut, and one that is too short counts as padded with zeros.
AnyTensor fourier_transformed(OperatorCall& call, const FourierTransform& transform,
                              const AnyTensor& x) {
  Dims shape = x.shape();
  const std::size_t axis = shape.size() - 2;
  const std::int64_t inputs = std::min(shape[axis], transform.most_inputs());
  const std::int64_t parts = shape[axis + 1];
  shape[axis] = transform.outputs();
  shape[axis + 1] = transform.output_parts();
  const AnyTensor basis = call.once(
      fmt::format("basis {} {} {} {}", transform.length, inputs, parts, to_string(x.dtype())), {},
      [&] { return as_dtype(call, fourier_basis(call, transform, inputs, parts), x.dtype()); });
  const AnyTensor y = call.compute(Matmul<Any>{
      .a = reshaped(call, x.slice(-2, 0, inputs), {count_of(shape, 0, axis), inputs * parts}),
      .b = basis.reshape({inputs * parts, count_of(shape, axis)}),
      .alpha = transform.inverse ? 1 / static_cast<double>(transform.length) : 1});
  return as_dtype(call, y.reshape(shape), call.dtype(0));
}

void lower_dft(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  const Dims& x = shape_with_rank(call, 0, 2, max_rank);
  const std::size_t axis =
      axis_in(call.has_input(2) ? scalar_input(call, 2).integer()
                                : attributes.integer("axis", call.opset() < 20 ? 1 : -2),
              x.size());
  if (axis + 1 == x.size()) {
    reject("the axis is the last, which holds the real and imaginary parts");
  }
  FourierTransform transform{x[axis], attributes.flag("inverse"), attributes.flag("onesided")};
  if (call.has_input(1)) {
    transform.length = scalar_input(call, 1).integer();
  } else if (transform.gives_real()) {
    transform.length = 2 * (std::min(x[axis], INT64_MAX / 2) - 1);
  }
  check_fourier_transform(transform, x[x.size() - 1]);

  Dims swapped;
  for (std::int64_t index = 0; index < std::ssize(x); ++index) {
    swapped.push_back(index);
  }
  std::swap(swapped[axis], swapped[x.size() - 2]);
  const AnyTensor signal = fourier_input(call, 0).permute(swapped);
  call.set_output(0, fourier_transformed(call, transform, signal).permute(swapped));
}

void lower_stft(OperatorCall& call) {
  // PyTorch exports a real signal without the axis of its parts.
  const Dims& x = shape_with_rank(call, 0, 2, 3);
  const std::int64_t parts = x.size() == 3 ? x[2] : 1;
  const std::int64_t step = scalar_input(call, 1).integer();
  std::int64_t length = call.has_input(2) ? shape_with_rank(call, 2, 1, 1)[0] : x[1];
  if (call.has_input(3)) {
    length = scalar_input(call, 3).integer();
  }
  const FourierTransform transform{.length = length,
                                   .onesided = call.attributes().flag("onesided", true)};
  check_fourier_transform(transform, parts);
  if (step < 1 || length > x[1]) {
    reject("a signal of {} samples has no frames of {} with a step of {}", x[1], length, step);
  }
  if (call.has_input(2) && call.shape(2)[0] != length) {
    reject("the window has {} samples, but frame_length is {}", call.shape(2)[0], length);
  }

  // The frames are one view of the signal, in which they overlap.
  const AnyTensor signal = reshaped(call, fourier_input(call, 0), {x[0], x[1], parts});
  const Dims& strides = signal.strides();
  const std::int64_t count = ((x[1] - length) / step) + 1;
  const std::int64_t hop = count > 1 && x[0] > 0 ? step * strides[1] : 0;
  AnyTensor frames = signal.buffer().view(
      {x[0], count, length, parts}, {strides[0], hop, strides[1], strides[2]}, signal.offset());
  if (call.has_input(2)) {
    const AnyTensor window = fourier_input(call, 2).reshape({length, 1});
    frames = call.compute(Binary<Any>{BinaryOp::multiply, frames, window});
  }
  call.set_output(0,
                  fourier_transformed(call, transform, as_format(call, frames, Format::row_major)));
}

Operator dft_row(std::int64_t since, std::size_t inputs, std::string_view attributes) {
  Operator row{.type = "DFT",
               .since = since,
               .lower = lower_dft,
               .inputs = inputs,
               .attributes = attributes,
               .limits = fourier_limits};
  for (std::size_t index = 1; index < inputs; ++index) {
    row.host_inputs.push_back(index);
  }
  return row;
}

}  // namespace

std::vector<Operator> fourier_rows() {
  return {
      dft_row(17, 2, "axis inverse onesided"),
      dft_row(20, 3, "inverse onesided"),
      {.type = "STFT",
       .since = 17,
       .lower = lower_stft,
       .inputs = 4,
       .attributes = "onesided",
       .host_inputs = {1, 3},
       .limits = fourier_limits},
  };
}

}  // namespace cuactor::detail::ir
