#include <array>
#include <cstddef>
#include <filesystem>
#include <limits>
#include <string>
#include <variant>
#include <vector>

#include "files/folder.hpp"
#include "files/labels.hpp"
#include "files/model.hpp"
#include "samples.hpp"

namespace classify::test::models_tests {
namespace {

namespace fs = std::filesystem;
using std::string_literals::operator""s;

TEST_CASE("F32, F16 and BF16 tensors are read as floats, and other dtypes are refused") {
  const Scratch scratch;
  const fs::path path =
      scratch.write("weights", safetensors({{"a", "F32", "[1]", "\0\0\xC0\x3F"s},
                                            {"b", "F16", "[2]", "\0\x3C\0\xC0"s},
                                            {"c", "BF16", "[1,2]", "\x80\x3F\x40\xC0"},
                                            {"d", "I32", "[1]", "dddd"},
                                            {"e", "F33", "[1]", "eeee"}}));
  const Checkpoint file = Checkpoint::open(path).value();
  CHECK(read_floats(file, "a", {1}) == std::vector{1.5F});
  CHECK(read_floats(file, "b", {2}) == std::vector{1.0F, -2.0F});
  CHECK(read_floats(file, "c", {1, 2}) == std::vector{1.0F, -3.0F});
  check_refused([&] { read_floats(file, "d", {1}); }, path, "d is I32, but must be F32");
  check_refused([&] { read_floats(file, "e", {1}); }, path, "e is F33");
}

TEST_CASE("A model in shards is read as the same model") {
  const Scratch model(sample("tiny-basic"));
  const ResNetModel whole = std::get<ResNetModel>(Model::read(model.path()).network);
  std::array<std::vector<Saved>, 2> shards;
  std::string index = R"({"weight_map": {)";
  for (const Saved& tensor : tensors_in(model.path())) {
    const std::size_t shard = shards[0].size() > shards[1].size() ? 1 : 0;
    shards.at(shard).push_back(tensor);
    index += '"' + tensor.name + R"(": "shard)" + std::to_string(shard) + "\",";
  }
  index.back() = '}';
  fs::remove(model.path() / weights_file);
  model.write(index_file, index + '}');
  model.write("shard0", safetensors(shards[0]));
  check_unreadable(model, index_file, "shard1: No such file");
  model.write("shard1", safetensors(shards[1]));
  const ResNetModel sharded = std::get<ResNetModel>(Model::read(model.path()).network);
  CHECK(sharded.stem.weights == whole.stem.weights);
  CHECK(sharded.head_weights == whole.head_weights);
}

TEST_CASE("A model of timm's is called so, from a folder and from the hub's cache") {
  const Scratch cache;
  cache.write("models--timm--net/refs/main", "abc");
  cache.write("models--timm--net/snapshots/abc/model.safetensors", "x");
  for (const std::string type : {"", R"("model_type": "timm_wrapper",)"}) {
    const fs::path config = cache.write("models--timm--net/snapshots/abc/config.json",
                                        '{' + type + R"("architecture": "resnet18"})");
    check_refused([&] { Model::read(config.parent_path()); }, config, "timm's resnet18");
    check_refused([&] { find_classifier("timm/net", {.cache = cache.path()}); }, config,
                  "classify runs the ResNets and ViTs of transformers");
  }
}

TEST_CASE("A model's missing, empty, cut-off or wrong file is named with the cause") {
  const std::string name = GENERATE("tiny-bottleneck", "tiny-vit");
  for (const char* file : {config_file, preprocessor_file, weights_file}) {
    const Scratch model(sample(name));
    const bool is_json = std::string_view(file).ends_with(".json");
    const std::string whole = contents(model.path() / file);
    const auto check = [&](std::string_view bytes, std::string_view cause) {
      model.write(file, bytes);
      check_unreadable(model, file, cause);
    };
    check("", "is empty");
    check(whole.substr(0, whole.size() / 2), is_json ? "is not valid JSON" : "is cut off");
    check(lfs_pointer, "is a Git LFS pointer");
    check(contents(sample("cat.png")), "is a PNG image");
    check("PK\3\4archive/data.pkl", "is a ZIP archive");
    check("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF{}",
          is_json ? "is not valid JSON" : "is not a safetensors");
    check(std::string(20'000, '[') + std::string(20'000, ']'),
          is_json ? "must be an object" : "is not a safetensors");
    fs::resize_file(model.path() / file, std::size_t{1} << 30U);
    check_unreadable(model, file, is_json ? "is too large" : "is not a safetensors");
    fs::remove(model.path() / file);
    check_unreadable(model, file, "No such file");
  }
}

TEST_CASE("A config that cannot be followed is refused, with the field and its value") {
  check_edits(
      "tiny-bottleneck", config_file, config_file,
      {
          {R"("resnet")", R"("swin")", R"(model_type is "swin", but must be resnet or vit)"},
          {"ResNetForImageClassification", "ResNetModel", R"(architectures[0] is "ResNetModel")"},
          {"model_type", "kind", "model_type is missing"},
          {R"("relu")", R"("gelu")", R"(hidden_act is "gelu")"},
          {R"("bottleneck")", R"("wide")", R"(layer_type is "wide")"},
          {R"("num_channels": 3)", R"("num_channels": 1)", "num_channels is 1"},
          {R"("embedding_size": 8)", R"("embedding_size": 1e30)", "embedding_size is 1e+30"},
          {R"("depths": [)", R"("depths": [0,)", "depths[0] is 0"},
          {R"("depths": [)", R"("depths": [1,)", "as long as depths"},
          {R"("depths": [)", R"("depths": [], "unused": [)", "depths is an array of size 0"},
          {"true", R"("yes")", "must be true or false"},
          {R"("3": "dog")", R"("9": "dog")", "id2label.3 is missing"},
          {"{", R"({"problem_type": "multi_label_classification",)", "problem_type is"},
      });
  check_edits("tiny-bottleneck", preprocessor_file, preprocessor_file,
              {
                  {"ConvNext", "ViT", R"(image_processor_type is "ViTImageProcessor")"},
                  {"shortest_edge", "height", "size.shortest_edge is missing"},
                  {R"("shortest_edge": 32)", R"("shortest_edge": 99999)", "shortest_edge is 99999"},
                  {"0.875", "0", "crop_pct is 0"},
                  {"0.875", "87.5", "crop_pct is 87.5"},
                  {"0.25", "0", "image_std[2] is 0"},
                  {"0.4,", "", "image_mean is an array of size 2"},
                  {R"("resample": 3)", R"("resample": 1)", "resample is 1"},
                  {R"("do_resize": true)", R"("do_resize": false)", "do_resize is false"},
                  {"{", R"({"do_center_crop": true,)", "do_center_crop is true"},
              });
}

TEST_CASE("Weights that belong to another config are refused") {
  check_edits(
      "tiny-bottleneck", config_file, weights_file,
      {
          {R"("embedding_size": 8)", R"("embedding_size": 9)",
           "has shape [8, 3, 7, 7], but the model needs [9, 3, 7, 7]"},
          {"    2\n", "1000000", "has no tensor resnet.encoder.stages.1.layers.2."},
          {"    2\n", "1", "which config.json has no place for"},
          {R"("0": "ant")", R"("0": "ant", "7": "hen")", "classifier.1.weight has shape [7, 32]"},
      });
}

TEST_CASE("Weights that could only give NaN are refused") {
  const std::string variance = "resnet.embedder.embedder.normalization.running_var";
  const Scratch model(sample("tiny-bottleneck"));
  model.set_weight(variance, -1);
  check_unreadable(model, weights_file, variance + " is negative");
  model.set_weight(variance, std::numeric_limits<float>::quiet_NaN());
  check_unreadable(model, weights_file, variance + " holds NaN");
}

TEST_CASE("A preprocessor config is read in the old form, and after a Windows editor") {
  const Scratch scratch;
  const Preprocessor preprocessor = Preprocessor::read(
      scratch.write("config",
                    "\xEF\xBB\xBF{\"size\": 2.0,\r\n\"crop_pct\": null,\r\n\"do_rescale\": false, "
                    "\"image_mean\": 10, \"image_std\": [1, 2, 4]}\r\n"),
      Processor::convnext);
  CHECK(preprocessor.size == 2);
  CHECK(preprocessor.crop_fraction == 0.875);
  CHECK(preprocessor.normalize({.width = 1, .height = 1, .pixels = {14, 14, 14}}) ==
        std::vector{4.0F, 2.0F, 1.0F});
}

TEST_CASE("The best scores come first, and ties keep their order") {
  const std::vector scores{0.1F, 0.4F, 0.1F, 0.3F};
  CHECK(best_of(scores, 2) == std::vector<std::size_t>{1, 3});
  CHECK(best_of(scores, 9) == std::vector<std::size_t>{1, 3, 0, 2});
}

}  // namespace
}  // namespace classify::test::models_tests
