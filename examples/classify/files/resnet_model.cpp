#include <cmath>
#include <cstddef>
#include <span>
#include <string>

#include <fmt/format.h>

#include "files/resnet_model.hpp"
#include "files/weight_reader.hpp"

namespace classify {
namespace {

/// PyTorch's default, which transformers' ResNet never changes.
constexpr double batch_norm_epsilon = 1e-5;
constexpr std::int64_t max_resnet_figure = 1'000'000;

/// The defaults are those of transformers' `ResNetConfig`.
struct Architecture {
  std::int64_t stem_width = 64;
  std::vector<std::int64_t> widths{256, 512, 1024, 2048};
  std::vector<std::int64_t> depths{3, 4, 6, 3};
  bool bottleneck = true;
  bool downsample_in_first_stage = false;
  bool downsample_in_bottleneck = false;
};

std::vector<std::int64_t> per_stage(const Json& list, std::int64_t least) {
  std::vector<std::int64_t> figures;
  for (const Json& figure : list.elements()) {
    figures.push_back(figure.integer(least, max_resnet_figure));
  }
  if (figures.empty()) {
    list.reject("one figure for each stage");
  }
  return figures;
}

Architecture read_resnet_architecture(const Json& config) {
  if (const auto activation = config.find("hidden_act");
      activation && activation->text() != "relu") {
    activation->reject("relu, the only kind supported");
  }
  Architecture result{.downsample_in_first_stage = config.flag("downsample_in_first_stage", false),
                      .downsample_in_bottleneck = config.flag("downsample_in_bottleneck", false)};
  if (const auto type = config.find("layer_type")) {
    result.bottleneck = type->text() == "bottleneck";
    if (!result.bottleneck && type->text() != "basic") {
      type->reject("basic or bottleneck");
    }
  }
  if (const auto width = config.find("embedding_size")) {
    result.stem_width = width->integer(1, max_resnet_figure);
  }
  const auto widths = config.find("hidden_sizes");
  if (widths) {
    result.widths = per_stage(*widths, result.bottleneck ? 4 : 1);
  }
  if (const auto depths = config.find("depths")) {
    result.depths = per_stage(*depths, 1);
  }
  if (result.depths.size() != result.widths.size()) {
    config.at(widths ? "hidden_sizes" : "depths")
        .reject(widths ? "as long as depths" : "as long as hidden_sizes");
  }
  return result;
}

FoldedConvolution fold(WeightReader& reader, const std::string& name, std::int64_t inputs,
                       std::int64_t outputs, std::int64_t window, std::int64_t stride) {
  FoldedConvolution layer{
      .outputs = outputs,
      .inputs = inputs,
      .window = window,
      .stride = stride,
      .weights = reader.take(name + ".convolution.weight", {outputs, inputs, window, window}),
      .bias = reader.take(name + ".normalization.bias", {outputs})};
  const std::vector<float> scale = reader.take(name + ".normalization.weight", {outputs});
  const std::vector<float> mean = reader.take(name + ".normalization.running_mean", {outputs});
  const std::vector<float> variance = reader.take(name + ".normalization.running_var", {outputs});
  const std::size_t filter_size = layer.weights.size() / layer.bias.size();
  for (std::size_t output = 0; output < layer.bias.size(); ++output) {
    if (variance[output] < 0) {
      throw InputError(reader.name(), name + ".normalization.running_var is negative");
    }
    const double factor = scale[output] / std::sqrt(variance[output] + batch_norm_epsilon);
    for (float& weight : std::span(layer.weights).subspan(output * filter_size, filter_size)) {
      weight = static_cast<float>(weight * factor);
    }
    layer.bias[output] = static_cast<float>(layer.bias[output] - (mean[output] * factor));
  }
  return layer;
}

ResidualBlock<FoldedConvolution> read_block(WeightReader& reader, const Architecture& architecture,
                                            const std::string& name, std::int64_t inputs,
                                            std::int64_t outputs, std::int64_t stride) {
  ResidualBlock<FoldedConvolution> block;
  const auto add = [&](std::int64_t width, std::int64_t window, std::int64_t step) {
    block.layers.push_back(fold(reader, fmt::format("{}.layer.{}", name, block.layers.size()),
                                block.layers.empty() ? inputs : block.layers.back().outputs, width,
                                window, step));
  };
  if (architecture.bottleneck) {
    add(outputs / 4, 1, architecture.downsample_in_bottleneck ? stride : 1);
    add(outputs / 4, 3, architecture.downsample_in_bottleneck ? 1 : stride);
    add(outputs, 1, 1);
  } else {
    add(outputs, 3, stride);
    add(outputs, 3, 1);
  }
  if (inputs != outputs || stride != 1) {
    block.shortcut = fold(reader, name + ".shortcut", inputs, outputs, 1, stride);
  }
  return block;
}

}  // namespace

ResNetModel ResNetModel::read(const Json& config, const std::filesystem::path& folder,
                              std::int64_t classes) {
  const Architecture architecture = read_resnet_architecture(config);
  WeightReader reader(folder);
  ResNetModel model;
  std::int64_t width = architecture.stem_width;
  model.stem = fold(reader, "resnet.embedder.embedder", 3, width, 7, 2);
  for (std::size_t stage = 0; stage < architecture.depths.size(); ++stage) {
    const bool downsamples = stage > 0 || architecture.downsample_in_first_stage;
    for (std::int64_t block = 0; block < architecture.depths[stage]; ++block) {
      model.blocks.push_back(read_block(
          reader, architecture, fmt::format("resnet.encoder.stages.{}.layers.{}", stage, block),
          width, architecture.widths[stage], downsamples && block == 0 ? 2 : 1));
      width = architecture.widths[stage];
    }
  }
  model.head_weights = reader.take("classifier.1.weight", {classes, width});
  model.head_bias = reader.take("classifier.1.bias", {classes});
  reader.check_all_taken(".num_batches_tracked");
  return model;
}

}  // namespace classify
