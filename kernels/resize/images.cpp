#include <algorithm>
#include <cmath>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/resize/images.hpp>

namespace cuactor::detail {
namespace {

/// `width` is that of the vectors, which run along another axis.
ImageResizing::Axis image_axis(const ResizeAxis& axis, std::int64_t width) {
  return {Divisor(axis.output), static_cast<std::uint32_t>(axis.x_stride / width),
          static_cast<std::uint32_t>(axis.y_stride / width)};
}

/// What to add to a number, so that dividing it by the even `divisor` and rounding down rounds it.
double rounding_addend(NearestRounding rounding, double divisor) {
  switch (rounding) {
    case NearestRounding::round_prefer_floor:
      return (divisor / 2) - 1;
    case NearestRounding::round_prefer_ceil:
      return divisor / 2;
    case NearestRounding::ceil:
      return divisor - 1;
    default:
      return 0;
  }
}

/// Nothing unless the positions are fractions of 32-bit integers.
std::optional<ImageResizing::ResizedAxis> resized_image_axis(const ResizeAxis& axis,
                                                             const ResizeGeometry& geometry,
                                                             std::int64_t width) {
  const SourcePositions& positions = axis.positions;
  // Doubling the fraction makes its halves whole.
  const double step = 2 * positions.rising;
  const double divisor = 2 * positions.divisor;
  double start = (2 * positions.start) + (positions.shift * divisor);
  if (geometry.interpolation == Interpolation::nearest) {
    start += rounding_addend(geometry.rounding, divisor);
  }
  if (positions.divisor != std::floor(positions.divisor) ||
      (step * static_cast<double>(axis.output)) + std::abs(start) + divisor > INT32_MAX ||
      axis.input > INT32_MAX) {
    return std::nullopt;
  }
  return ImageResizing::ResizedAxis{
      image_axis(axis, width),          static_cast<std::int32_t>(step),
      static_cast<std::int32_t>(start), Divisor(static_cast<std::int64_t>(divisor)),
      static_cast<float>(1 / divisor),  static_cast<std::uint32_t>(axis.input - 1)};
}

bool has_image_job(const ResizeGeometry& geometry, DType dtype) {
  constexpr DTypeSet interpolated{DType::f32, DType::f16, DType::bf16};
  return !geometry.crops &&
         (geometry.interpolation == Interpolation::nearest || interpolated.contains(dtype));
}

/// `FilterImages` sums along the columns first, and counts its taps in 32 bits.
bool can_filter_images(const ResizeAxis& column, const ResizeAxis& row) {
  constexpr double widest_support = 1 << 20;
  return column.order == 0 && std::max(column.support, row.support) < widest_support;
}

}  // namespace

std::optional<ImageResizing> ImageResizing::of(const TensorView& x, const TensorView& y,
                                               const ResizeGeometry& geometry) {
  // Axes past the geometry's rank have one element, and are not resized.
  const bool has_channels = !geometry.axes[0].resized;
  const ResizeAxis channel = has_channels ? geometry.axes[0] : ResizeAxis{};
  const std::size_t first = has_channels ? 1 : 0;
  const ResizeAxis& column = geometry.axes[first];
  const ResizeAxis& row = geometry.axes[first + 1];
  const bool is_volume = geometry.axes[first + 2].resized;
  const std::size_t outer = first + (is_volume ? 3 : 2);
  const ResizeAxis& plane = geometry.axes[outer];
  const ResizeAxis& sample = geometry.axes[outer + 1];
  if (!has_image_job(geometry, x.dtype) || geometry.rank > outer + 2 || !column.resized ||
      !row.resized || plane.resized || sample.resized || x.extent() > INT32_MAX ||
      y.extent() > INT32_MAX) {
    return std::nullopt;
  }
  const bool has_wide_filter =
      geometry.interpolation == Interpolation::cubic || geometry.antialiases;
  if (has_wide_filter && (is_volume || !can_filter_images(column, row))) {
    return std::nullopt;
  }

  // A tensor that divides into vectors does so along its only axis with a stride of one.
  const bool vectorized = !has_wide_filter && channel.x_stride == 1 && channel.y_stride == 1 &&
                          vector_axis(x) && vector_axis(y);
  const auto width = static_cast<std::int64_t>(vectorized ? vector_bytes / size_of(x.dtype) : 1);
  const auto across = resized_image_axis(column, geometry, width);
  const auto down = resized_image_axis(row, geometry, width);
  const auto deep = is_volume ? resized_image_axis(geometry.axes[first + 2], geometry, width)
                              : ImageResizing::ResizedAxis{};
  if (!across || !down || !deep) {
    return std::nullopt;
  }
  const std::int64_t groups = divide_up(plane.output, vectorized ? 1 : planes_together);
  ImageResizing images{.vectorized = vectorized,
                       .is_volume = is_volume,
                       .has_wide_filter = has_wide_filter,
                       .channels = image_axis(channel, 1),
                       .across = *across,
                       .down = *down,
                       .deep = *deep,
                       .planes = image_axis(plane, width),
                       .samples = image_axis(sample, width),
                       .plane_count = static_cast<std::uint32_t>(plane.output),
                       .jobs = geometry.count / width / plane.output * groups};
  images.channels.size = Divisor(channel.output / width);
  images.planes.size = Divisor(groups);
  return images;
}

}  // namespace cuactor::detail
