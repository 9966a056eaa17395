#include <variant>

#include "files/folder.hpp"
#include "files/model.hpp"
#include "samples.hpp"

namespace classify::test::vit_models_tests {
namespace {

TEST_CASE("A ViT's config that cannot be followed is refused, with the field and its value") {
  check_edits(
      "tiny-vit", config_file, config_file,
      {
          {"ViTForImageClassification", "ViTModel", R"(architectures[0] is "ViTModel")"},
          {R"("gelu")", R"("mish")", R"(hidden_act is "mish")"},
          {R"(heads": 2)", R"(heads": 5)", "heads is 5, but must be a divisor of hidden_size"},
          {R"(heads": 2)", R"(heads": 0)", "num_attention_heads is 0"},
          {R"(layers": 2)", R"(layers": 0)", "num_hidden_layers is 0"},
          {R"(patch_size": 8)", R"(patch_size": 33)", "patch_size is 33"},
          {R"(patch_size": 8)", R"(patch_size": [8, 4])", "patch_size[1] is 4, but must be 8"},
          {R"(image_size": 32)", R"(image_size": [32])", "image_size is an array of size 1"},
          {R"(channels": 3)", R"(channels": 1)", "num_channels is 1"},
          {"1e-12", "-1", "layer_norm_eps is -1"},
      });
  check_edits("tiny-vit", preprocessor_file, preprocessor_file,
              {
                  {"ViT", "ConvNext", R"(image_processor_type is "ConvNextImageProcessor")"},
                  {"height", "shortest_edge", "size.height is missing"},
                  {R"("width": 32)", R"("width": 24)", "size.width is 24, but must be 32"},
                  {R"("size")", R"("size": 48, "unused")", "size is 48, but must be 32"},
                  {"{", R"({"do_center_crop": true,)", "do_center_crop is true"},
              });
}

TEST_CASE("A ViT's weights that belong to another config are refused") {
  check_edits(
      "tiny-vit", config_file, weights_file,
      {
          {R"(layers": 2)", R"(layers": 1000000)", "has no tensor vit.encoder.layer.2."},
          {R"(layers": 2)", R"(layers": 1)", "which config.json has no place for"},
          {R"(qkv_bias": true)", R"(qkv_bias": false)", "key.bias, which config.json has no"},
          {R"(image_size": 32)", R"(image_size": 64)", "but the model needs [1, 65, 32]"},
          {R"(patch_size": 8)", R"(patch_size": 4)", "but the model needs [32, 3, 4, 4]"},
          {R"(intermediate_size": 40)", R"(intermediate_size": 41)", "the model needs [41, 32]"},
      });
  const Scratch model(sample("tiny-vit"));
  model.write(weights_file, contents(sample("tiny-basic") / weights_file));
  check_unreadable(model, weights_file, "has no tensor vit.embeddings.");
}

TEST_CASE("A ViT's sizes may be pairs, and its preprocessor config may be of the old form") {
  const Scratch folder(sample("tiny-vit"));
  folder.edit(config_file, R"("image_size": 32)", R"("image_size": [32, 32])");
  folder.edit(config_file, R"("patch_size": 8)", R"("patch_size": [8, 8])");
  folder.write(preprocessor_file, R"({"size": 32})");
  const Model model = Model::read(folder.path());
  CHECK(std::get<VitModel>(model.network).tokens() == 17);
  CHECK(model.preprocessor.filter == Filter::bilinear);
  CHECK_FALSE(model.preprocessor.crop_fraction.has_value());
}

}  // namespace
}  // namespace classify::test::vit_models_tests
