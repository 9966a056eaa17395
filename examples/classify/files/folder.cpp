#include <optional>
#include <system_error>

#include <fmt/format.h>

#include "files/folder.hpp"

namespace classify {

std::filesystem::path find_classifier(const std::string& model, const examples::Hub& hub) {
  std::filesystem::path folder =
      find_model(model, {config_file, examples::if_present(preprocessor_file)}, hub);
  if (std::error_code ignored; !exists(folder / preprocessor_file, ignored)) {
    // Models of many other kinds have no such file, and their config tells the user more.
    is_vit_config(Json::read(folder / config_file));
    folder = find_model(model, {config_file, preprocessor_file}, hub);
  }
  return folder;
}

bool is_vit_config(const Json& config) {
  const std::optional<Json> type = config.find("model_type");
  if (const auto architecture = config.find("architecture");
      architecture && (!type || type->text() == "timm_wrapper")) {
    throw InputError(
        config.file(),
        fmt::format(
            "is that of timm's {}, and timm names and arranges weights in its own way. "
            "classify runs the ResNets and ViTs of transformers (model_type resnet or vit), "
            "such as {} and google/vit-base-patch16-224",
            cuactor::printable_name(architecture->text()), default_model));
  }
  const std::string kind = config.at("model_type").text();
  if (kind != "vit" && kind != "resnet") {
    type->reject("resnet or vit");
  }
  return kind == "vit";
}

}  // namespace classify
