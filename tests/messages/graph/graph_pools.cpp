#include <cstdint>
#include <optional>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/copy.hpp>

#include "support/fixture.hpp"
#include "support/probes.hpp"
#include "support/restarts.hpp"
#include "support/worker.hpp"

namespace cuactor::test::graph_pools_tests {
namespace {

constexpr std::int64_t pooled_floats = 100'000;
constexpr std::size_t pooled_bytes = pooled_floats * sizeof(float);

/// Downloads its `size`, by way of a temporary of that many times `pooled_floats`.
Future<Graph> record_in_pool(const Sender& sender, const GraphPool& pool, std::int64_t size) {
  const auto body = [&](const Recorder& recorder) {
    const auto temporary =
        filled<float>(recorder, {size * pooled_floats}, static_cast<double>(size));
    static_cast<void>(recorder.download(temporary.slice(0, 0, 1)));
  };
  return sender.record_graph(body, {.pool = pool});
}

float replayed_size(const Future<Replay>& replay) {
  return replay.get().value().download<float>().value().at(0);
}

TEST_CASE("The graphs of a pool need only the memory of the largest", "[device][pools]") {
  const TestDevice device;
  std::optional<GraphPool> pool(std::in_place, device.gpu);
  std::vector<Graph> graphs;
  std::vector<Future<Replay>> replays;
  for (std::int64_t size = 1; size <= 4; ++size) {
    graphs.push_back(record_in_pool(device.gpu, *pool, size).get().value());
    for (const Graph& graph : graphs) {
      replays.push_back(device.gpu.stream().send(graph));
    }
  }
  std::vector<float> sizes;
  sizes.reserve(replays.size());
  for (const Future<Replay>& replay : replays) {
    sizes.push_back(replayed_size(replay));
  }
  CHECK(sizes == std::vector<float>{1, 1, 2, 1, 2, 3, 1, 2, 3, 4});
  CHECK(eventually([&] { return device.gpu.statistics().live_bytes < 5 * pooled_bytes; }));
  pool.reset();
  CHECK(replayed_size(device.gpu.send(graphs[0])) == 1);
  graphs.clear();
  CHECK(eventually([&] { return device.gpu.statistics().live_bytes == 0; }));
}

TEST_CASE("The replays of a pool run one after another", "[device][pools]") {
  const TestDevice device;
  const GraphPool pool(device.gpu);
  const Graph first = record_in_pool(device.gpu, pool, 1).get().value();
  const Graph second = record_in_pool(device.gpu, pool, 1).get().value();
  const Stream held = device.gpu.dedicated_stream();
  const Stream other = device.gpu.dedicated_stream();
  Gate gate(device.gpu, held);
  held.send(first);
  const Future<Replay> later = other.send(second);
  CHECK(!later.wait_for(moment));
  gate.open();
  CHECK(replayed_size(later) == 1);
}

TEST_CASE("A pool keeps to its client's limit and its device", "[device][pools]") {
  const TestDevice device;
  const TestDevice other;
  const Client client = device.gpu.client({.name = "a", .memory_limit = 2 * pooled_bytes}).value();
  const GraphPool pool(client);
  const Graph small = record_in_pool(client, pool, 1).get().value();
  CHECK(client.live_bytes() >= pooled_bytes);
  check_error(record_in_pool(client, pool, 3).get(), ErrorCode::out_of_memory);
  CHECK(replayed_size(client.send(small)) == 1);
  check_error(record_in_pool(other.gpu, pool, 1).get(), ErrorCode::invalid_argument,
              "pool belongs to another device");
}

TEST_CASE("An isolated device rebuilds a pool's graphs after a restart", "[device][pools]") {
  const TestDevice device(isolated());
  const GraphPool pool(device.gpu);
  const Graph small = record_in_pool(device.gpu, pool, 1).get().value();
  const Graph large = record_in_pool(device.gpu, pool, 2).get().value();
  restart(device.gpu);
  CHECK(replayed_size(device.gpu.send(small)) == 1);
  CHECK(replayed_size(device.gpu.send(large)) == 2);
  CHECK(replayed_size(device.gpu.send(small)) == 1);
}

}  // namespace
}  // namespace cuactor::test::graph_pools_tests
