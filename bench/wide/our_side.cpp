// cuactor's side of the protocol in side.hpp.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include <unistd.h>

#include "families.hpp"
#include "side.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

struct Prepared {
  Workload work;
  /// The row's calls, one after another.
  Graph graph;
  std::string route;
};

Prepared prepare_row(const Row& row, const Stream& stream) {
  Families families;
  for (Families more : {product_families(), sequence_families(), reduction_families(),
                        elementwise_families(), movement_families()}) {
    families.merge(more);
  }
  if (!families.contains(row.family)) {
    throw std::runtime_error("there is no family " + row.family);
  }
  Workload work(row, stream);
  families.at(row.family)(work);
  Future<Graph> recorded = stream.record_graph([&](const Recorder& recorder) {
    for (std::int64_t call = 0; call < row.integer("calls"); ++call) {
      for (const Workload::Step& step : work.steps) {
        step.send(recorder);
      }
    }
  });
  std::string route;
  for (Workload::Step& step : work.steps) {
    route += (route.empty() ? "" : " + ") + step.plan.get().value().route;
  }
  const Graph graph = recorded.get().value();
  stream.send(graph).get().value();
  return {std::move(work), graph, route};
}

/// The microseconds per call in each timed replay. All are sent at once, behind two that are not
/// timed, so that the device never waits for the host.
std::vector<double> time_replays(const Prepared& prepared) {
  const Stream& stream = prepared.work.gpu;
  std::vector<Event> events;
  stream.send(prepared.graph);
  for (int replay = 0; replay <= timed_replays; ++replay) {
    stream.send(prepared.graph);
    stream.record(events.emplace_back(EventOptions{.timing = true}));
  }
  stream.synchronize().get().value();
  std::vector<double> times;
  for (std::size_t end = 1; end < events.size(); ++end) {
    const std::chrono::duration<double, std::micro> time =
        events[end].time_since(events[end - 1]).get().value();
    times.push_back(time.count() / prepared.work.row.number("calls"));
  }
  return times;
}

Json digest_of(const Stream& stream, const AnyTensor& output) {
  const Tensor<double> all =
      stream.compute(Cast<Any, double>{.source = output}, {.format = Format::row_major})
          .reshape({-1});
  std::vector<std::int64_t> places(digest_places);
  std::int64_t index = 0;
  for (std::int64_t& place : places) {
    place = hash_of("places", index++) % std::max<std::int64_t>(output.size(), 1);
  }
  const Tensor<double> values =
      stream.compute(Gather<double>{.x = all,
                                    .indices = stream.upload({digest_places}, std::move(places)),
                                    .status = index_status(stream)});
  const Tensor<double> norm = stream.compute(Reduce<double>{.op = ReduceOp::l2, .x = all});
  return {{"dtype", to_string(output.dtype())},
          {"size", output.size()},
          {"norm", stream.download(norm).get().value().front()},
          {"values", stream.download(values).get().value()}};
}

class OurSide {
 public:
  Json obey(const Json& order) {
    if (order.contains("open")) {
      gpu_ = runtime_.open({.backend = order["open"] == "mock" ? Backend::mock : Backend::cuda})
                 .value();
      return describe_machine(*gpu_);
    }
    if (order.contains("prepare")) {
      prepare(order["prepare"].get<std::vector<Row>>());
      // Any of the rows may have faulted. The next process takes them one by one.
      if (!works()) {
        throw std::runtime_error("the device has failed");
      }
      return Json::object();
    }
    return time(order["time"].get<Row>());
  }

  [[nodiscard]] bool works() const { return gpu_ && gpu_->download(gpu_->zeros<float>({1})).get(); }

 private:
  /// Side by side, since most of the time goes into building plans.
  void prepare(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      prepared_[row.name] = std::async(std::launch::async, prepare_row, row, gpu_->stream());
    }
    for (const Row& row : rows) {
      prepared_[row.name].wait();
    }
  }

  Json time(const Row& row) {
    if (!prepared_.contains(row.name)) {
      prepare({row});
    }
    const Prepared prepared = prepared_.extract(row.name).mapped().get();
    const Workload& work = prepared.work;
    // What is checked must be what the timed replays wrote.
    for (const AnyTensor& output : work.outputs) {
      work.gpu.send(Fill<Any>{output, std::numeric_limits<double>::quiet_NaN()});
    }
    const DeviceStatistics before = gpu_->statistics();
    Json answer{{"times", time_replays(prepared)}, {"route", prepared.route}};
    answer["requests_launched"] = gpu_->statistics().requests_launched - before.requests_launched;
    answer["requests_replayed"] = gpu_->statistics().requests_replayed - before.requests_replayed;
    for (const AnyTensor& output : work.compared ? work.compared() : work.outputs) {
      answer["outputs"].push_back(digest_of(work.gpu, output));
    }
    return answer;
  }

  Runtime runtime_;
  std::optional<Device> gpu_;
  std::map<std::string, std::future<Prepared>> prepared_;
};

}  // namespace

void serve_our_side(const Line& line) {
  OurSide side;
  while (const std::optional<std::string> text = line.read()) {
    const Json order = Json::parse(*text);
    alarm(order["limit"].get<unsigned>());
    Json answer;
    try {
      answer = side.obey(order);
    } catch (const std::exception& error) {
      answer["error"] = error.what();
      if (!side.works()) {
        answer["fatal"] = true;
      }
    }
    alarm(0);
    line.write(answer.dump());
  }
  // A runtime whose device hangs would be slow to stop.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace cuactor::bench::wide
