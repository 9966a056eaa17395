#include <algorithm>
#include <cstddef>

#include <fmt/format.h>

#include "files/folder.hpp"
#include "files/input.hpp"
#include "files/labels.hpp"
#include "files/model.hpp"

namespace classify {
namespace {

/// Backbones and other heads have the same `model_type`.
void check_classifier(const Json& config, const std::string& wanted) {
  if (const auto architectures = config.find("architectures")) {
    const std::vector<Json> names = architectures->elements();
    if (!names.empty() &&
        std::ranges::none_of(names, [&](const Json& name) { return name.text() == wanted; })) {
      names.front().reject(wanted + ", which has a classifier");
    }
  }
  if (const auto channels = config.find("num_channels"); channels && channels->number() != 3) {
    channels->reject("3, for red, green and blue");
  }
}

}  // namespace

Model Model::read(const std::filesystem::path& folder) {
  const Json config = Json::read(folder / config_file);
  const bool is_vit = is_vit_config(config);
  check_classifier(config, is_vit ? "ViTForImageClassification" : "ResNetForImageClassification");
  Model model{.preprocessor = Preprocessor::read(folder / preprocessor_file,
                                                 is_vit ? Processor::vit : Processor::convnext),
              .labels = read_labels(config)};
  if (!is_vit) {
    model.network = ResNetModel::read(config, folder, std::ssize(model.labels));
    return model;
  }
  const VitModel& vit =
      model.network.emplace<VitModel>(VitModel::read(config, folder, std::ssize(model.labels)));
  if (model.preprocessor.size != static_cast<std::size_t>(vit.image_size)) {
    throw InputError((folder / preprocessor_file).string(),
                     fmt::format("size is {}, but must be {}, the image_size of {}",
                                 model.preprocessor.size, vit.image_size, config_file));
  }
  return model;
}

}  // namespace classify
