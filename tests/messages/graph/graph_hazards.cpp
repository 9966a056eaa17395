// The ways in which CUDA graphs have failed elsewhere.

#include <algorithm>
#include <atomic>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/messages/ops/attention.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/dropout.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/rnn.hpp>

#include "support/graphs.hpp"
#include "support/streams.hpp"

namespace cuactor::test::graph_hazards_tests {
namespace {

TEST_CASE_METHOD(Streams, "Other threads and a recording leave each other alone",
                 "[device][graphs]") {
  const auto x = filled<float>(a, {4096}, 3);
  const auto counter = a.zeros<float>({1});
  std::atomic<int> failures = 0;
  std::atomic<int> convolutions = 0;
  std::vector<std::jthread> others;
  others.reserve(4);
  for (std::int64_t thread = 0; thread < 4; ++thread) {
    others.emplace_back([&, thread](const std::stop_token& stop) {
      const Stream stream = gpu.dedicated_stream();
      for (std::int64_t step = 0; !stop.stop_requested(); ++step) {
        const std::int64_t width = 3 + thread + (4 * (step % 500));
        const auto y = stream.uninitialized<float>({1, 2, 1, width - 2});
        stream.send(ConvForward<float>{
            stream.upload<float>({1, 2, 3, width},
                                 std::vector(static_cast<std::size_t>(6 * width), 1.0F)),
            filled<float>(stream, {2, 2, 3, 3}, 1), y});
        const auto values = stream.download(y).get();
        failures += values && values->back() == 18 ? 0 : 1;
        ++convolutions;
      }
    });
  }
  CHECK(eventually([&] { return convolutions >= 4; }));

  int wrong = 0;
  for (int round = 0; round < 200; ++round) {
    const auto y = a.uninitialized<float>({4096});
    a.send(recorded(a, [&](const Recorder& r) {
      r.send(Add<float>{x, x, y});
      std::jthread([&] { add_one(a, counter); }).join();
      add_one(r, y);
    }));
    wrong += holds_only(a, y, 7.0F) ? 0 : 1;
  }
  others.clear();
  CHECK(wrong == 0);
  CHECK(failures == 0);
  CHECK(holds_only(a, counter, 200.0F));

  check_error(a.record_graph([](const Recorder& /*r*/) { throw std::runtime_error("no"); }).get(),
              ErrorCode::exception, "no");
  a.send(recorded(a, [&](const Recorder& r) { add_one(r, x); }));
  CHECK(holds_only(a, x, 4.0F));
}

TEST_CASE("A graph keeps all the memory that it points at", "[device][graphs]") {
  Streams s({.plan_cache_size = 1});
  const auto y = s.a.zeros<Half>({1, 64, 30, 30});
  const auto record = [&] {
    const ConvForward<Half> conv{filled<Half>(s.a, {1, 64, 32, 32}, 1),
                                 filled<Half>(s.a, {64, 64, 3, 3}, 1.0F / 64), y};
    CHECK(succeeds(s.a.send(conv)));
    return recorded(s.a, [&](const Recorder& r) { r.send(conv); });
  };
  std::optional<Graph> first = record();
  static_cast<void>(record());
  PlanBuilds builds;
  CHECK(succeeds(planned(s.a, s.a.zeros<float>({1}), builds)));
  s.a.send(Fill<Half>{y, Half(0)});
  CHECK(succeeds(s.gpu.trim()));
  const auto canaries = s.b.uninitialized<std::uint8_t>({256 << 20});
  CHECK(succeeds(s.b.send(Fill<std::uint8_t>{canaries, 0x5A})));
  const auto kept = static_cast<std::size_t>(canaries.size() + (2 * y.size()));
  {
    const Gate gate(s.gpu, s.a);
    s.a.send(*first);
    first.reset();
    CHECK(s.gpu.statistics().live_bytes >= kept + (2 * 64 * 32 * 32) + (2 * 64 * 64 * 9));
  }
  CHECK(holds_only(s.a, y, Half(9)));
  CHECK(holds_only(s.b, canaries, std::uint8_t{0x5A}));
  CHECK(eventually([&] { return s.gpu.statistics().live_bytes == kept; }));
  s.runtime.shutdown();
}

TEST_CASE_METHOD(Streams, "Each replay draws a fresh mask, and a seed repeats them",
                 "[device][graphs]") {
  constexpr std::int64_t count = 65536;
  const auto ones = filled<float>(a, {count}, 1);
  const auto y = a.zeros<float>({count});
  const Graph graph =
      recorded(a, [&](const Recorder& r) { r.send(DropoutForward<float>{ones, y}); });
  const auto masks = [&](std::uint64_t seed, std::size_t replays) {
    graph.seed(seed);
    std::vector<Future<std::vector<float>>> downloads;
    while (downloads.size() < replays) {
      gpu.stream().send(graph);
      downloads.push_back(a.download(y));
    }
    return when_all(std::move(downloads)).get().value();
  };
  auto drawn = masks(11, 3);
  CHECK(masks(11, 3) == drawn);
  drawn.push_back(masks(12, 1)[0]);
  CHECK(std::set(drawn.begin(), drawn.end()).size() == 4);
  for (const std::vector<float>& mask : drawn) {
    const auto kept = std::ranges::count(mask, 2.0F);
    CHECK(kept + std::ranges::count(mask, 0.0F) == count);
    CHECK(std::abs(kept - (count / 2)) < count / 100);
  }
  a.send(DropoutForward<float>{.x = ones, .y = y, .seed = 11, .offset = std::uint64_t{2} << 32U});
  CHECK(read(a, y) == drawn[2]);
}

TEST_CASE_METHOD(Streams, "A graph that is held twice draws as two replays of it would",
                 "[device][graphs]") {
  const auto ones = filled<float>(a, {256}, 1);
  const auto y = a.zeros<float>({256});
  const Graph step = recorded(a, [&](const Recorder& r) {
    r.send(DropoutForward<float>{ones, y});
    static_cast<void>(r.download(y));
  });
  const auto twice = [&](const Graph& inner) {
    return recorded(a, [&](const Recorder& r) {
      r.send(inner);
      r.send(inner);
    });
  };
  const Graph four_steps = twice(twice(step));
  for (int replay = 0; replay < 2; ++replay) {
    const Replay unrolled = a.send(four_steps).get().value();
    for (std::size_t number = 0; number < 4; ++number) {
      CHECK(unrolled.download<float>(number).value() ==
            a.send(step).get()->download<float>().value());
    }
  }
}

TEST_CASE_METHOD(Streams, "Dropout within attention and RNNs is fresh in each replay",
                 "[device][graphs]") {
  const auto check_replays = [&](auto request) {
    request.dropout = 0.5;
    const Graph graph = recorded(a, [&](const Recorder& r) { r.send(request); });
    graph.seed(7);
    a.send(graph);
    const std::vector<float> first = read(a, request.y);
    a.send(graph);
    const std::vector<float> second = read(a, request.y);
    CHECK(first != second);
    request.seed = 7;
    request.offset = std::uint64_t{1} << 32U;
    a.send(request);
    CHECK(read(a, request.y) == second);
  };
  const auto x = filled<float>(a, {1, 2, 16, 8}, 1);
  check_replays(AttentionForward<float>{x, x, x, a.zeros<float>(x.shape())});
  const auto weight = filled<float>(a, {8, 8}, 0.125F);
  check_replays(RnnForward<float>{RnnCell::relu,
                                  x.reshape({2, 16, 8}),
                                  {{weight, weight}, {weight, weight}},
                                  a.zeros<float>({2, 16, 8})});
}

}  // namespace
}  // namespace cuactor::test::graph_hazards_tests
