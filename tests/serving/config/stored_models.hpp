#pragma once

#include <filesystem>
#include <string>

#include <cuactor/serving/config/model_folders.hpp>

#include "support/folder.hpp"

namespace cuactor::test {

/// A new folder for models. A scan opens no model, so any bytes will do for it.
struct ModelTree : Folder {
  [[nodiscard]] std::filesystem::path operator/(const std::string& below) const {
    return path() + "/" + below;
  }
  void add(const std::string& file, const std::string& bytes = "") const {
    std::filesystem::create_directories((*this / file).parent_path());
    std::filesystem::remove(*this / file);
    write(*this / file, bytes);
  }
  [[nodiscard]] ModelFolders folders(const std::string& below = "") const {
    return {.paths = {*this / below}};
  }
};

/// A model "m" with the versions 1, 2 and 3, and these settings.
inline StoredModel stored_with(const std::string& file, const std::string& text) {
  const ModelTree tree;
  for (const char* version : {"1", "2", "3"}) {
    tree.add(std::string("m/") + version + "/model.onnx");
  }
  tree.add("m/" + file, text);
  return tree.folders().find("m").value();
}

/// Such as "1 3".
inline std::string served_versions(const StoredModel& model) {
  std::string text;
  for (const ModelSource& source : model.served) {
    text += (text.empty() ? "" : " ") + std::to_string(source.version);
  }
  return text;
}

inline void check_refused(const StoredModel& model, const std::string& words) {
  const std::string message = model.error ? model.error->message : "no error";
  CAPTURE(message, words);
  CHECK(message.find(words) != std::string::npos);
  CHECK(model.served.empty());
}

}  // namespace cuactor::test
