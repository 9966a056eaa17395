// Whole models in f16, checked against the same network in f32 on the mock.

#include <chrono>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "models.hpp"
#include "network.hpp"
#include "noise.hpp"
#include "pytorch.hpp"
#include "raw.hpp"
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
  require_right(relative_error(actual, expected) < 1e-2, "the network");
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

/// The last request of a recording. It adds nothing to the CUDA graph, and takes a copy of it.
struct CopyCapture {
  static constexpr const char* name = "CopyCapture";
  std::shared_ptr<RawGraph> copy;
  Tensor<Half> logits;

  void describe(Description& description) const { description.updates("logits", logits); }
  void run_on_cuda(CudaLaunch& launch) const { copy->copy_capture(launch.stream()); }
};

/// A network's graph for one image.
class LoneGraph {
 public:
  /// `copy`, if given, becomes the same CUDA graph, on the same tensors.
  LoneGraph(const Device& gpu, const Subject& subject, const std::shared_ptr<RawGraph>& copy = {})
      : gpu_(gpu) {
    const auto network = classify::Network<Half>::load(gpu, subject.model);
    const Tensor<Half> image = random_images<Half>(gpu, 1);
    const auto forward = [&](const Recorder& to) {
      logits_ = network->forward(to, image);
      if (copy) {
        to.send(CopyCapture{copy, logits_});
      }
    };
    graph_ = gpu.record_graph(forward).get().value();
    run();
  }

  void run() const { gpu_.send(graph_).get().value(); }

  /// Clears the logits, and checks those that `work` then writes.
  void check(const auto& work, const std::vector<float>& expected) const {
    gpu_.send(Fill<Half>{logits_, Half{0.0F}}).get().value();
    work();
    check_logits(gpu_.download(logits_).get().value(), expected);
  }

 private:
  Device gpu_;
  Tensor<Half> logits_;
  Graph graph_;
};

/// One image after a pause, against the same CUDA graph launched and synchronized by hand.
Samples lone_passes(const Device& direct, bool isolated) {
  constexpr std::chrono::milliseconds pause(5);
  const Subject& subject = Subject::of(random_resnet50);
  const auto copy = std::make_shared<RawGraph>();
  const LoneGraph original(direct, subject, copy);
  copy->instantiate();
  const RawStream raw;
  const auto by_hand = [&] {
    raw.launch(*copy);
    raw.synchronize();
  };

  Runtime runtime;
  const LoneGraph lone(isolated ? runtime.open({.isolated = true}).value() : direct, subject);
  const auto ours = [&] { lone.run(); };
  Samples samples = alternate(15, timed(pause, ours), timed(pause, by_hand));
  lone.check(ours, subject.first);
  original.check(by_hand, subject.first);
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
  const auto lone_row = [](const char* name, bool isolated, double target) {
    return Row{.name = name,
               .measure = [=](const Device& gpu) { return lone_passes(gpu, isolated); },
               .target = target,
               .prepare = [] { Subject::of(random_resnet50); }};
  };
  return {row("resnet50_b1", random_resnet50, 1, Sending::graph, 0.8),
          row("resnet50_b32", random_resnet50, largest_batch, Sending::graph, 0.9),
          row("resnet50_b1", random_resnet50, 1, Sending::plain, 1.0),
          row("vit_b1", random_vit, 1, Sending::graph, 0.95),
          row("vit_b32", random_vit, largest_batch, Sending::graph, 0.98),
          lone_row("lone_model", false, 1.1),
          lone_row("lone_model_isolated", true, 1.3)};
}

}  // namespace cuactor::bench
