#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <cuactor/messages/ops/vision/resize.hpp>
#include <cuactor/models/operators/vision/choices.hpp>
#include <cuactor/models/operators/vision/rows.hpp>

namespace cuactor::detail::ir {
namespace {

enum class AspectRatio : std::uint8_t { stretch, not_larger, not_smaller };

AspectRatio aspect_ratio_policy(const Attributes& attributes) {
  return meaning_of<AspectRatio>(attributes, "keep_aspect_ratio_policy",
                                 {{"stretch", AspectRatio::stretch},
                                  {"not_larger", AspectRatio::not_larger},
                                  {"not_smaller", AspectRatio::not_smaller}});
}

/// A request with all that the attributes say.
Resize<Any> resize_with_modes(const Attributes& attributes) {
  using enum ResizeCoordinates;
  return {
      .interpolation = meaning_of<Interpolation>(attributes, "mode",
                                                 {{"nearest", Interpolation::nearest},
                                                  {"linear", Interpolation::linear},
                                                  {"cubic", Interpolation::cubic}}),
      .coordinates = meaning_of<ResizeCoordinates>(attributes, "coordinate_transformation_mode",
                                                   {{"half_pixel", half_pixel},
                                                    {"half_pixel_symmetric", half_pixel_symmetric},
                                                    {"pytorch_half_pixel", pytorch_half_pixel},
                                                    {"align_corners", align_corners},
                                                    {"asymmetric", asymmetric},
                                                    {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                                    {"tf_crop_and_resize", tf_crop_and_resize}}),
      .rounding =
          meaning_of<NearestRounding>(attributes, "nearest_mode",
                                      {{"round_prefer_floor", NearestRounding::round_prefer_floor},
                                       {"round_prefer_ceil", NearestRounding::round_prefer_ceil},
                                       {"floor", NearestRounding::floor},
                                       {"ceil", NearestRounding::ceil}}),
      .cubic_coefficient = attributes.real("cubic_coeff_a", -0.75),
      .exclude_outside = attributes.flag("exclude_outside"),
      .antialias = attributes.flag("antialias"),
      .extrapolation_value = attributes.real("extrapolation_value", 0)};
}

void check_resize_node(const Node& node) {
  static_cast<void>(resize_with_modes(node.attributes));
  static_cast<void>(aspect_ratio_policy(node.attributes));
}

/// The same with x, and with the axes counted from the first.
Resize<Any> resize_of_input(OperatorCall& call) {
  Resize<Any> resize = resize_with_modes(call.attributes());
  resize.x = call.input(0);
  if (resize.interpolation != Interpolation::nearest &&
      !(dtypes::floating | DType::u8).contains(call.dtype(0))) {
    decline("{} can be resized only in the mode nearest", to_string(call.dtype(0)));
  }
  const Dims stated = to_dims(call.attributes().integers("axes"));
  const std::size_t rank = resize.x.rank();
  for (std::size_t index = 0; index < (stated.empty() ? rank : stated.size()); ++index) {
    resize.axes.push_back(
        static_cast<std::int64_t>(stated.empty() ? index : axis_in(stated[index], rank)));
  }
  return resize;
}

/// x's size along each of the request's axes, for which the list `name` has `count` figures.
std::vector<double> lengths_to_resize(const Resize<Any>& resize, const char* name,
                                      std::size_t count) {
  if (count != resize.axes.size()) {
    reject("{} has {} figures, but must have {}", name, count, resize.axes.size());
  }
  std::vector<double> lengths;
  for (const std::int64_t axis : resize.axes) {
    lengths.push_back(static_cast<double>(resize.x.shape()[static_cast<std::size_t>(axis)]));
  }
  return lengths;
}

/// A file holds scales in f32, where 1/3 is a little too large. Position 1 / scale would then be
/// just under 3, and round down to the wrong element. So this gives the fraction that was meant.
double unrounded_scale(double scale) {
  constexpr int largest_denominator = 1024;
  for (int denominator = 1; denominator <= largest_denominator; ++denominator) {
    const double fraction = std::round(scale * denominator) / denominator;
    if (static_cast<float>(fraction) == scale) {
      return fraction;
    }
  }
  return scale;
}

void set_scales(Resize<Any>& resize, const std::vector<double>& scales) {
  constexpr double largest = 0x1p48;
  const std::vector<double> lengths = lengths_to_resize(resize, "scales", scales.size());
  for (std::size_t index = 0; index < scales.size(); ++index) {
    const double scale = scales[index];
    const double product = scale * lengths[index];
    if (!(scale > 0 && scale <= largest && product <= largest)) {
      reject("scales holds {}, but each must be above 0, and give a size of at most 2^48", scale);
    }
    // onnxruntime multiplies in f32, so 10 times 0.7 is 7 there, though the stored 0.7 is less.
    const double nearest = std::round(product);
    const double size = static_cast<float>(product) == nearest ? nearest : std::floor(product);
    const double meant = unrounded_scale(scale);
    const bool gives_size =
        std::floor(meant * lengths[index]) == size || std::round(meant * lengths[index]) == size;
    resize.sizes.push_back(static_cast<std::int64_t>(size));
    resize.scales.push_back(gives_size ? meant : scale);
  }
}

void set_sizes(Resize<Any>& resize, const Dims& sizes, AspectRatio policy) {
  const std::vector<double> lengths = lengths_to_resize(resize, "sizes", sizes.size());
  resize.sizes = sizes;
  if (policy == AspectRatio::stretch) {
    return;
  }
  std::vector<double> ratios;
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] < 1 || lengths[index] < 1) {
      reject("x of shape {} cannot keep its aspect ratio with sizes {}", resize.x.shape(), sizes);
    }
    ratios.push_back(static_cast<double>(sizes[index]) / lengths[index]);
  }
  const double scale =
      policy == AspectRatio::not_larger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  resize.scales.assign(sizes.size(), scale);
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    resize.sizes[index] = std::llround(scale * lengths[index]);
  }
}

