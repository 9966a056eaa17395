// Whole models in f16, checked against the same network in f32 on the mock.

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <string>

#include "models.hpp"
#include "network.hpp"
#include "noise.hpp"
#include "pytorch.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

constexpr std::int64_t largest_batch = 32;

template <class T>
Tensor<T> random_images(const Device& gpu, std::int64_t batch) {
  return Noise<T>(1).upload(gpu, {batch, 3, 224, 224}, Format::channels_last);
}

/// A model, with its logits for the first and the last image of the largest batch.
struct Subject {
  explicit Subject(classify::Model (*make)()) : model(make()) {
    Runtime runtime;
    const Device mock = runtime.open({.backend = Backend::mock}).value();
    const auto network = classify::Network<float>::load(mock, model);
    const Tensor<float> images = random_images<float>(mock, largest_batch);
    const auto logits_of = [&](std::int64_t image) {
      const Stream stream = mock.stream();
      return stream.download(network->forward(stream, images.slice(0, image, image + 1)));
    };
    const auto of_first = logits_of(0);
    last = logits_of(largest_batch - 1).get().value();
    first = of_first.get().value();
  }

  static const Subject& of(classify::Model (*make)()) {
    static std::map<classify::Model (*)(), Subject> made;
    return made.try_emplace(make, make).first->second;
  }

  classify::Model model;
  std::vector<float> first;
  std::vector<float> last;
};

void check_logits(std::span<const Half> actual, const std::vector<float>& expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    error += std::pow(actual[index] - expected[index], 2);
    norm += std::pow(expected[index], 2);
  }
  require_right(std::sqrt(error / norm) < 1e-2, "the network");
}

enum class Sending : std::uint8_t { graph, plain };

template <class Baseline>
Samples passes(const Device& gpu, const Subject& subject, std::int64_t batch, Sending sending,
               int calls, const Baseline& baseline) {
  const auto network = classify::Network<Half>::load(gpu, subject.model);
  const Tensor<Half> images = random_images<Half>(gpu, batch);
  Tensor<Half> logits;
  const auto forward = [&](const Sender& to) { logits = network->forward(to, images); };
  const Graph graph = sending == Sending::graph ? gpu.record_graph(forward).get().value() : Graph{};
  const auto pass = [&] {
    if (sending == Sending::graph) {
      gpu.send(graph);
    } else {
      forward(gpu);
    }
  };
  Samples samples = alternate(1, warm_pipelined(calls, pass, synchronizing(gpu)), baseline);
  const std::vector<Half> values = gpu.download(logits).get().value();
  check_logits(values, subject.first);
  if (batch == largest_batch) {
    check_logits(std::span(values).last(subject.last.size()), subject.last);
  }
  return samples;
}

}  // namespace

std::vector<Row> network_rows(const PyTorch& pytorch) {
  const auto row = [&](const std::string& workload, classify::Model (*make)(), std::int64_t batch,
                       Sending sending, double target) {
    const auto measure = [=, &pytorch](const Device& gpu) {
      const int calls = batch == 1 ? 50 : 20;
      return passes(gpu, Subject::of(make), batch, sending, calls,
                    [&] { return pytorch.time(workload, calls); });
    };
    return Row{workload + (sending == Sending::plain ? "_plain" : ""),
               measure,
               target,
               timed_engines(),
               workload,
               [make] { Subject::of(make); }};
  };
  return {row("resnet50_b1", random_resnet50, 1, Sending::graph, 0.8),
          row("resnet50_b32", random_resnet50, largest_batch, Sending::graph, 0.9),
          row("resnet50_b1", random_resnet50, 1, Sending::plain, 1.0),
          row("vit_b1", random_vit, 1, Sending::graph, 0.95),
          row("vit_b32", random_vit, largest_batch, Sending::graph, 0.98)};
}

}  // namespace cuactor::bench
