// What a worker process costs, and how soon a new one serves.

#include <algorithm>
#include <array>
#include <stdexcept>
#include <thread>
#include <utility>

#include "models.hpp"
#include "network.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using namespace std::chrono_literals;

void small_request(const Device& gpu) {
  const auto x = gpu.uninitialized<float>({256});
  gpu.send(Fill<float>{x, 3});
  if (gpu.download(x).get().value() != std::vector<float>(256, 3)) {
    throw std::runtime_error("a fill gave the wrong result");
  }
}

/// From a bad kernel's error to the next result, over that from the kernel's sending to its error.
Samples recovery(bool standby) {
  constexpr std::size_t faults = 5;
  Runtime runtime;
  const Device gpu = runtime
                         .open({.isolated = true,
                                .isolation = {.standby = standby},
                                .supervision = {.most_restarts = faults}})
                         .value();
  const KernelSource source{.source =
                                R"(extern "C" __global__ void bad(long at) { *(int*)at = 1; })"};
  const auto bad = gpu.compile(source).get().value().kernel<std::int64_t>("bad").value();
  Samples samples;
  while (samples.ours.size() < faults) {
    std::this_thread::sleep_for(standby ? 1500ms : 0ms);  // The next standby starts.
    samples.baseline.push_back(timed(0s, [&] {
      if (gpu.send(bad(LaunchConfig::linear(1), std::int64_t{0})).get()) {
        throw std::runtime_error("the bad kernel succeeded");
      }
    })());
    samples.ours.push_back(timed(0s, [&] { small_request(gpu); })());
  }
  return samples;
}

Samples round_trip(const Device& direct) {
  Runtime runtime;
  const auto trips = [](const Device& gpu) {
    return timed(5us,
                 [gpu, x = gpu.zeros<float>({256})] { gpu.send(Fill<float>{x, 1}).get().value(); });
  };
  const Device isolated = runtime.open({.isolated = true}).value();
  Samples samples = alternate(300, trips(isolated), trips(direct));
  small_request(isolated);
  return samples;
}

/// Batches of 32 images from pinned memory, through a graph, and their logits back. Two are on
/// their way at a time, so that an upload overlaps the batch before.
class Pipeline {
 public:
  static constexpr int batches = 40;

  Pipeline(const Device& gpu, const classify::Model& model)
      : gpu_(gpu), copies_(gpu.dedicated_stream()) {
    const auto network = classify::Network<Half>::load(gpu, model);
    for (Slot& slot : slots_) {
      slot.images = gpu.zeros<Half>({32, 224, 224, 3});
      HostBuffer<Half> host =
          gpu.pinned<Half>(static_cast<std::size_t>(slot.images.size())).value();
      std::ranges::transform(random_floats(slot.images.size(), 1, 1), host.begin(),
                             [](float value) { return Half{value}; });
      slot.uploaded = copies_.send(CopyFromHost<Half>{std::move(host), slot.images});
      slot.graph = gpu.record_graph([&](const Recorder& to) {
                        static_cast<void>(
                            to.download(network->forward(to, slot.images.permute({0, 3, 1, 2}))));
                      })
                       .get()
                       .value();
      slot.replay = gpu.send(slot.graph);
    }
  }

  /// Gives the last batch's logits.
  std::vector<Half> run() {
    for (std::size_t batch = 0; batch < batches; ++batch) {
      Slot& slot = slots_[batch % 2];
      slot.replay.get().value();
      slot.uploaded =
          copies_.send(CopyFromHost<Half>{std::move(slot.uploaded).get().value(), slot.images});
      slot.replay = gpu_.send(slot.graph);
    }
    return slots_[1].replay.get().value().download<Half>().value();
  }

 private:
  struct Slot {
    Tensor<Half> images;
    Graph graph;
    Future<HostBuffer<Half>> uploaded;
    Future<Replay> replay;
  };

  Device gpu_;
  Stream copies_;
  std::array<Slot, 2> slots_;
};

Samples resnet(const Device& direct) {
  Runtime runtime;
  const classify::Model model = random_resnet50();
  std::array pipelines{Pipeline(runtime.open({.isolated = true}).value(), model),
                       Pipeline(direct, model)};
  std::array<std::vector<Half>, 2> logits;
  const auto side = [&](std::size_t index) {
    return [&, index] {
      return timed(0s, [&] { logits[index] = pipelines[index].run(); })() / Pipeline::batches;
    };
  };
  Samples samples = alternate(1, side(0), side(1));
  const auto value = [](Half half) { return static_cast<float>(half); };
  if (!std::ranges::equal(logits[0], logits[1], {}, value, value) ||
      value(logits[0].front()) == value(logits[0].back())) {
    throw std::runtime_error("the isolated network gave other logits");
  }
  return samples;
}

}  // namespace

std::vector<Row> isolation_rows() {
  return {{"isolated_round_trip", round_trip},
          {"isolated_resnet50_b32", resnet},
          {"recovery_standby", [](const Device& /*gpu*/) { return recovery(true); }},
          {"recovery_cold", [](const Device& /*gpu*/) { return recovery(false); }}};
}

}  // namespace cuactor::bench
