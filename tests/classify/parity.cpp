// Against PyTorch, through files from make_reference.py. CUACTOR_MODEL (a name or folder) and
// CUACTOR_REFERENCE (its reference) take the place of ResNet-50. CUACTOR_VIT_MODEL and
// CUACTOR_VIT_REFERENCE do so for ViT-B/16.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <cuactor/base/sanitizers.hpp>

#include "files/folder.hpp"
#include "files/labels.hpp"
#include "network.hpp"
#include "samples.hpp"
#include "support/fixture.hpp"

namespace classify::test::parity_tests {
namespace {

using cuactor::Half;
using cuactor::test::TestDevice;

struct Case {
  std::filesystem::path folder;
  Checkpoint reference;
};

/// "resnet" and "vit" are the full-size models. Any other name is a folder of data/.
Case open_case(const std::string& name) {
  if (name == "resnet") {
    return {
        find_classifier(setting("CUACTOR_MODEL", default_model)),
        Checkpoint::open(setting("CUACTOR_REFERENCE", sample("resnet-50.safetensors"))).value()};
  }
  if (name == "vit") {
    return {
        find_classifier(setting("CUACTOR_VIT_MODEL", "google/vit-base-patch16-224")),
        Checkpoint::open(setting("CUACTOR_VIT_REFERENCE", sample("vit-base.safetensors"))).value()};
  }
  return {sample(name), Checkpoint::open(sample(name) / "reference.safetensors").value()};
}

double error_of(const std::vector<float>& actual, const std::vector<float>& expected) {
  return cuactor::test::relative_error({actual.begin(), actual.end()},
                                       {expected.begin(), expected.end()});
}

void check_preprocessing(const Preprocessor& preprocessor, const Checkpoint& reference) {
  const Image expected = stored_image(reference, "pixels");
  // Each of the two passes rounds to 8 bits, and torchvision's weights are fixed-point.
  CHECK(largest_difference(preprocessor.square(read_image(sample("cat.png"))), expected) <= 2);

  Image first_row{.width = expected.width, .height = 1, .pixels = expected.pixels};
  first_row.pixels.resize(expected.width * Image::channels);
  CHECK(error_of(preprocessor.normalize(first_row),
                 read_floats(reference, "first_row",
                             {3, static_cast<std::int64_t>(expected.width)})) < 1e-6);
}

/// Recorded on a blank image, and replayed on the photo.
template <class T>
void check_as_graph(const cuactor::Device& gpu, const Network<T>& network, std::int64_t side,
                    const std::vector<float>& input) {
  using cuactor::test::read;
  const auto format = cuactor::Format::channels_last;
  const auto blank = gpu.zeros<T>({1, 3, side, side}, format);
  const auto photo = gpu.upload(blank.shape(), cuactor::test::converted<T>(input), format);
  cuactor::Tensor<T> logits;
  const auto graph =
      gpu.record_graph([&](const cuactor::Recorder& r) { logits = network.forward(r, blank); });
  gpu.stream().send(graph.get().value().rebind(blank, photo));
  CHECK(read(gpu, logits) == read(gpu, network.forward(gpu, photo)));
}

template <class T>
void check_logits(const Model& model, const Checkpoint& reference) {
  constexpr double tolerance = std::is_same_v<T, float> ? 1e-4 : 2e-2;
  const std::string_view dtype = to_string(cuactor::dtype_of<T>);
  CAPTURE(dtype);
  const cuactor::Dims classes{std::ssize(model.labels)};
  const TestDevice device;
  const std::vector<float> input = model.preprocessor.normalize(stored_image(reference, "pixels"));
  const auto network = Network<T>::load(device.gpu, model);
  const Scores scores = network->classify(device.gpu, input);

  const double error = error_of(scores.logits, read_floats(reference, "logits", classes));
  CAPTURE(error);
  REQUIRE(std::isfinite(error));
  const std::string& label = model.labels.at(best_of(scores.logits, 1).at(0));
  std::cout << reference.metadata().at("model") << " in " << dtype << " on "
            << to_string(cuactor::test::backend()) << ": relative L2 error " << error << ", "
            << label << '\n';
  CHECK(error < tolerance);
  CHECK(label == reference.metadata().at("label"));
  CHECK(error_of(scores.probabilities, read_floats(reference, "probabilities", classes)) <
        5 * tolerance);
  check_as_graph(device.gpu, *network, static_cast<std::int64_t>(model.preprocessor.size), input);
}

void check_parity(const std::string& name) {
  auto [folder, reference] = open_case(name);
  REQUIRE(reference.metadata().at("version") == "1");
  const std::string made_for = reference.metadata().at("model");
  INFO("the model is in " << folder << ", and the reference was made for " << made_for);
  const Model model = Model::read(folder);
  check_preprocessing(model.preprocessor, reference);
  check_logits<float>(model, reference);
  check_logits<Half>(model, reference);
}

TEST_CASE("Tiny models give the pixels, logits and top label of PyTorch", "[device]") {
  check_parity(GENERATE("tiny-basic", "tiny-bottleneck", "tiny-vit", "tiny-vit-odd"));
}

TEST_CASE("ResNet-50 gives the pixels, logits and top label of PyTorch", "[device][resnet]") {
  check_parity("resnet");
}

// Too slow under a sanitizer, where the tiny ViTs take the same paths.
#if !CUACTOR_ASAN && !CUACTOR_TSAN
TEST_CASE("ViT-B/16 gives the pixels, logits and top label of PyTorch", "[device][vit]") {
  check_parity("vit");
}
#endif

TEMPLATE_TEST_CASE("A batch gives each image the logits that it gets alone", "[device]", float,
                   Half) {
  using cuactor::test::converted;
  const std::string name = GENERATE("tiny-bottleneck", "tiny-vit", "tiny-vit-odd");
  CAPTURE(name);
  const Model model = Model::read(sample(name));
  const TestDevice device;
  const auto network = Network<TestType>::load(device.gpu, model);
  std::vector<float> batch;
  std::vector<float> expected;
  for (const char* photo : {"cat.png", "photos/grey.jpg", "photos/cmyk.jpg"}) {
    const std::vector<float> input =
        model.preprocessor.normalize(model.preprocessor.square(read_image(sample(photo))));
    const std::vector<float> logits = network->classify(device.gpu, input).logits;
    batch.insert(batch.end(), input.begin(), input.end());
    expected.insert(expected.end(), logits.begin(), logits.end());
  }
  const auto side = static_cast<std::int64_t>(model.preprocessor.size);
  const auto images = device.gpu.upload({3, 3, side, side}, converted<TestType>(batch),
                                        cuactor::Format::channels_last);
  const auto logits = network->forward(device.gpu.stream(), images);
  CHECK(error_of(converted<float>(cuactor::test::read(device.gpu, logits)), expected) <
        (std::is_same_v<TestType, float> ? 1e-5 : 1e-2));
}

TEST_CASE("A ViT given images of the wrong size reports it through the logits") {
  const TestDevice device;
  const auto network = Network<float>::load(device.gpu, Model::read(sample("tiny-vit")));
  const auto logits = network->forward(device.gpu, device.gpu.zeros<float>({2, 3, 48, 48}));
  cuactor::test::check_error(device.gpu.download(logits).get(),
                             cuactor::ErrorCode::dependency_failed, "ConvForward");
}

}  // namespace
}  // namespace classify::test::parity_tests
