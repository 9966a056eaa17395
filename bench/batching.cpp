// Callers with one image each, through a batcher, against the bare graph of a full batch.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>
#include <utility>

#include <cuactor/service/batcher.hpp>

#include "callers.hpp"
#include "models.hpp"
#include "network.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t caller_count = 64;
constexpr std::int64_t full_batch = 32;
constexpr std::int64_t image_side = 224;
/// Times a pixel, and then added to it.
constexpr float pixel_scale = 1.0F / 64;
constexpr float pixel_shift = -2;

struct BatchCaller {
  /// One image, [height, width, 3], as it was decoded and as the network takes it.
  std::vector<std::uint8_t> pixels;
  std::vector<Half> normalized;
  std::vector<float> logits;
  double squared_norm = 0;
  /// In microseconds: from `send` to the answer, and `send` alone.
  std::vector<double> latencies;
  std::vector<double> sends;
};

double squared_distance(const auto& values, const std::vector<float>& others) {
  double sum = 0;
  for (std::size_t index = 0; index < others.size(); ++index) {
    const double difference = static_cast<float>(values[index]) - others[index];
    sum += difference * difference;
  }
  return sum;
}

/// An answer must be within 1% of its caller's logits. This is how near another caller's come.
double percent_between(const std::vector<BatchCaller>& callers) {
  double least = std::numeric_limits<double>::infinity();
  for (const BatchCaller& caller : callers) {
    for (const BatchCaller& other : callers) {
      if (&other != &caller) {
        least =
            std::min(least, squared_distance(other.logits, caller.logits) / caller.squared_norm);
      }
    }
  }
  return 100 * std::sqrt(least);
}

/// Each image is noise on a colour of its own, since a network makes much the same of any noise.
std::vector<BatchCaller> make_callers() {
  std::vector<BatchCaller> callers(caller_count);
  std::minstd_rand engine(1);
  for (std::size_t index = 0; index < caller_count; ++index) {
    for (std::size_t at = 0; at < image_side * image_side * 3; ++at) {
      const std::size_t pixel = ((index >> (2 * (at % 3))) % 4 * 64) + (engine() % 64);
      callers[index].pixels.push_back(static_cast<std::uint8_t>(pixel));
      callers[index].normalized.emplace_back((static_cast<float>(pixel) * pixel_scale) +
                                             pixel_shift);
    }
  }
  return callers;
}

/// The network on 32 images that are on the device already.
class BareGraph {
 public:
  BareGraph(const Device& gpu, const classify::Network<Half>& network)
      : gpu_(gpu), images_(gpu.zeros<Half>({full_batch, image_side, image_side, 3})) {
    const auto forward = [&](const Recorder& to) {
      logits_ = network.forward(to, images_.permute({0, 3, 1, 2}));
    };
    graph_ = gpu.record_graph(forward).get().value();
  }

  void set_expectations(std::vector<BatchCaller>& callers) const {
    for (std::size_t first = 0; first < callers.size(); first += full_batch) {
      for (std::int64_t row = 0; row < full_batch; ++row) {
        gpu_.send(
            CopyFromHost<Half>{callers[first + row].normalized, images_.slice(0, row, row + 1)});
      }
      gpu_.send(graph_);
      for (std::int64_t row = 0; row < full_batch; ++row) {
        for (const Half logit : gpu_.download(logits_.slice(0, row, row + 1)).get().value()) {
          callers[first + row].logits.push_back(static_cast<float>(logit));
        }
      }
    }
    for (BatchCaller& caller : callers) {
      caller.squared_norm =
          squared_distance(std::vector<float>(caller.logits.size()), caller.logits);
    }
  }

  [[nodiscard]] double time() const {
    return warm_pipelined(20, [this] { gpu_.send(graph_); }, synchronizing(gpu_))();
  }

 private:
  Device gpu_;
  Tensor<Half> images_;
  Tensor<Half> logits_;
  Graph graph_;
};

Tensor<Half> normalize(const Recorder& /*to*/, const Tensor<Half>& images) {
  return images;
}

Tensor<Half> normalize(const Recorder& to, const Tensor<std::uint8_t>& pixels) {
  Tensor<Half> images = to.uninitialized<Half>(pixels.shape());
  to.send(Cast<std::uint8_t, Half>{pixels, images});
  to.send(Multiply<Half>{images, to.upload<Half>({1}, {Half{pixel_scale}}), images});
  to.send(Add<Half>{images, to.upload<Half>({1}, {Half{pixel_shift}}), images});
  return images;
}

