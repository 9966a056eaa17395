#pragma once

#include <span>
#include <vector>

#include <cuactor/kernels/resize/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> resized_shape(const ResizeParameters& parameters, const TensorRef& x);
ResizeNumbers resize_numbers(std::span<const double> values);

template <class Request>
ResizeParameters resize_parameters(const Request& request) {
  return {.sizes = request.sizes,
          .scales = resize_numbers(request.scales),
          .axes = request.axes,
          .interpolation = request.interpolation,
          .coordinates = request.coordinates,
          .rounding = request.rounding,
          .cubic_coefficient = request.cubic_coefficient,
          .exclude_outside = request.exclude_outside,
          .antialias = request.antialias,
          .crop_start = resize_numbers(request.crop_start),
          .crop_end = resize_numbers(request.crop_end),
          .extrapolation_value = request.extrapolation_value};
}
}  // namespace detail

/// Resamples x along some of its axes, as ONNX's Resize does. Each element of y has a position in
/// x, which `coordinates` gives, and is interpolated from the elements around that.
///
/// Nearest takes every dtype. Linear and cubic take the floating types, and u8, for which they
/// round to nearest and saturate. Both tensors may have any strides, and must not overlap.
template <ElementOrAny T>
struct Resize {
  Tensor<T> x{};
  /// Of shape `output_shape()`.
  Tensor<T> y{};
  /// y's size along each of `axes`. Left empty, it is x's size times the scale, rounded down.
  Dims sizes{};
  /// Left empty, each is y's size over x's. If both are given, a size must be x's size times the
  /// scale, rounded down or to nearest.
  std::vector<double> scales{};
  /// Negative ones count from the last. Left empty, they are x's last axes.
  Dims axes{};
  Interpolation interpolation = Interpolation::nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  /// For nearest.
  NearestRounding rounding = NearestRounding::round_prefer_floor;
  double cubic_coefficient = -0.75;
  /// Taps outside x repeat its edge. With this they are left out, and the rest weigh more.
  bool exclude_outside = false;
  /// Widens a linear or cubic filter by 1 / scale along the axes that shrink.
  bool antialias = false;
  /// For `tf_crop_and_resize`: where y's first and last elements lie along each of `axes`, with 0
  /// for x's first and 1 for its last. Left empty, they are 0 and 1.
  std::vector<double> crop_start{};
  std::vector<double> crop_end{};
  /// What y holds where the crop is outside x.
  double extrapolation_value = 0;

  /// The shape that y must have, or what is wrong with the other fields. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::resized_shape(detail::resize_parameters(*this), detail::Tensors::ref(x));
  }
};

namespace detail {

extern const RequestKind resize_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Resize<T>& request) {
  return submit_call(queue, resize_kind, {reads("x", request.x), writes("y", request.y)},
                     resize_parameters(request));
}

}  // namespace detail
}  // namespace cuactor
