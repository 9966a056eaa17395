#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include <cuactor/messages/convolution.hpp>
#include <cuactor/messages/copy.hpp>

#include "raw.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t elements = 256;
constexpr int pipeline_length = 20000;

/// The same tiny fill, as a request and as a raw launch.
struct Fills {
  explicit Fills(Device device) : gpu(std::move(device)) {}

  Future<void> send() { return gpu.send(Fill<float>{.destination = tensor, .value = ++sent}); }
  void launch() { raw.fill(++launched); }

  void verify() {
    raw.download();
    raw.synchronize();
    if (gpu.download(tensor).get().value() != std::vector<float>(elements, sent) ||
        std::count(raw.host(), raw.host() + elements, launched) != elements) {
      throw std::runtime_error("a fill gave the wrong result");
    }
  }

  Device gpu;
  Tensor<float> tensor = gpu.zeros<float>({elements});
  RawStream raw{elements};
  float sent = 0;
  float launched = 0;
};

Samples round_trip(const Device& gpu, Clock::duration pause, int per_turn) {
  Fills fills(gpu);
  Samples samples =
      alternate(per_turn, timed(pause, [&] { fills.send().get().value(); }), timed(pause, [&] {
                  fills.launch();
                  fills.raw.synchronize();
                }));
  fills.verify();
  return samples;
}

Samples pipelined(const Device& gpu, bool senders_time_only) {
  Fills fills(gpu);
  const auto ours = [&] {
    const Clock::time_point start = Clock::now();
    for (int request = 1; request < pipeline_length; ++request) {
      fills.send();
    }
    const Future<void> last = fills.send();
    const double sending = microseconds_since(start);
    last.get().value();
    return (senders_time_only ? sending : microseconds_since(start)) / pipeline_length;
  };
  const auto baseline = [&] {
    const Clock::time_point start = Clock::now();
    for (int launch = 0; launch < pipeline_length; ++launch) {
      fills.launch();
    }
    fills.raw.synchronize();
    return microseconds_since(start) / pipeline_length;
  };
  Samples samples = alternate(1, ours, baseline);
  fills.verify();
  return samples;
}

/// A pinned upload, a fill and a download, with the copies on the fill's stream or on another.
Samples with_copies(const Device& gpu, const Stream& copies) {
  Fills fills(gpu);
  HostBuffer<float> input = gpu.pinned<float>(elements).value();
  HostBuffer<float> output = gpu.pinned<float>(elements).value();
  std::ranges::fill(input, 0.0F);
  const auto ours = [&] {
    auto uploaded = copies.send(CopyFromHost<float>{std::move(input), fills.tensor});
    fills.send();
    output = copies.send(CopyToHost<float>{fills.tensor, std::move(output)}).get().value();
    input = std::move(uploaded).get().value();
  };
  const auto baseline = [&] {
    fills.raw.upload();
    fills.launch();
    fills.raw.download();
    fills.raw.synchronize();
  };
  Samples samples = alternate(300, timed(5us, ours), timed(5us, baseline));
  if (output[elements - 1] != fills.sent) {
    throw std::runtime_error("a download gave the wrong result");
  }
  fills.verify();
  return samples;
}

/// The slowest round trip while another stream builds a plan, over that while it does nothing.
Samples beside_plan_builds(const Device& gpu) {
  Fills fills(gpu);
  const Stream other = gpu.dedicated_stream();
  const auto trip = timed(5us, [&] { fills.send().get().value(); });
  Samples samples;
  for (std::int64_t channels = 16; channels <= 16 * turns; channels += 16) {
    const auto tensor = [&](const Dims& shape) {
      return other.zeros<Half>(shape, Format::channels_last);
    };
    const Future<void> built = other.send(ConvForward<Half>{.x = tensor({1, channels, 28, 28}),
                                                            .w = tensor({channels, channels, 3, 3}),
                                                            .y = tensor({1, channels, 26, 26}),
                                                            .bias = tensor({channels}),
                                                            .activation = Activation::relu});
    double slowest = trip();
    int trips = 1;
    for (; !built.ready(); ++trips) {
      slowest = std::max(slowest, trip());
    }
    built.get().value();
    samples.ours.push_back(slowest);
    for (slowest = 0; trips > 0; --trips) {
      slowest = std::max(slowest, trip());
    }
    samples.baseline.push_back(slowest);
  }
  fills.verify();
  return samples;
}

}  // namespace

std::vector<Row> request_rows() {
  return {
      {"round_trip", [](const Device& gpu) { return round_trip(gpu, 5us, 1000); }},
      {"round_trip_after_idle", [](const Device& gpu) { return round_trip(gpu, 1ms, 50); }},
      {"plain_requests", [](const Device& gpu) { return pipelined(gpu, false); }},
      {"send_cost", [](const Device& gpu) { return pipelined(gpu, true); }},
      {"copies_in_stream",
       [](const Device& gpu) { return with_copies(gpu, gpu.default_stream()); }},
      {"copies_beside_stream",
       [](const Device& gpu) { return with_copies(gpu, gpu.dedicated_stream()); }},
      {"beside_plan_build", beside_plan_builds},
  };
}

}  // namespace cuactor::bench