template <class T>
void call(const Batcher<T, Half>& batcher, const std::vector<T>& image, BatchCaller& caller,
          const std::atomic<bool>& is_timed) {
  const Clock::time_point start = Clock::now();
  Future<std::vector<Half>> answer = batcher.send(image);
  const double sending = microseconds_since(start);
  const std::vector<Half> logits = std::move(answer).get().value();
  if (is_timed) {
    caller.latencies.push_back(microseconds_since(start));
    caller.sends.push_back(sending);
  }
  if (logits.size() != caller.logits.size() ||
      !(squared_distance(logits, caller.logits) < 1e-4 * caller.squared_norm)) {
    throw std::runtime_error("the batcher gave the wrong result");
  }
}

std::vector<double> gathered(const std::vector<BatchCaller>& callers,
                             std::vector<double> BatchCaller::* samples) {
  std::vector<double> all;
  for (const BatchCaller& caller : callers) {
    all.insert(all.end(), (caller.*samples).begin(), (caller.*samples).end());
  }
  return all;
}

/// Runs the callers for a moment, and gives the time per 32 answers.
template <class T>
double load(const Batcher<T, Half>& batcher, std::vector<T> BatchCaller::* image,
            std::vector<BatchCaller>& callers) {
  const auto call_once = [&](std::size_t index, const std::atomic<bool>& is_timed) {
    call(batcher, callers[index].*image, callers[index], is_timed);
  };
  return full_batch * time_per_answer(callers.size(), 200ms, call_once);
}

template <class T>
Samples batched(const Device& direct, bool isolated, std::vector<T> BatchCaller::* image) {
  const classify::Model model = random_resnet50();
  std::vector<BatchCaller> callers = make_callers();
  const BareGraph bare(direct, *classify::Network<Half>::load(direct, model));
  bare.set_expectations(callers);

  Runtime runtime;
  DeviceOptions apart = timed_engines();
  apart.isolated = true;
  const Device gpu = isolated ? runtime.open(apart).value() : direct;
  const auto network = classify::Network<Half>::load(gpu, model);
  const auto forward = [&](const Recorder& to, const Tensor<T>& batch) {
    return network->forward(to, normalize(to, batch).permute({0, 3, 1, 2}));
  };
  const Clock::time_point start = Clock::now();
  const auto batcher =
      Batcher<T, Half>::start(gpu, {.input_shape = {image_side, image_side, 3}, .max_delay = 2ms},
                              forward)
          .value();
  const double starting = microseconds_since(start);

  load(batcher, image, callers);  // It pins the memory that the load needs.
  for (BatchCaller& caller : callers) {
    caller.latencies.clear();
    caller.sends.clear();
  }
  Samples samples =
      alternate(1, [&] { return load(batcher, image, callers); }, [&] { return bare.time(); }, 8);

  const BatcherStatistics counted = batcher.statistics();
  const auto per_batch = [&](std::uint64_t count) {
    return static_cast<double>(count) / static_cast<double>(counted.batches);
  };
  const std::vector<double> latencies = gathered(callers, &BatchCaller::latencies);
  const std::vector<double> sends = gathered(callers, &BatchCaller::sends);
  const double ours = percentile(samples.ours, 50);
  samples.details = {{"images_per_second", 1e6 * full_batch / ours},
                     {"percent_of_bare_graph", 100 * percentile(samples.baseline, 50) / ours},
                     {"latency_p50_us", percentile(latencies, 50)},
                     {"latency_p99_us", percentile(latencies, 99)},
                     {"send_p50_us", percentile(sends, 50)},
                     {"send_p99_us", percentile(sends, 99)},
                     {"mean_batch", per_batch(counted.inputs)},
                     {"mean_unused_rows", per_batch(counted.unused_rows)},
                     {"percent_overlapped", 100 * per_batch(counted.overlapped_batches)},
                     {"percent_between_callers", percent_between(callers)},
                     {"start_seconds", starting / 1e6}};
  return samples;
}

}  // namespace

std::vector<Row> batching_rows() {
  const auto row = [](const char* name, bool isolated, auto image) {
    return Row{name, [=](const Device& gpu) { return batched(gpu, isolated, image); }, 1 / 0.85,
               timed_engines()};
  };
  return {row("batcher_f16", false, &BatchCaller::normalized),
          row("batcher_f16_isolated", true, &BatchCaller::normalized),
          row("batcher_u8", false, &BatchCaller::pixels),
          row("batcher_u8_isolated", true, &BatchCaller::pixels)};
}

}  // namespace cuactor::bench
