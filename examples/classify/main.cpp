// Prints the likeliest labels for photos. See README.md in this folder.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <cuactor/cuactor.hpp>

#include "common/open_device.hpp"
#include "files/folder.hpp"
#include "files/input.hpp"
#include "files/labels.hpp"
#include "network.hpp"

namespace classify {
namespace {

constexpr int bad_usage = 2;

struct Options {
  std::string model = default_model;
  std::string backend = "auto";
  std::string dtype = "f16";
  int top = 5;
  std::vector<std::string> photos{};
};

class Stopwatch {
 public:
  /// Milliseconds since the last lap.
  double lap() {
    const auto start = std::exchange(start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(start_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void complain(const std::exception& error) {
  std::cerr << "classify: " << error.what() << '\n';
}

template <class T>
class Classifier {
 public:
  Classifier(const cuactor::Device& gpu, Model model)
      : gpu_(gpu),
        network_(Network<T>::load(gpu, model)),
        preprocessor_(model.preprocessor),
        labels_(std::move(model.labels)) {}

  void report(const std::string& photo, std::size_t top) {
    Stopwatch watch;
    const std::vector<float> input =
        preprocessor_.normalize(preprocessor_.square(read_image(photo)));
    std::string times = fmt::format("read and resize {:.1f} ms", watch.lap());
    if (!std::exchange(warm_, true)) {
      record();
      static_cast<void>(probabilities_of(input));
      times += fmt::format(", first run {:.1f} ms (builds plans and a graph)", watch.lap());
    }
    const std::vector<float> probabilities = probabilities_of(input);
    times += fmt::format(", warm run {:.2f} ms", watch.lap());
    if (std::ranges::any_of(probabilities, [](float value) { return std::isnan(value); })) {
      throw InputError(
          photo, fmt::format("the model's values overflow {}{}", to_string(cuactor::dtype_of<T>),
                             sizeof(T) < sizeof(float) ? ". Try --dtype f32" : ""));
    }
    std::cout << '\n' << photo << '\n';
    for (const std::size_t index : best_of(probabilities, top)) {
      std::cout << fmt::format("  {:6.2f}%  {}\n", 100 * probabilities[index], labels_[index]);
    }
    std::cout << "  time: " << times << '\n' << std::flush;
  }

 private:
  /// For one image, sending the requests takes longer than running them. So we record them once, as
  /// a graph that reads `image_` and downloads the probabilities.
  void record() {
    const auto side = static_cast<std::int64_t>(preprocessor_.size);
    image_ = gpu_.uninitialized<float>({1, 3, side, side});
    pinned_ = gpu_.pinned<float>(static_cast<std::size_t>(image_.size())).value();
    const auto recorded = gpu_.record_graph([&](const cuactor::Recorder& to) {
      static_cast<void>(to.download(network_->probabilities(to, image_)));
    });
    graph_ = recorded.get().value();
  }

  std::vector<float> probabilities_of(const std::vector<float>& input) {
    std::ranges::copy(input, pinned_.begin());
    auto uploaded = gpu_.send(cuactor::CopyFromHost<float>{std::move(pinned_), image_});
    const cuactor::Replay replay = gpu_.send(graph_).get().value();
    pinned_ = std::move(uploaded).get().value();  // The copy hands its buffer back.
    return replay.download<float>().value();
  }

  cuactor::Device gpu_;
  std::unique_ptr<Network<T>> network_;
  Preprocessor preprocessor_;
  std::vector<std::string> labels_;
  cuactor::HostBuffer<float> pinned_;
  cuactor::Tensor<float> image_;
  cuactor::Graph graph_;
  bool warm_ = false;
};

template <class T>
int run(const Options& options) {
  cuactor::Runtime runtime;
  const cuactor::Device gpu = examples::open_device(runtime, options.backend);
  std::cout << "dtype:   " << options.dtype << ", NHWC\n" << std::flush;

  const std::filesystem::path folder = find_classifier(options.model);
  Stopwatch watch;
  Classifier<T> classifier(gpu, Model::read(folder));
  std::cout << fmt::format("model:   {}, loaded in {:.0f} ms\n", options.model, watch.lap());

  int status = EXIT_SUCCESS;
  for (const std::string& photo : options.photos) {
    try {
      classifier.report(photo, static_cast<std::size_t>(options.top));
    } catch (const InputError& error) {
      complain(error);
      status = EXIT_FAILURE;
    }
  }
  if (!std::cout.flush()) {
    throw std::runtime_error("cannot write to standard output");
  }
  return status;
}

int parse_and_run(int argc, char** argv) {
  Options options;
  CLI::App app("Prints the likeliest labels for photos, from a ResNet or a ViT.", "classify");
  app.option_defaults()->always_capture_default();
  app.add_option("--model", options.model, "A name on the Hugging Face hub, or a folder")
      ->type_name("NAME_OR_FOLDER");
  app.add_option("--backend", options.backend, "auto takes the mock where there is no GPU")
      ->check(CLI::IsMember({"auto", "cuda", "mock"}));
  app.add_option("--dtype", options.dtype, "The type of weights and activations")
      ->check(CLI::IsMember({"f16", "f32"}));
  app.add_option("--top", options.top, "How many labels to print")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  app.add_option("PHOTO", options.photos, "PNG or JPEG files")->required()->default_str("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : bad_usage;
  }
  return options.dtype == "f16" ? run<cuactor::Half>(options) : run<float>(options);
}

}  // namespace
}  // namespace classify

int main(int argc, char** argv) {
  try {
    return classify::parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    classify::complain(error);
    return EXIT_FAILURE;
  }
}