void set_crop(Resize<Any>& resize, const std::vector<double>& roi) {
  if (roi.size() != 2 * resize.axes.size()) {
    reject("roi has {} figures, but must have {}", roi.size(), 2 * resize.axes.size());
  }
  const auto middle = roi.begin() + std::ssize(resize.axes);
  resize.crop_start.assign(roi.begin(), middle);
  resize.crop_end.assign(middle, roi.end());
}

void lower_resize(OperatorCall& call) {
  // Opset 11 cannot leave an input out, and gives an empty one in its place.
  const auto is_given = [&](std::size_t index) {
    return call.has_input(index) && call.host_input(index).size() > 0;
  };
  Resize<Any> resize = resize_of_input(call);
  if (is_given(2) == is_given(3)) {
    reject("it must have either scales or sizes");
  }
  if (is_given(2)) {
    set_scales(resize, call.host_input(2).to_reals());
  } else {
    set_sizes(resize, to_dims(call.host_input(3).to_integers()),
              aspect_ratio_policy(call.attributes()));
  }
  if (resize.coordinates == ResizeCoordinates::tf_crop_and_resize && is_given(1)) {
    set_crop(resize, call.host_input(1).to_reals());
  }
  call.set_output(0, call.compute(std::move(resize)));
}

/// Upsample, and Resize of opset 10. Their specifications do not say which element is the nearest.
/// As in onnxruntime, positions round down along an axis that grows, and up along one that shrinks.
void lower_upsample(OperatorCall& call) {
  Resize<Any> resize = resize_of_input(call);
  resize.coordinates = ResizeCoordinates::asymmetric;
  resize.rounding = NearestRounding::floor;
  set_scales(resize, call.host_input(1).to_reals());
  if (resize.interpolation == Interpolation::nearest &&
      std::ranges::any_of(resize.scales, [](double scale) { return scale < 1; })) {
    Resize<Any> shrink = resize;
    shrink.rounding = NearestRounding::ceil;
    for (std::size_t axis = 0; axis < resize.x.rank(); ++axis) {
      if (resize.scales[axis] < 1) {
        resize.scales[axis] = 1;
      } else {
        shrink.scales[axis] = 1;
        shrink.sizes[axis] = resize.x.shape()[axis];
      }
    }
    resize.x = call.compute(std::move(shrink));
  }
  call.set_output(0, call.compute(std::move(resize)));
}

constexpr std::string_view resize_limits = "Integers other than u8 only in the mode nearest.";

Operator upsample_row(std::string_view type, std::int64_t since) {
  return {.type = type,
          .since = since,
          .lower = lower_upsample,
          .inputs = 2,
          .attributes = "mode",
          .host_inputs = {1},
          .check = check_resize_node,
          .limits = resize_limits};
}

Operator resize_row(std::int64_t since, std::string_view attributes) {
  return {.type = "Resize",
          .since = since,
          .lower = lower_resize,
          .inputs = 4,
          .attributes = attributes,
          .host_inputs = {1, 2, 3},
          .check = check_resize_node,
          .limits = resize_limits};
}

}  // namespace

std::vector<Operator> resize_rows() {
  return {
      upsample_row("Resize", 10),
      resize_row(11,
                 "coordinate_transformation_mode cubic_coeff_a exclude_outside "
                 "extrapolation_value mode nearest_mode"),
      resize_row(18,
                 "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
                 "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"),
      upsample_row("Upsample", 9),
  };
}

}  // namespace cuactor::detail::ir
