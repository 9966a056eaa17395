// One tiny kernel: awaited, pipelined, and from several threads.

#include <algorithm>
#include <chrono>
#include <future>
#include <latch>
#include <string>
#include <utility>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/copy.hpp>

#include "raw.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using namespace std::chrono_literals;

constexpr int pipeline_length = 20000;

/// The same tiny fill, as a request and as a raw launch. Each side goes round its buffers.
struct Fills {
  explicit Fills(const Stream& to, std::size_t buffers = 1)
      : stream(to), tensors(buffers), memory(raw_device_floats(buffers * tiny)) {
    std::ranges::generate(tensors, [&] { return stream.uninitialized<float>({tiny}); });
    finish();
  }

  [[nodiscard]] const Tensor<float>& tensor(std::size_t number) const {
    return tensors[number % tensors.size()];
  }
  [[nodiscard]] float* buffer(std::size_t number) const {
    return memory.get() + (number % tensors.size() * tiny);
  }

  Future<void> send() {
    ++sent;
    return stream.send(Fill<float>{.destination = tensor(sent), .value = static_cast<float>(sent)});
  }
  void launch() {
    ++launched;
    raw.fill(buffer(launched), static_cast<float>(launched));
  }
  void finish() const { stream.synchronize().get().value(); }

  /// Gives the future of the last.
  Future<void> send(int count) {
    for (int request = 1; request < count; ++request) {
      send();
    }
    return send();
  }
  void launch_and_synchronize(int count) {
    for (int request = 0; request < count; ++request) {
      launch();
    }
    raw.synchronize();
  }

  void verify() const {
    const auto all = [](std::size_t value) { return std::vector(tiny, static_cast<float>(value)); };
    for (std::size_t back = 0; back < std::min<std::size_t>(tensors.size(), 100); ++back) {
      require_right(
          stream.download(tensor(sent - back)).get().value() == all(sent - back) &&
              (launched == 0 || raw.read(buffer(launched - back), tiny) == all(launched - back)),
          "a fill");
    }
  }

  Stream stream;
  std::vector<Tensor<float>> tensors;
  RawStream raw;
  std::shared_ptr<float> memory;
  std::size_t sent = 0;
  std::size_t launched = 0;
};

/// A function that gives the time per request of `work`, which makes `requests` of them.
template <class Work>
auto per_request(int requests, const Work& work) {
  return [=] { return timed(0s, work)() / requests; };
}

auto fill_round_trips(Clock::duration pause, int per_turn) {
  return [=](const Device& gpu) {
    Fills fills(gpu.default_stream());
    Samples samples = alternate(per_turn, timed(pause, [&] { fills.send().get().value(); }),
                                timed(pause, [&] { fills.launch_and_synchronize(1); }));
    fills.verify();
    return samples;
  };
}

/// Sends `in_flight` requests, and then awaits the last.
auto fill_pipelines(int in_flight, std::size_t buffers = 1, int turn_count = turns) {
  return [=](const Device& gpu) {
    Fills fills(gpu.default_stream(), buffers);
    Samples samples = alternate(
        std::max(5000 / in_flight, 1),
        per_request(in_flight, [&] { fills.send(in_flight).get().value(); }),
        per_request(in_flight, [&] { fills.launch_and_synchronize(in_flight); }), turn_count);
    fills.verify();
    return samples;
  };
}

Samples send_cost(const Device& gpu) {
  Fills fills(gpu.default_stream());
  const auto ours = [&] {
    const double time = per_request(pipeline_length, [&] { fills.send(pipeline_length); })();
    fills.finish();
    return time;
  };
  Samples samples = alternate(1, ours, per_request(pipeline_length, [&] {
                                fills.launch_and_synchronize(pipeline_length);
                              }));
  fills.verify();
  return samples;
}

