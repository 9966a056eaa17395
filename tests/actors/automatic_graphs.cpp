// Recurring runs of requests are launched as graphs, and nothing else changes.

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/elementwise.hpp>

#include "messages/custom/samples.hpp"
#include "support/sanitizer.hpp"
#include "support/streams.hpp"

namespace cuactor::test::automatic_graphs_tests {
namespace {

/// Sends a batch behind a gate, so that the stream finds it all in its backlog.
struct Backlog : Streams {
  using Streams::Streams;

  /// Gives the share of the batch that was replayed.
  double send_batch(const std::function<void()>& batch) {
    const DeviceStatistics before = gpu.statistics();
    {
      const Gate gate(gpu, b);
      const Event opened;
      for (std::size_t count = 0; count < 128; ++count) {  // So that the event is not launched yet.
        static_cast<void>(b.synchronize());
      }
      b.record(opened);
      a.wait(opened);
      batch();
    }
    a.synchronize().get().value();
    const DeviceStatistics after = gpu.statistics();
    return static_cast<double>(after.requests_replayed - before.requests_replayed) /
           static_cast<double>(after.requests_launched - before.requests_launched);
  }

  /// Sends it until most of it is replayed. It runs once first, since a gate can block a first use.
  bool learns(const std::function<void()>& batch) {
    batch();
    a.synchronize().get().value();
    // Instrumented kernels can be too slow for a run to be worth a graph.
    return eventually([&] { return send_batch(batch) > 0.7; }) || is_under_compute_sanitizer();
  }
};

TEST_CASE_METHOD(Backlog, "Our kernels are replayed with new buffers and scalars",
                 "[device][in-process]") {
  std::vector<Tensor<float>> pool(37);
  std::ranges::generate(pool, [&] { return a.zeros<float>({64}); });
  std::vector<float> expected(pool.size());
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto batch = [&] {
    for (int request = 0; request < 300; ++request) {
      const std::size_t x = random() % pool.size();
      const std::size_t y = (x + 1 + (random() % 30)) % pool.size();
      if (request % 3 == 0) {
        expected[y] = static_cast<float>(random() % 100);
        a.send(Fill<float>{pool[y], expected[y]});
      } else if (request % 3 == 1) {
        expected[y] += expected[x];
        a.send(Add<float>{pool[x], pool[y], pool[y]});
      } else {
        expected[y] = expected[x];
        a.send(Copy<float>{pool[x], pool[y]});
      }
    }
  };
  CHECK(learns(batch));
  const std::uint64_t captured = gpu.statistics().graphs_captured;
  for (int round = 0; round < 20; ++round) {
    send_batch(batch);
    for (std::size_t index = 0; index < pool.size(); ++index) {
      CHECK(holds_only(a, pool[index], expected[index]));
    }
  }
  CHECK(gpu.statistics().graphs_captured < captured + 10);
}

TEST_CASE("The user's kernels are too, and their module can still go", "[device][in-process]") {
  Backlog s({.module_cache_size = 0});
  const std::array rows{s.a.zeros<float>({512}), s.a.zeros<float>({512})};
  std::array expected{Floats(512), Floats(512)};
  for (int module = 0; module < 2; ++module) {
    {
      const Scale scale = make_scale(s.gpu);
      std::size_t calls = 0;
      const auto batch = [&] {
        for (int request = 0; request < 200; ++request, ++calls) {
          const std::size_t from = calls % 3 % 2;
          const int count = 1 + static_cast<int>(calls * 7 % 512);
          const float alpha = calls % 5 == 0 ? -1.0F : 1.0F;
          s.a.send(scale(LaunchConfig::linear(count), rows[from], rows[1 - from], alpha, count));
          std::transform(expected[from].begin(), expected[from].begin() + count,
                         expected[1 - from].begin(), [&](float x) { return (x * alpha) + 1; });
        }
      };
      CHECK(s.learns(batch));
    }
    CHECK(read(s.a, rows[0]) == expected[0]);
    CHECK(read(s.a, rows[1]) == expected[1]);
    CHECK(eventually([&] { return s.gpu.statistics().live_modules == 0; }));
  }
}

TEST_CASE_METHOD(Backlog, "Library calls on new tensors are replayed, and pin no memory",
                 "[device]") {
  auto w = filled<float>(a, {4, 4, 1, 1}, 0.25);
  auto bias = filled<float>(a, {4}, 1);
  std::vector<Future<Floats>> results;
  const auto batch = [&] {
    for (int image = 0; image < 12; ++image) {
      auto x = filled<float>(a, {1, 4, 2, 2}, static_cast<double>(results.size()));
      for (int layer = 0; layer < 17; ++layer) {
        auto y = layer % 4 == 0 ? a.zeros<float>(x.shape()) : a.uninitialized<float>(x.shape());
        a.send(ConvForward<float>{.x = x, .w = w, .y = y, .bias = bias});
        x = std::move(y);
      }
      results.push_back(a.download(x));
    }
  };
  CHECK(learns(batch));
  for (std::size_t index = 0; index < results.size(); ++index) {
    CHECK(results[index].get().value() == Floats(16, static_cast<float>(index + 17)));
  }
  w = bias = {};
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

TEST_CASE_METHOD(Backlog, "A run's tensors can outlive the runtime", "[device][in-process]") {
  std::vector<Tensor<float>> tensors(200);
  const auto batch = [&] { std::ranges::generate(tensors, [&] { return a.zeros<float>({4}); }); };
  CHECK(learns([&] {
    tensors.assign(200, {});
    batch();
  }));
  runtime.shutdown();
  tensors.clear();
  CHECK(gpu.statistics().live_bytes == 0);
}

TEST_CASE_METHOD(Backlog, "A failure inside a known run fails what it would have",
                 "[device][in-process]") {
  std::vector<Tensor<float>> chain(201);
  std::ranges::generate(chain, [&] { return a.zeros<float>({4}); });
  const auto one = filled<float>(a, {4}, 1);
  std::vector<Future<void>> sent;
  std::size_t cancelled = SIZE_MAX;
  const auto batch = [&] {
    sent.clear();
    std::stop_source stop;
    for (std::size_t link = 0; link < 200; ++link) {
      sent.push_back(a.send(Add<float>{chain[link], one, chain[link + 1]},
                            {.stop = link == cancelled ? stop.get_token() : std::stop_token{}}));
    }
    stop.request_stop();
  };
  REQUIRE(learns(batch));
  cancelled = 100;
  send_batch(batch);
  CHECK(std::all_of(sent.begin(), sent.begin() + 100, succeeds<void>));
  CHECK(count_errors(sent, ErrorCode::cancelled) == 1);
  CHECK(count_errors(sent, ErrorCode::dependency_failed) == 99);
  cancelled = SIZE_MAX;
  send_batch(batch);
  CHECK(holds_only(a, chain.back(), 200.0F));
}

TEST_CASE_METHOD(Backlog, "A replay keeps the order with other streams", "[device][in-process]") {
  const auto x = filled<std::uint32_t>(a, {4}, 1);
  const auto y = a.zeros<std::uint32_t>({4});
  std::uint32_t expected_x = 1;
  std::uint32_t expected_y = 0;
  const auto z = a.zeros<float>({4});
  const auto batch = [&] {
    for (int request = 1; request <= 400; ++request) {
      a.send(Fill<float>{z, 1});
      if (request % 50 == 0) {
        a.send(Copy<std::uint32_t>{x, y});
        mix(c, y, x);
        expected_y = expected_x;
        expected_x = (expected_x * 3) + expected_y;
      }
    }
  };
  CHECK(learns(batch));
  CHECK(holds_only(a, x, expected_x));
  CHECK(holds_only(a, y, expected_y));
}

TEST_CASE("Nothing is captured if it is turned off, never repeats, or is slow", "[device]") {
  const std::string why = GENERATE("off", "new", "slow");
  CAPTURE(why);
  Backlog s({.automatic_graphs = why != "off"});
  const auto x = s.a.zeros<float>({100'000});
  std::int64_t length = 1;
  for (int round = 0; round < 6; ++round) {
    std::unique_ptr<Gate> gate;
    std::jthread opener;
    s.send_batch([&] {
      if (why == "slow") {
        gate = std::make_unique<Gate>(s.gpu, s.a, Gate::Queued{});
        opener = std::jthread([&] {
          eventually([&] { return s.b.load().requests == 0; });
          std::this_thread::sleep_for(moment);
          gate->open();
        });
      }
      for (int request = 0; request < (why == "slow" ? 7 : 200); ++request) {
        s.a.send(Fill<float>{x.slice(0, 0, why == "new" ? ++length : 1), 1});
      }
    });
  }
  CHECK(s.gpu.statistics().graphs_captured == 0);
}

TEST_CASE("Each way of waiting gives the same results", "[device]") {
  const Streams s({.waiting = GENERATE(Waiting::always_awake, Waiting::never_awake)});
  const auto x = s.a.zeros<float>({4});
  for (int request = 0; request < 20; ++request) {
    add_one(request % 2 == 0 ? s.a : s.b, x).get().value();
    add_one(s.c, x);
  }
  CHECK(holds_only(s.a, x, 40.0F));
}

}  // namespace
}  // namespace cuactor::test::automatic_graphs_tests
