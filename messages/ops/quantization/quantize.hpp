#pragma once

#include <cstdint>
#include <optional>

#include <cuactor/kernels/quantization/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/ops/quantization/quantized_types.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y = round(x / scale) + zero_point, with ties to even, and saturated. NaN gives the zero point.
template <FloatingOrAny From, ByteOrAny To>
struct Quantize {
  Tensor<From> x{};
  /// Of any floating dtype. It is one element for all of x, or a vector with one for each index
  /// along `axis`. With a `block_size` it has x's shape, but for one index per block along `axis`.
  AnyTensor scale{};
  /// Optional, of the shape of `scale`.
  Tensor<To> zero_point{};
  /// Of x's shape.
  Tensor<To> y{};
  /// A negative one counts from the last. It is ignored if there is one scale.
  std::int64_t axis = 1;
  /// How many neighbours along `axis` share a scale, or 0 for no blocks. The last block may be
  /// short.
  std::int64_t block_size = 0;
  /// The floating dtype that x, the scale and their quotient are rounded to. Left out, the scale's.
  std::optional<DType> precision{};
};

/// y = (x - zero_point) * scale. The difference is exact, and the product is computed in f32, or in
/// f64 if y holds that.
template <QuantizedOrAny From, FloatingOrAny To>
struct Dequantize {
  Tensor<From> x{};
  /// All as in `Quantize`.
  AnyTensor scale{};
  Tensor<From> zero_point{};
  Tensor<To> y{};
  std::int64_t axis = 1;
  std::int64_t block_size = 0;
};

/// A `Quantize` that chooses its scale and zero point on the device, so that 0 to 255 cover the
/// range of x and zero. It computes in f32. If x is all zeros or empty, the scale is 1.
template <FloatingOrAny T>
struct DynamicQuantize {
  Tensor<T> x{};
  /// Of x's shape.
  Tensor<std::uint8_t> y{};
  /// Written, and one element each.
  Tensor<float> scale{};
  Tensor<std::uint8_t> zero_point{};
};

/// What `compute` gives for a `DynamicQuantize`. The scale and the zero point have no axes.
struct DynamicallyQuantized {
  Tensor<std::uint8_t> y;
  Tensor<float> scale;
  Tensor<std::uint8_t> zero_point;
};

namespace detail {

extern const RequestKind quantize_kind;
extern const RequestKind dequantize_kind;
extern const RequestKind dynamic_quantize_kind;

template <FloatingOrAny From, ByteOrAny To>
Future<void> submit(SubmitQueue& queue, Quantize<From, To>& request) {
  const DType precision = request.precision.value_or(request.scale.dtype());
  return submit_call(queue, quantize_kind,
                     {reads("x", request.x), reads("scale", request.scale).of(dtypes::floating),
                      reads("zero_point", request.zero_point).of(dtypes::byte).optional(),
                      writes("y", request.y).of(dtypes::byte)},
                     QuantizationParameters{request.axis, request.block_size,
                                            static_cast<std::int64_t>(precision)});
}

template <QuantizedOrAny From, FloatingOrAny To>
Future<void> submit(SubmitQueue& queue, Dequantize<From, To>& request) {
  const DType precision = request.y.dtype() == DType::f64 ? DType::f64 : DType::f32;
  return submit_call(queue, dequantize_kind,
                     {reads("x", request.x), reads("scale", request.scale).of(dtypes::floating),
                      reads("zero_point", request.zero_point).optional(),
                      writes("y", request.y).of(dtypes::floating)},
                     QuantizationParameters{request.axis, request.block_size,
                                            static_cast<std::int64_t>(precision)});
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, DynamicQuantize<T>& request) {
  return submit_call(queue, dynamic_quantize_kind,
                     {reads("x", request.x), writes("scale", request.scale),
                      writes("zero_point", request.zero_point), writes("y", request.y)},
                     QuantizationParameters{.precision = static_cast<std::int64_t>(DType::f32)});
}

/// Makes y of x's shape and format. An `AnyTensor` gets `dtype`.
template <class Request>
auto make_converted_output(OutputMaker& maker, Request& request, DType dtype) {
  const TensorRef& x = Tensors::ref(request.x);
  return maker.make(request.y, shape_of_input("x", x),
                    TensorRef{.layout = x.layout, .dtype = dtype});
}

template <FloatingOrAny From, ByteOrAny To>
Tensor<To> make_outputs(OutputMaker& maker, Quantize<From, To>& request) {
  const Tensor<To>& zero_point = request.zero_point;
  return make_converted_output(maker, request,
                               zero_point.is_set() ? zero_point.dtype() : DType::u8);
}

template <QuantizedOrAny From, FloatingOrAny To>
Tensor<To> make_outputs(OutputMaker& maker, Dequantize<From, To>& request) {
  return make_converted_output(maker, request, request.scale.dtype());
}

template <FloatingOrAny T>
DynamicallyQuantized make_outputs(OutputMaker& maker, DynamicQuantize<T>& request) {
  return {make_converted_output(maker, request, DType::u8),
          maker.make(request.scale, Dims{}, DType::f32),
          maker.make(request.zero_point, Dims{}, DType::u8)};
}

}  // namespace detail
}  // namespace cuactor