Samples eight_callers(const Device& gpu) {
  constexpr int callers = 8;
  constexpr int each = 5000;
  // Apart in memory, so that the callers share no cache line.
  struct alignas(128) Caller {
    Fills fills;
  };
  std::vector<Caller> all;
  all.reserve(callers);
  for (int caller = 0; caller < callers; ++caller) {
    all.push_back({Fills(gpu.dedicated_stream())});
  }
  const auto side = [&all](void (*work)(Fills&)) {
    return [&all, work] {
      std::latch started(callers + 1);
      std::vector<std::future<void>> threads;
      threads.reserve(callers);
      for (Caller& caller : all) {
        threads.push_back(std::async(std::launch::async, [&, &fills = caller.fills] {
          started.arrive_and_wait();
          work(fills);
        }));
      }
      std::this_thread::sleep_for(2ms);
      return per_request(callers * each, [&] {
        started.count_down();
        std::ranges::for_each(threads, &std::future<void>::get);
      })();
    };
  };
  Samples samples = alternate(1, side([](Fills& fills) { fills.send(each).get().value(); }),
                              side([](Fills& fills) { fills.launch_and_synchronize(each); }));
  std::ranges::for_each(all, &Fills::verify, &Caller::fills);
  return samples;
}

/// A pinned upload, a fill and a download, with the copies on the fill's stream or on another.
Samples with_copies(const Device& gpu, const Stream& copies) {
  Fills fills(gpu.default_stream());
  HostBuffer<float> input = gpu.pinned<float>(tiny).value();
  HostBuffer<float> output = gpu.pinned<float>(tiny).value();
  const std::shared_ptr<float> host = raw_pinned_floats(tiny);
  std::ranges::fill(input, 0.0F);
  const auto ours = [&] {
    auto uploaded = copies.send(CopyFromHost<float>{std::move(input), fills.tensor(0)});
    fills.send();
    output = copies.send(CopyToHost<float>{fills.tensor(0), std::move(output)}).get().value();
    input = std::move(uploaded).get().value();
  };
  const auto baseline = [&] {
    fills.raw.copy(fills.buffer(0), host.get(), tiny * sizeof(float));
    fills.launch();
    fills.raw.copy(host.get(), fills.buffer(0), tiny * sizeof(float));
    fills.raw.synchronize();
  };
  Samples samples = alternate(300, timed(5us, ours), timed(5us, baseline));
  require_right(output[tiny - 1] == static_cast<float>(fills.sent), "a download");
  fills.verify();
  return samples;
}

/// The slowest round trip while another stream builds a plan, over that while it does nothing.
Samples beside_plan_builds(const Device& gpu) {
  Fills fills(gpu.default_stream());
  const Stream other = gpu.dedicated_stream();
  const auto trip = timed(5us, [&] { fills.send().get().value(); });
  Samples samples;
  for (std::int64_t channels = 16; channels <= std::int64_t{16} * turns; channels += 16) {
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
  const DeviceOptions plain{.automatic_graphs = false};
  const DeviceOptions awake{.waiting = Waiting::always_awake};
  std::vector<Row> rows{
      {"round_trip", fill_round_trips(5us, 1000), 1.3},
      {"round_trip_always_awake", fill_round_trips(5us, 300), {}, awake},
      {"round_trip_never_awake", fill_round_trips(5us, 100), {}, {.waiting = Waiting::never_awake}},
      {"round_trip_after_idle", fill_round_trips(1ms, 30), 2.0},
      {"after_idle_always_awake", fill_round_trips(1ms, 20), {}, awake},
      {"plain_requests", fill_pipelines(pipeline_length), 1.15, plain},
      {"send_cost", send_cost, 0.15},
      {"eight_callers", eight_callers, 1.0},
      {"copies_in_stream",
       [](const Device& gpu) { return with_copies(gpu, gpu.default_stream()); }},
      {"copies_beside_stream",
       [](const Device& gpu) { return with_copies(gpu, gpu.dedicated_stream()); }, 2.5},
      {"beside_plan_build", beside_plan_builds},
  };
  for (const int count : {10, 1000, 100000}) {
    rows.push_back({"in_flight_" + std::to_string(count),
                    fill_pipelines(count, 1, count > pipeline_length ? 3 : 5),
                    {},
                    plain});
  }
  for (const std::size_t count : {10, 1000, 100000}) {
    rows.push_back({"live_buffers_" + std::to_string(count),
                    fill_pipelines(pipeline_length / 2, count, 5),
                    {},
                    plain});
  }
  return rows;
}

}  // namespace cuactor::bench
