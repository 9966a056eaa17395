#include <cuactor/kernels/resize/geometry.hpp>

namespace cuactor::detail {
namespace {

/// What a request says about one axis.
struct ResizedAxisFigures {
  double in;
  double out;
  double scale;
  double crop_start;
  double crop_end;
};

SourcePositions source_positions(ResizeCoordinates coordinates, const ResizedAxisFigures& axis) {
  const auto [in, out, scale, crop_start, crop_end] = axis;
  // (i + offset) / scale + shift. A scale such as 5 / 3 is not exact, but the two sizes are.
  const auto scaled = [&axis](double offset, double shift) -> SourcePositions {
    if (axis.scale * axis.in == axis.out || axis.scale == axis.out / axis.in) {
      return {.rising = axis.in, .start = offset * axis.in, .divisor = axis.out, .shift = shift};
    }
    return {.start = offset, .divisor = axis.scale, .shift = shift};
  };
  constexpr SourcePositions first_element{.rising = 0};
  switch (coordinates) {
    case ResizeCoordinates::half_pixel:
      break;
    case ResizeCoordinates::half_pixel_symmetric:
      return scaled((1 - out) / 2, (in - 1) / 2);
    case ResizeCoordinates::pytorch_half_pixel:
      return out == 1 ? first_element : scaled(0.5, -0.5);
    case ResizeCoordinates::align_corners:
      return out == 1 ? first_element : SourcePositions{.rising = in - 1, .divisor = out - 1};
    case ResizeCoordinates::asymmetric:
      return scaled(0, 0);
    case ResizeCoordinates::tf_half_pixel_for_nn:
      return scaled(0.5, 0);
    case ResizeCoordinates::tf_crop_and_resize:
      if (out == 1) {
        return {.rising = 0, .start = (crop_start + crop_end) * (in - 1), .divisor = 2};
      }
      return {.rising = crop_end * (in - 1),
              .falling = crop_start * (in - 1),
              .last = out - 1,
              .divisor = out - 1};
  }
  return scaled(0.5, -0.5);
}

/// Fills in what figure `number` of the request's lists says about `axis`.
void describe_resizing(ResizeAxis& axis, const ResizeParameters& parameters, std::size_t number) {
  const auto figure = [&](const ResizeNumbers& numbers, double otherwise) {
    return numbers.count == 0 ? otherwise : numbers.values[number];
  };
  const auto in = static_cast<double>(axis.input);
  const auto out = static_cast<double>(axis.output);
  const ResizedAxisFigures figures{in, out, figure(parameters.scales, out / in),
                                   figure(parameters.crop_start, 0),
                                   figure(parameters.crop_end, 1)};
  axis.resized = axis.input != axis.output || figures.scale != 1 || figures.crop_start != 0 ||
                 figures.crop_end != 1;
  axis.positions = source_positions(parameters.coordinates, figures);
  if (parameters.antialias != 0 && parameters.interpolation != Interpolation::nearest &&
      figures.scale < 1) {
    axis.filter_scale = figures.scale;
  }
  axis.support = (parameters.interpolation == Interpolation::cubic ? 2 : 1) / axis.filter_scale;
}

}  // namespace

ResizeGeometry ResizeGeometry::of(const Layout& x, const Layout& y,
                                  const ResizeParameters& parameters) {
  std::array<ResizeAxis, max_rank> all{};
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    all[axis] = {x.shape[axis], y.shape[axis], x.strides[axis], y.strides[axis]};
  }
  for (std::size_t number = 0; number < parameters.axis_count(); ++number) {
    describe_resizing(all[parameters.axis(number, x.rank())], parameters, number);
  }

  ResizeGeometry geometry{.count = y.count(),
                          .rounding = parameters.rounding,
                          .crops = parameters.coordinates == ResizeCoordinates::tf_crop_and_resize};
  for (std::size_t index = x.rank(); index-- > 0;) {
    const ResizeAxis& axis = all[index];
    if (!axis.resized && axis.output == 1) {
      continue;
    }
    std::size_t place = geometry.rank++;
    for (; place > 0 && geometry.axes[place - 1].y_stride > axis.y_stride; --place) {
      geometry.axes[place] = geometry.axes[place - 1];
    }
    geometry.axes[place] = axis;
    if (axis.resized) {
      geometry.axes[place].order = geometry.resized_rank++;
      geometry.interpolation = parameters.interpolation;
      geometry.antialiases = geometry.antialiases || axis.filter_scale < 1;
    }
  }
  // Of two elements, the one that is left gets all the weight, as it does if the edge repeats.
  geometry.excludes_outside =
      parameters.exclude_outside != 0 &&
      (geometry.interpolation == Interpolation::cubic || geometry.antialiases);
  return geometry;
}

}  // namespace cuactor::detail
