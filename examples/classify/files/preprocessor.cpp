#include <algorithm>
#include <string>

#include "files/input.hpp"
#include "files/preprocessor.hpp"

namespace classify {
namespace {

using PerChannel = std::array<double, Image::channels>;

/// From this size on ConvNext's processor squeezes, as ViT's always does.
constexpr std::size_t squeeze_size = 384;
constexpr std::int64_t max_size = 4096;

PerChannel per_channel(const std::optional<Json>& json, double least) {
  if (!json) {
    return {0.5, 0.5, 0.5};
  }
  const std::vector<Json> figures =
      json->is_number() ? std::vector(Image::channels, *json) : json->elements();
  if (figures.size() != Image::channels) {
    json->reject("one number, or one each for red, green and blue");
  }
  PerChannel values{};
  std::ranges::transform(figures, values.begin(),
                         [&](const Json& figure) { return figure.between(least, 255); });
  return values;
}

void refuse_other_steps(const Json& config, Processor kind) {
  const std::string family = kind == Processor::vit ? "ViT" : "ConvNext";
  for (const char* key : {"image_processor_type", "feature_extractor_type"}) {
    if (const auto type = config.find(key)) {
      const std::string name = type->text();
      if (!name.starts_with(family + "ImageProcessor") && name != family + "FeatureExtractor") {
        type->reject(family + "ImageProcessor, the only kind supported for this model_type");
      }
      break;
    }
  }
  if (!config.flag("do_resize", true)) {
    config.at("do_resize").reject("true");
  }
  if (config.flag("do_center_crop", false)) {
    config.at("do_center_crop")
        .reject(kind == Processor::vit ? "false" : "false: crop_pct sets the crop");
  }
}

Filter filter_of(const Json& resample) {
  if (resample.number() != 2 && resample.number() != 3) {
    resample.reject("2 (bilinear) or 3 (bicubic)");
  }
  return resample.number() == 2 ? Filter::bilinear : Filter::bicubic;
}

}  // namespace

Preprocessor Preprocessor::read(const std::filesystem::path& path, Processor kind) {
  const Json config = Json::read(path);
  refuse_other_steps(config, kind);
  // Required, though transformers has a default, so that some other JSON file is not taken for one.
  const Json size = config.at("size");
  Preprocessor result;
  if (kind == Processor::vit) {
    result.size = static_cast<std::size_t>(size.square_side(max_size));
    result.filter = Filter::bilinear;
  } else {
    result.size = static_cast<std::size_t>(
        (size.is_number() ? size : size.at("shortest_edge")).integer(1, max_size));
    if (result.size < squeeze_size) {
      const auto fraction = config.find("crop_pct");
      result.crop_fraction = fraction ? fraction->between(0.01, 1) : 0.875;
    }
  }
  if (const auto resample = config.find("resample")) {
    result.filter = filter_of(*resample);
  }
  if (config.flag("do_rescale", true)) {
    const auto factor = config.find("rescale_factor");
    result.rescale = factor ? factor->between(1e-6, 255) : 1.0 / 255;
  }
  if (config.flag("do_normalize", true)) {
    result.mean = per_channel(config.find("image_mean"), -255);
    result.deviation = per_channel(config.find("image_std"), 1e-6);
  }
  return result;
}

Image Preprocessor::square(const Image& photo) const {
  if (!crop_fraction) {
    return resize_and_crop(photo, size, size, size, filter);
  }
  const auto resized_edge = static_cast<std::size_t>(static_cast<double>(size) / *crop_fraction);
  const std::size_t edge = std::min(photo.width, photo.height);
  return resize_and_crop(photo, photo.width * resized_edge / edge,
                         photo.height * resized_edge / edge, size, filter);
}

std::vector<float> Preprocessor::normalize(const Image& image) const {
  std::vector<float> values;
  values.reserve(image.pixels.size());
  for (std::size_t channel = 0; channel < Image::channels; ++channel) {
    for (std::size_t index = channel; index < image.pixels.size(); index += Image::channels) {
      values.push_back(static_cast<float>(((image.pixels[index] * rescale) - mean[channel]) /
                                          deviation[channel]));
    }
  }
  return values;
}

}  // namespace classify
