#include <algorithm>
#include <array>
#include <cmath>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/resize/resize.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/ops/vision/modes.hpp>
#include <cuactor/messages/ops/vision/resize.hpp>

namespace cuactor::detail {
namespace {

/// Positions are f64, which must hold them and their halves.
constexpr std::int64_t longest_resized_axis = std::int64_t{1} << 48;

Result<void> check_resize_modes(const ResizeParameters& given, DType dtype) {
  CUACTOR_TRY(check_mode_up_to(Interpolation::cubic, "Interpolation", "interpolation",
                               given.interpolation));
  CUACTOR_TRY(check_mode_up_to(ResizeCoordinates::tf_crop_and_resize, "ResizeCoordinates",
                               "coordinates", given.coordinates));
  CUACTOR_TRY(
      check_mode_up_to(NearestRounding::ceil, "NearestRounding", "rounding", given.rounding));
  constexpr DTypeSet interpolated = dtypes::floating | DType::u8;
  if (given.interpolation != Interpolation::nearest && !interpolated.contains(dtype)) {
    return invalid("x holds {}, but must hold {} unless interpolation is nearest", to_string(dtype),
                   interpolated.names());
  }
  if (!std::isfinite(given.cubic_coefficient)) {
    return invalid("cubic_coefficient is {}, but must be finite", given.cubic_coefficient);
  }
  return {};
}

/// Checks that the lists are all for the same number of axes.
Result<void> check_resize_lists(const ResizeParameters& given, const Dims& x) {
  const std::size_t count = given.axis_count();
  const char* leading = given.sizes.empty() ? "scales" : "sizes";
  if (count == 0 && !x.empty()) {
    return invalid("sizes and scales are both empty, but one of them must be given");
  }
  if (count > x.size()) {
    return invalid("{} has length {}, but x has shape {}", leading, count, x);
  }
  const auto check_length = [&](const char* name, std::size_t length) -> Result<void> {
    if (length != 0 && length != count) {
      return invalid("{} has length {}, but {} has {}", name, length, leading, count);
    }
    return {};
  };
  CUACTOR_TRY(check_length("scales", given.scales.count));
  CUACTOR_TRY(check_length("axes", given.axes.size()));
  CUACTOR_TRY(check_length("crop_start", given.crop_start.count));
  return check_length("crop_end", given.crop_end.count);
}

Result<void> check_resize_crop(const char* name, const ResizeNumbers& crop,
                               ResizeCoordinates coordinates) {
  if (crop.count != 0 && coordinates != ResizeCoordinates::tf_crop_and_resize) {
    return invalid("{} is set, but coordinates is not tf_crop_and_resize", name);
  }
  for (const double value : crop.values) {
    if (!std::isfinite(value)) {
      return invalid("{} holds {}, but must be finite", name, value);
    }
  }
  return {};
}

/// y's size along `axis`, which has `input` elements in x and is number `number` in the lists.
Result<std::int64_t> resized_size(const ResizeParameters& given, std::size_t number,
                                  std::size_t axis, std::int64_t input) {
  if (input > longest_resized_axis) {
    return invalid("x has {} elements along axis {}, but at most {} can be resized", input, axis,
                   longest_resized_axis);
  }
  const bool has_size = !given.sizes.empty();
  const std::int64_t size = has_size ? given.sizes[number] : 0;
  if (size < 0 || size > longest_resized_axis) {
    return invalid("sizes is {}, but each must be from 0 to {}", given.sizes, longest_resized_axis);
  }
  if (size > 0 && input == 0) {
    return invalid("sizes is {}, but x has no elements along axis {}", given.sizes, axis);
  }
  if (given.scales.count == 0) {
    return size;
  }
  const double scale = given.scales.values[number];
  const double scaled = scale * static_cast<double>(input);
  if (!(scale > 0 && scaled <= longest_resized_axis)) {
    return invalid("scales holds {}, but each must be above 0, and give a size of at most {}",
                   scale, longest_resized_axis);
  }
  const auto rounded_down = static_cast<std::int64_t>(scaled);
  if (has_size && size != rounded_down && size != std::llround(scaled)) {
    return invalid("sizes is {}, but a scale of {} makes {} of x's {} elements along axis {}",
                   given.sizes, scale, scaled, input, axis);
  }
  return has_size ? size : rounded_down;
}

Result<Dims> check_resize_input(const ResizeParameters& given, const Dims& x, DType dtype) {
  CUACTOR_TRY(check_resize_modes(given, dtype));
  CUACTOR_TRY(check_resize_lists(given, x));
  CUACTOR_TRY(check_resize_crop("crop_start", given.crop_start, given.coordinates));
  CUACTOR_TRY(check_resize_crop("crop_end", given.crop_end, given.coordinates));
  for (const std::int64_t axis : given.axes) {
    CUACTOR_TRY(checked_axis(axis, "x", x));
  }
  Dims y = x;
  std::array<bool, max_rank> named{};
  for (std::size_t number = 0; number < given.axis_count(); ++number) {
    const std::size_t axis = given.axis(number, x.size());
    if (named[axis]) {
      return invalid("axes is {}, which names axis {} twice", given.axes, axis);
    }
    named[axis] = true;
    const Result<std::int64_t> size = resized_size(given, number, axis, x[axis]);
    CUACTOR_TRY(size);
    y[axis] = *size;
  }
  return y;
}

Result<void> check_resize(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const Result<Dims> y =
      check_resize_input(arguments.parameters<ResizeParameters>(), x.shape, x.dtype);
  CUACTOR_TRY(y);
  return check_shape_is("y", arguments.tensors[1].shape, *y);
}

}  // namespace

const RequestKind resize_kind{
    .name = "Resize", .check = check_resize, .kernel = &resize_kernel, .accepts = dtypes::all};

ResizeNumbers resize_numbers(std::span<const double> values) {
  ResizeNumbers numbers{.count = values.size()};
  std::copy_n(values.begin(), std::min(values.size(), max_rank), numbers.values.begin());
  return numbers;
}

Result<Dims> resized_shape(const ResizeParameters& parameters, const TensorRef& x) {
  return output_shape_of(resize_kind, {{"x", x}},
                         [&] { return check_resize_input(parameters, x.layout.shape, x.dtype); });
}

}  // namespace cuactor::detail
