#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "files/folder.hpp"
#include "files/labels.hpp"
#include "files/model.hpp"
#include "samples.hpp"

namespace classify::test::models_tests {
namespace {

namespace fs = std::filesystem;
using std::string_view_literals::operator""sv;

std::string safetensors(std::string_view header, std::string_view data) {
  const std::uint64_t length = header.size();
  std::string bytes(sizeof(length), '\0');
  std::memcpy(bytes.data(), &length, sizeof(length));
  return bytes.append(header).append(data);
}

constexpr std::string_view three_tensors =
    R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
    R"("b":{"dtype":"F16","shape":[2],"data_offsets":[4,8]},)"
    R"("c":{"dtype":"BF16","shape":[1,2],"data_offsets":[8,12]}})";
constexpr std::string_view three_tensors_data =
    "\0\0\xC0\x3F"
    "\0\x3C\0\xC0"
    "\x80\x3F\x40\xC0"sv;

TEST_CASE("F32, F16 and BF16 tensors are read as floats, and other dtypes are refused") {
  const Scratch scratch;
  Safetensors file(scratch.write("good", safetensors(three_tensors, three_tensors_data)));
  CHECK(file.floats("a", {1}) == std::vector{1.5F});
  CHECK(file.floats("b", {2}) == std::vector{1.0F, -2.0F});
  CHECK(file.floats("c", {1, 2}) == std::vector{1.0F, -3.0F});
  Safetensors integers(scratch.edit("good", "F32", "I32"));
  check_refused([&] { integers.floats("a", {1}); }, integers.name(), "a is I32, but must be F32");
}

TEST_CASE("A safetensors header that does not fit its data is refused") {
  const std::vector<Edit> edits{
      {"[0,4]", "[0,8]", "a.data_offsets[1] is 8, but must be 4 for F32 of shape [1]"},
      {"[0,4]", "[4,0]", "a.data_offsets[1] is 0"},
      {"[0,4]", "[-4,0]", "a.data_offsets[0] is -4"},
      {"[0,4]", "[18446744073709551612,0]", "a.data_offsets[0] is 18446744073709551612"},
      {"[0,4]", "[0]", "a begin and an end"},
      {"[4,8]", "[2,6]", "b overlaps another tensor"},
      {"[8,12]", "[800,804]", "c follows a gap"},
      {"[1]", "[-1]", "a.shape[0] is -1"},
      {"[1]", "[1.5]", "a.shape[0] is 1.5"},
      {"[1]", "[4294967296,4294967296]", "overflows"},
      {"[1]", "1", "a.shape is 1, but must be an array"},
      {"F32", "F33", "a.dtype is \"F33\""},
      {"dtype", "type", "a.dtype is missing"},
      {"}}", "}", "is not valid JSON"},
  };
  const Scratch scratch;
  for (const auto& [from, to, cause] : edits) {
    const fs::path path = scratch.write(
        "bad", safetensors(replaced(std::string(three_tensors), from, to), three_tensors_data));
    check_refused([&] { const Safetensors file(path); }, path, cause);
  }
}

TEST_CASE("A safetensors file that is cut off at any byte, or too long, is refused") {
  const Scratch scratch;
  const std::string whole = safetensors(three_tensors, three_tensors_data) + '!';
  for (std::size_t size = 1; size <= whole.size(); ++size) {
    if (size != whole.size() - 1) {
      const fs::path path = scratch.write("cut", whole.substr(0, size));
      check_refused([&] { const Safetensors file(path); }, path,
                    size == whole.size() ? "is damaged" : "is cut off");
    }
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
