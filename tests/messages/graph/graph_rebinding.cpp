#include <algorithm>
#include <mutex>
#include <random>
#include <thread>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/matmul.hpp>

#include "support/graphs.hpp"
#include "support/operands.hpp"
#include "support/streams.hpp"

namespace cuactor::test::graph_rebinding_tests {
namespace {

using Floats = std::vector<float>;

/// y = x[0] + x[1]
struct RowSum : Streams {
  Tensor<float> x = a.upload<float>({2, 2}, {1, 2, 3, 4});
  Tensor<float> y = a.zeros<float>({1, 2});
  Graph graph = recorded(
      a, [&](const Recorder& r) { r.send(Add<float>{x.slice(0, 0, 1), x.slice(0, 1, 2), y}); });
};

TEST_CASE_METHOD(RowSum, "A rebound graph uses other tensors, and the original its own",
                 "[device][graphs]") {
  const auto other = a.upload<float>({5}, {0, 10, 20, 30, 40}).slice(0, 1, 5).reshape({2, 2});
  const auto results = a.zeros<float>({40, 2});
  // More sets of addresses than a graph keeps, twice over.
  for (const float first : {0.0F, 100.0F}) {
    Floats expected;
    for (std::int64_t row = 0; row < 40; ++row) {
      const float value = first + static_cast<float>(row);
      b.send(Fill<float>{other.slice(0, 0, 1), value});
      gpu.stream().send(graph.rebind(x, other).rebind(y, results.slice(0, row, row + 1)));
      expected.insert(expected.end(), {value + 30, value + 40});
    }
    CHECK(read(c, results) == expected);
  }
  CHECK(holds_only(a, y, 0.0F));
  a.send(graph.rebind(x, other).rebind(x, x));
  CHECK(read(a, y) == Floats{4, 6});
}

TEST_CASE_METHOD(Streams, "Two tensors can change places, at any alignment", "[device][graphs]") {
  const auto buffer = a.zeros<float>({33});
  const auto x = buffer.slice(0, 0, 16).reshape({4, 4});
  const auto y = buffer.slice(0, 17, 33).reshape({4, 4});
  a.send(Fill<float>{x, 1});
  const Graph square = recorded(a, [&](const Recorder& r) { r.send(Matmul<float>{x, x, y}); });
  b.send(square);
  c.send(square.rebind(x, y).rebind(y, x));
  CHECK(holds_only(a, x, 64.0F));
}

TEST_CASE_METHOD(Streams, "Branches that come to share a tensor take turns", "[device][graphs]") {
  const auto first = a.zeros<float>({1 << 16});
  const auto second = a.zeros<float>({1 << 16});
  const Graph graph = recorded(a, [&](const Recorder& r) {
    r.send(Fill<float>{first, 5});
    add_one(r.stream(), second);
  });
  a.send(graph.rebind(second, first));
  CHECK(holds_only(a, first, 6.0F));
}

TEST_CASE_METHOD(RowSum, "A wrong rebinding is refused, and marks the output that was meant",
                 "[device][graphs]") {
  const auto refused = [&](const Graph& wrong, const char* text) {
    const auto meant = a.zeros<float>({1, 2});
    check_error(b.send(wrong.rebind(y, meant)).get(), ErrorCode::invalid_argument, text);
    check_error(c.download(meant).get(), ErrorCode::dependency_failed, text);
  };
  const auto fresh = a.zeros<float>({2, 2});
  refused(graph.rebind(x, a.zeros<float>({2, 3})),
          "Graph: rebind: the recorded tensor has shape [2, 2]");
  refused(graph.rebind(x, fresh.permute({1, 0})), "its replacement has [2, 2] and [1, 2]");
  refused(graph.rebind(x, Tensor<float>()), "its replacement is not set");
  refused(graph.rebind(Tensor<float>(), fresh), "the recorded tensor is not set");
  refused(graph.rebind(fresh, fresh), "does not use the recorded tensor");
  refused(graph.rebind(x.slice(1, 0, 1), fresh.slice(1, 0, 1)),
          "a of Add lies partly outside the recorded tensor (request 1 of the recording");
  refused(graph.rebind(x, runtime.open({.backend = Backend::mock})->zeros<float>({2, 2})),
          "another device");

  const auto wide = a.zeros<float>({1, 3});
  check_error(b.send(graph.rebind(y, wide)).get(), ErrorCode::invalid_argument, "has [1, 3]");
  check_error(b.download(wide).get(), ErrorCode::dependency_failed);
  CHECK(holds_only(a, y, 0.0F));
  const auto astride = x.reshape({1, 4}).slice(1, 1, 3);
  check_error(b.send(graph.rebind(y, astride)).get(), ErrorCode::invalid_argument,
              "rebind: Add: y (");
  check_error(b.send(Graph().rebind(x, x)).get(), ErrorCode::invalid_argument, "it is empty");
}

/// destination = destination * 3 + source, by the indices of tensors.
struct Mix {
  std::size_t from;
  std::size_t to;
};

TEST_CASE("Random requests, events and graphs from many threads give the result of one by one",
          "[device][graphs]") {
  using Words = Tensor<std::uint32_t>;
  constexpr std::size_t buffers = 6;
  constexpr std::int64_t length = 2048;
  const TestDevice device({.streams = 4});
  const Device& gpu = device.gpu;
  std::vector<Words> tensors;
  std::vector<std::uint32_t> model;
  for (std::uint32_t value = 1; value <= buffers; ++value) {
    tensors.push_back(gpu.upload({length}, std::vector(length, model.emplace_back(value))));
  }
  const auto draw_mix = [](std::mt19937& random) {
    const std::size_t to = random() % buffers;
    return Mix{(to + 1 + (random() % (buffers - 1))) % buffers, to};
  };

  std::mt19937 seeded(0);
  std::vector<std::pair<Graph, std::vector<Mix>>> graphs(8);
  for (auto& entry : graphs) {
    entry.first = recorded(gpu, [&](const Recorder& r) {
      const std::array branches{r, r.stream(), r.stream()};
      for (int step = 0; step < 12; ++step) {
        const Mix drawn = entry.second.emplace_back(draw_mix(seeded));
        const auto copy = r.uninitialized<std::uint32_t>({length});
        branches.at(seeded() % 3).send(Copy<std::uint32_t>{tensors[drawn.from], copy});
        mix(branches.at(seeded() % 3), copy, tensors[drawn.to]);
      }
      for (const Words& tensor : tensors) {
        static_cast<void>(branches.at(seeded() % 3).download(tensor));
      }
    });
  }

  std::vector<std::pair<Future<Replay>, std::uint32_t>> replays;
  const Event event;
  std::mutex order;
  const auto act = [&](std::mt19937& random) {
    const Stream stream = gpu.stream();
    const Mix drawn = draw_mix(random);
    const auto kind = random() % 8;
    if (kind < 2) {
      kind == 0 ? stream.record(event) : stream.wait(event);
      return;
    }
    const std::scoped_lock lock(order);
    if (kind < 6) {
      mix(stream, tensors[drawn.from], tensors[drawn.to]);
      model[drawn.to] = (model[drawn.to] * 3) + model[drawn.from];
      return;
    }
    const auto& [graph, mixes] = graphs[random() % graphs.size()];
    const auto bound = [&](std::size_t index) {
      return kind == 7 && index == drawn.from ? drawn.to : index;
    };
    for (const Mix& each : mixes) {
      model[bound(each.to)] = (model[bound(each.to)] * 3) + model[bound(each.from)];
    }
    replays.emplace_back(
        stream.send(kind == 7 ? graph.rebind(tensors[drawn.from], tensors[drawn.to]) : graph),
        model[bound(0)]);
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (unsigned seed = 1; seed <= 4; ++seed) {
      threads.emplace_back([&act, seed] {
        std::mt19937 random(seed);
        for (int step = 0; step < 750; ++step) {
          act(random);
        }
      });
    }
  }
  CHECK(replays.size() > 500);
  CHECK(std::ranges::all_of(replays, [](const auto& replay) {
    return replay.first.get()->template download<std::uint32_t>().value() ==
           std::vector(length, replay.second);
  }));
  for (std::size_t index = 0; index < buffers; ++index) {
    CHECK(holds_only(gpu, tensors[index], model[index]));
  }
}

}  // namespace
}  // namespace cuactor::test::graph_rebinding_tests
