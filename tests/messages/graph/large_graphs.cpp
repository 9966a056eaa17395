// Eight times the graph takes about eight times as long to record and to replay.

#include <string>
#include <vector>

#include <cuactor/messages/ops/elementwise.hpp>

#include "support/graphs.hpp"
#include "support/growth.hpp"
#include "support/streams.hpp"

namespace cuactor::test::large_graphs_tests {
namespace {

constexpr std::int64_t small = 200;

Tensor<float> sum(const Sender& stream, const Tensor<float>& x, const Tensor<float>& y) {
  Tensor<float> result = stream.uninitialized<float>(x.shape());
  stream.send(Add<float>{x, y, result});
  return result;
}

struct Counting : Streams {
  Tensor<float> one = filled<float>(a, {1}, 1);
};

TEST_CASE_METHOD(Counting, "A graph can be sent to a recording thousands of times",
                 "[graphs][growth]") {
  const auto total = a.zeros<float>({1});
  const Graph step = recorded(
      a, [&](const Recorder& r) { r.send(Copy<float>{sum(r.stream(), total, one), total}); });
  check_linear(small, [&](std::int64_t count) {
    const Graph graph = recorded(a, [&](const Recorder& r) {
      r.send(Fill<float>{total, 0});
      for (std::int64_t index = 0; index < count; ++index) {
        r.send(step);
      }
    });
    a.send(graph);
    CHECK(holds_only(a, total, static_cast<float>(count)));
    CHECK(graph.to_dot().find("cluster_3") == std::string::npos);
  });
}

TEST_CASE_METHOD(Counting, "A graph can have thousands of temporaries", "[graphs][growth]") {
  const bool all_at_once = GENERATE(false, true);
  check_linear(small, [&](std::int64_t count) {
    const auto total = a.zeros<float>({1});
    const Graph graph = recorded(a, [&](const Recorder& r) {
      std::vector<Tensor<float>> terms;
      for (std::int64_t index = 1; index <= count; ++index) {
        terms.push_back(sum(r, one, one));
        for (; !terms.empty() && (!all_at_once || index == count); terms.pop_back()) {
          r.send(Add<float>{total, terms.back(), total});
        }
      }
    });
    a.send(graph);
    CHECK(holds_only(a, total, static_cast<float>(2 * count)));
  });
}

TEST_CASE_METHOD(Counting, "A graph can append to an output and read all of it, again and again",
                 "[graphs][growth]") {
  check_linear(small, [&](std::int64_t count) {
    Tensor<float> cache;
    recorded(a, [&](const Recorder& r) {
      cache = r.uninitialized<float>({2, count});
      for (std::int64_t end = 1; end <= count; ++end) {
        r.send(Fill<float>{cache.slice(1, end - 1, end), 1});
        r.send(Copy<float>{cache.slice(1, 0, end), r.uninitialized<float>({2, end})});
      }
    });
    check_error(a.download(cache.slice(1, count - 1, count)).get(), ErrorCode::dependency_failed,
                "not been replayed yet");
  });
}

TEST_CASE_METHOD(Counting, "A graph can have thousands of outputs and downloads",
                 "[graphs][growth]") {
  check_linear(small, [&](std::int64_t count) {
    std::vector outputs{one};
    const Graph graph = recorded(a, [&](const Recorder& r) {
      while (std::ssize(outputs) < count) {
        outputs.push_back(sum(r, outputs.back(), one));
        static_cast<void>(r.download(outputs.back()));
      }
    });
    const Replay replay = b.send(graph).get().value();
    CHECK(holds_only(a, outputs.back(), static_cast<float>(count)));
    CHECK(replay.download<float>(outputs.size() - 2).value() == read(a, outputs.back()));
  });
}

TEST_CASE_METHOD(Counting, "A graph can use and rebind thousands of views of one buffer",
                 "[graphs][growth]") {
  const std::int64_t axis = GENERATE(0, 1);
  check_linear(small, [&](std::int64_t count) {
    const Dims shape = axis == 0 ? Dims{count, 2} : Dims{2, count};
    const auto part = [&](const Tensor<float>& whole, std::int64_t index) {
      return whole.slice(axis, index, index + 1);
    };
    Tensor<float> made;
    Graph graph = recorded(a, [&](const Recorder& r) {
      made = r.uninitialized<float>(shape);
      r.send(Fill<float>{part(made, 0), 1});
      for (std::int64_t index = 1; index < count; ++index) {
        r.send(Copy<float>{part(made, index - 1), part(made, index)});
      }
    });
    a.send(graph);
    CHECK(holds_only(a, made, 1.0F));
    const auto other = a.zeros<float>(shape);
    for (std::int64_t index = 0; index < count; ++index) {
      graph = graph.rebind(part(made, index), part(other, count - 1 - index));
    }
    a.send(graph);
    CHECK(holds_only(a, other, 1.0F));
  });
}

TEST_CASE_METHOD(Counting, "A chain of rebinds can replace thousands of tensors",
                 "[graphs][growth]") {
  check_linear(small, [&](std::int64_t count) {
    std::vector<Tensor<float>> terms;
    const auto total = a.zeros<float>({1});
    Graph graph = recorded(a, [&](const Recorder& r) {
      while (std::ssize(terms) < count) {
        r.send(Add<float>{total, terms.emplace_back(a.zeros<float>({1})), total});
      }
    });
    for (const Tensor<float>& term : terms) {
      graph = graph.rebind(term, one);
    }
    a.send(graph);
    CHECK(holds_only(a, total, static_cast<float>(count)));
  });
}

TEST_CASE_METHOD(Counting, "A rebind lets go of the tensor that it supersedes", "[graphs]") {
  Graph graph = recorded(a, [&](const Recorder& r) { sum(r, one, one); });
  graph = graph.rebind(one, a.zeros<float>({1}));
  REQUIRE(succeeds(a.synchronize()));
  const std::size_t held = gpu.statistics().live_bytes;
  for (int round = 0; round < 10; ++round) {
    graph = graph.rebind(one, a.zeros<float>({1}));
  }
  REQUIRE(succeeds(a.synchronize()));
  CHECK(gpu.statistics().live_bytes == held);
}

/// Each of `count` streams sets one element, and the first stream waits for them in turn.
void fork_and_join(const Streams& s, std::int64_t count) {
  const auto one = filled<float>(s.a, {1}, 1);
  std::vector<Tensor<float>> results;
  const Graph graph = recorded(s.a, [&](const Recorder& r) {
    while (std::ssize(results) < count) {
      const Recorder side = r.stream();
      const Event done;
      results.push_back(sum(side, sum(side, one, one), one));
      side.record(done);
      r.wait(done);
    }
    r.send(Fill<float>{one, 0});
  });
  s.a.send(graph);
  CHECK(holds_only(s.a, results.front(), 3.0F));
  CHECK(holds_only(s.a, results.back(), 3.0F));
}

TEST_CASE_METHOD(Streams, "A graph can have thousands of streams", "[graphs][growth]") {
  check_linear(small, [&](std::int64_t count) { fork_and_join(*this, count); });
}

TEST_CASE_METHOD(Streams, "One of a graph's streams can wait for hundreds of others",
                 "[device][graphs]") {
  fork_and_join(*this, 200);
}

}  // namespace
}  // namespace cuactor::test::large_graphs_tests
