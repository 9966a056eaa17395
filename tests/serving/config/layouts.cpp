#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "serving/config/stored_models.hpp"

namespace cuactor::test::layouts_tests {
namespace {

namespace fs = std::filesystem;
using std::string_literals::operator""s;

/// Such as "a:1 b:3".
std::string found_at(const ModelTree& tree, const std::string& below = "") {
  std::string text;
  for (const StoredModel& model : tree.folders(below).scan().value()) {
    text += (text.empty() ? "" : " ") + model.name + ":" + served_versions(model);
  }
  return text;
}

TEST_CASE("Each way to point at a model finds it under the name that users expect") {
  const std::string snapshot = "models--Owner--mini-lm/snapshots/0a1b";
  const ModelTree tree;
  for (const std::string& file :
       {"all/a/3/model.onnx"s, "all/b/model.onnx"s, "all/7/1/model.onnx"s, "loose/x.v2.onnx"s,
        "loose/y.onnx"s, "export/onnx/model.onnx"s, "export/onnx/model_fp16.onnx"s,
        "export/1_Pooling/config.json"s, snapshot + "/onnx/model.onnx"}) {
    tree.add(file);
  }
  for (const auto& [path, expected] : std::vector<std::pair<std::string, std::string>>{
           {"all", "7:1 a:3 b:1"},
           {"all/a/..", "7:1 a:3 b:1"},
           {"all/a", "a:3"},
           {"all/a//", "a:3"},
           {"all/a/.", "a:3"},
           {"all/a/3/..", "a:3"},
           {"all/a/3", "a:3"},
           {"all/a/3/", "a:3"},
           {"all/a/3/model.onnx", "a:3"},
           {"all/b/", "b:1"},
           {"all/b/model.onnx", "b:1"},
           {"loose", "x.v2:1 y:1"},
           {"loose/y.onnx", "y:1"},
           {"export", "export:1"},
           {"export/onnx", "export:1"},
           {"export/onnx/model.onnx", "export:1"},
           {"export/onnx/model_fp16.onnx", "model_fp16:1"},
           {snapshot, "mini-lm:1"},
           {snapshot + "/onnx/model.onnx", "mini-lm:1"}}) {
    CAPTURE(path);
    CHECK(found_at(tree, path) == expected);
  }
}

TEST_CASE("Versions sort as numbers, and what else lies in the folders does no harm") {
  const ModelTree tree;
  for (const char* file :
       {"m/2/model.onnx", "m/10/model.onnx", "m/009/model.onnx", "m/0/model.onnx", "m/11/notes.txt",
        "m/12", "m/old/model.onnx", "m/99999999999999999999/model.onnx", "m/.13/model.onnx",
        "README.md", "stray.onnx", ".git/1/model.onnx", "notes/today.txt",
        "tools/pyproject.toml"}) {
    tree.add(file);
  }
  CHECK(found_at(tree) == "m:10");
  const StoredModel model = tree.folders().find("m").value();
  CHECK(model.versions == std::vector<std::int64_t>{2, 9, 10});
  CHECK(model.warnings.size() == 3);

  tree.add("m/02/model.onnx");
  check_refused(tree.folders().find("m").value(), "are both version 2");
}

TEST_CASE("Links are followed, and a file keeps the path that it was found by") {
  const ModelTree tree;
  tree.add("blob");
  fs::create_directories(tree / "volume/..2027_01/m/1");
  fs::create_symlink(tree / "blob", tree / "volume/..2027_01/m/1/model.onnx");
  fs::create_symlink("..2027_01", tree / "volume/..data");
  fs::create_symlink("..data/m", tree / "volume/m");
  fs::create_symlink("loop", tree / "volume/loop");
  fs::create_symlink("nowhere", tree / "volume/dangling");
  CHECK(found_at(tree, "volume") == "m:1");
  CHECK(tree.folders("volume").find("m")->served.at(0).file == tree / "volume/m/1/model.onnx");

  fs::create_symlink("nowhere", tree / "volume/m/cuactor.toml");
  check_refused(tree.folders("volume").find("m").value(), "cuactor.toml cannot be read");
}

TEST_CASE("A name reaches only what a scan lists") {
  const ModelTree tree;
  for (const char* model : {"models/m", "models/.hidden", "secret"}) {
    tree.add(model + "/1/model.onnx"s);
  }
  for (const std::string& name : {"../secret"s, (tree / "secret").string(), "m\0"s, "m/"s, "m/1"s,
                                  "."s, ".."s, ""s, ".hidden"s, "M"s}) {
    CHECK(tree.folders("models").find(name).error().code == ErrorCode::not_found);
  }
}

TEST_CASE("A model that is laid out wrongly says what was expected") {
  const ModelTree tree;
  tree.add("m/1/network.onnx");
  tree.add("line\nbreak/1/model.onnx");
  check_refused(tree.folders().find("m").value(), "m/1/model.onnx");
  check_refused(tree.folders().scan()->front(), "a name must be UTF-8");
  CHECK_FALSE(tree.folders("absent").scan());
  CHECK_FALSE(ModelFolders{.paths = {tree / "m", tree / "m"}}.scan());
}

TEST_CASE("Settings beside a lone file apply, and those in a wrong place give a warning") {
  const ModelTree tree;
  tree.add("lone.onnx");
  tree.add("lone.toml", "own_worker = true");
  tree.add("config.pbtxt");
  const StoredModel lone = tree.folders("lone.onnx").find("lone").value();
  CHECK(lone.served.at(0).settings.own_worker);
  CHECK(lone.warnings.size() == 1);

  tree.add("m/1/model.onnx");
  tree.add("m/1/cuactor.toml");
  tree.add("m/config.toml");
  CHECK(tree.folders().find("m")->warnings.size() == 2);
}

}  // namespace
}  // namespace cuactor::test::layouts_tests
