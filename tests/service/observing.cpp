// How requests and memory are counted and named, in statistics, metrics and traces alike.

#include <algorithm>
#include <chrono>
#include <map>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/printable.hpp>
#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/service/metrics.hpp>
#include <cuactor/service/trace.hpp>
#include <cuactor/testing/controller.hpp>

#include "service/readings.hpp"
#include "support/graphs.hpp"
#include "support/sanitizer.hpp"
#include "support/streams.hpp"

namespace cuactor::test::observing_tests {
namespace {

using namespace std::chrono_literals;

struct Observed : Streams {
  Observed() : Streams(observed()) {}
};

/// A request that does nothing, under any name.
struct Named {
  std::string name;

  void describe(Description& /*description*/) const {}
  void run_on_cuda(CudaLaunch& /*launch*/) const {}
  void run_on_mock(MockLaunch& /*launch*/) const {}
};

TEST_CASE_METHOD(Streams, "A device that is not observed has gauges, but no requests or trace",
                 "[device]") {
  const Tensor<float> x = filled<float>(a, {256}, 1);
  a.synchronize().get().value();
  CHECK(gpu.statistics().requests.empty());
  const std::string text = prometheus_text(gpu);
  const std::string device = "{device=\"" + std::string(to_string(backend())) + ":0\"";
  CHECK(samples_of(text).at("cuactor_memory_live_bytes" + device + "}") == 1024);
  CHECK(samples_of(text).at("cuactor_device_state" + device + ",state=\"ready\"}") == 1);
  CHECK(text.find("cuactor_requests_total") == std::string::npos);
  check_error(trace_json(gpu), ErrorCode::invalid_argument, "observing.trace_length = 0");
}

TEST_CASE_METHOD(Observed, "Each request is counted once, by the time that its future settles",
                 "[device]") {
  const Client client = gpu.client({.name = "tenant", .queue = QueueLimits{.requests = 4}}).value();
  const Tensor<float> x = filled<float>(client, {4}, 1);
  const Tensor<float> y = filled<float>(client, {4}, 2);
  client.synchronize().get().value();
  CHECK(tally(gpu, "Fill", "tenant").succeeded == 2);

  PlanBuilds builds;
  builds.hold = true;
  const Future<void> first = planned(client, y, builds);
  std::stop_source stop;
  const Future<void> cancelled = client.send(Fill<float>{x, 3}, {.stop = stop.get_token()});
  stop.request_stop();
  check_error(cancelled.get(), ErrorCode::cancelled);
  check_error(client.send(Fill<float>{x, 3}, {.deadline = std::chrono::steady_clock::now()}).get(),
              ErrorCode::deadline_exceeded);
  const Future<void> dependent = client.send(Copy<float>{x, y});
  check_error(client.try_send(Fill<float>{x, 3}), ErrorCode::overloaded);
  check_error(client.send(Fill<float>{}).get(), ErrorCode::invalid_argument);
  const Failures failures{{ErrorCode::cancelled, 1},
                          {ErrorCode::deadline_exceeded, 1},
                          {ErrorCode::overloaded, 1},
                          {ErrorCode::invalid_argument, 1}};
  CHECK(tally(gpu, "Fill", "tenant").failed == failures);
  CHECK(gpu.statistics().clients.at(0).queue.requests == 4);
  CHECK(gpu.statistics().queue.requests == 4);

  builds.hold = false;
  check_error(dependent.get(), ErrorCode::dependency_failed);
  CHECK(tally(gpu, "Copy", "tenant").failed == Failures{{ErrorCode::dependency_failed, 1}});
  CHECK(tally(gpu, "Fill", "tenant").failed == failures);
  CHECK(tally(gpu, "Fill", "tenant").run_time.count == 2);
  CHECK(tally(gpu, "Fill").succeeded == 0);

  CHECK_FALSE(a.zeros<float>({-1}).ready().get());
  CHECK(tally(gpu, "Alloc").failed == Failures{{ErrorCode::invalid_argument, 1}});
  const Trace trace(trace_json(gpu));
  CHECK(trace.instants.size() == 3);
  CHECK(trace.named("Copy").at(0).outcome == "dependency_failed");

  runtime.shutdown();
  check_error(a.send(Fill<float>{x, 3}).get(), ErrorCode::shut_down);
  CHECK(tally(gpu, "Fill").failed == Failures{{ErrorCode::shut_down, 1}});
  CHECK(prometheus_text(gpu).find("state=\"shut_down\"} 1\n") != std::string::npos);
}

TEST_CASE_METHOD(Observed, "Waiting for other work is queue time, and not run time", "[device]") {
  const Tensor<float> x = filled<float>(a, {4}, 1);
  const Tensor<float> y = filled<float>(b, {4}, 2);
  c.send(Copy<float>{x, y}).get().value();  // A gate can block a first use.
  const RequestStatistics before = tally(gpu, "Copy");

  Gate gate(gpu, a);
  a.send(Fill<float>{x, 3});
  const Future<void> copied = b.send(Copy<float>{x, y});
  CHECK(stays_pending(copied));
  const auto opened = std::chrono::steady_clock::now();
  gate.open();
  copied.get().value();
  const auto since_opened = std::chrono::steady_clock::now() - opened;

  const RequestStatistics after = tally(gpu, "Copy");
  CHECK(after.queue_time.sum - before.queue_time.sum >= moment);
  CHECK(after.run_time.sum - before.run_time.sum <= since_opened);
  CHECK(after.queue_time.count == 2);
  for (const TimeHistogram::Bucket& bucket : after.queue_time.buckets) {
    CHECK((bucket.limit >= moment || bucket.count < 2));
    CHECK((bucket.limit < after.queue_time.sum || bucket.count == 2));
  }
  a.synchronize().get().value();
  const Trace trace(trace_json(gpu));
  CHECK(std::ranges::any_of(trace.slices, [](const Trace::Slice& slice) {
    return slice.track == "stream 0" && slice.end - slice.start >= 40000;
  }));
}

TEST_CASE_METHOD(Observed, "Memory is pending, then live, and then reserved", "[device]") {
  constexpr std::size_t bytes = 1U << 20U;
  const Client client = gpu.client({.name = "tenant"}).value();
  const Tensor<float> x = filled<float>(a, {4}, 1);
  a.synchronize().get().value();
  PlanBuilds builds;
  builds.hold = true;
  planned(client, x, builds);
  Tensor<std::uint8_t> large = client.zeros<std::uint8_t>({bytes});
  CHECK(gpu.statistics().pending_bytes == bytes);
  CHECK(gpu.statistics().clients.at(0).pending_bytes == bytes);

  builds.hold = false;
  large.ready().get().value();
  DeviceStatistics now = gpu.statistics();
  CHECK(now.pending_bytes == 0);
  CHECK(now.clients.at(0).name == "tenant");
  CHECK(now.clients.at(0).live_bytes >= bytes);
  CHECK(now.reserved_bytes >= bytes);

  large = {};
  now = gpu.statistics();
  CHECK(now.live_bytes < bytes);
  CHECK(now.reserved_bytes >= bytes);
}

TEST_CASE_METHOD(Observed, "Plan and graph cache hits are counted, for each client", "[device]") {
  const Tensor<float> x = filled<float>(a, {4}, 1);
  const Tensor<float> y = filled<float>(a, {4}, 1);
  PlanBuilds builds;
  {
    const Client client = gpu.client({.name = "first"}).value();
    for (int count = 0; count < 3; ++count) {
      planned(client, x, builds).get().value();
    }
    const Graph graph = recorded(client, [&](const Recorder& to) { to.send(Fill<float>{x, 2}); });
    client.send(graph).get().value();
    const Graph other = graph.rebind(x, y);
    client.send(other).get().value();
    client.send(other).get().value();
    const ClientStatistics own = gpu.statistics().clients.at(0);
    CHECK(own.plan_cache.hits == 2);
    CHECK(own.plan_cache.misses == 1);
    CHECK(own.graph_cache.hits == 2);
    CHECK(own.graph_cache.misses == 1);
    CHECK(tally(gpu, "Graph", "first").succeeded == 3);
    CHECK(tally(gpu, "Fill", "first").succeeded == 0);
  }
  const Client next = gpu.client({.name = "second"}).value();
  const DeviceStatistics all = gpu.statistics();
  CHECK(all.plan_cache.hits == 2);
  CHECK(all.clients.back().name == "second");
  CHECK(all.clients.back().plan_cache.hits == 0);
}

TEST_CASE_METHOD(Observed, "Requests in automatic graphs are counted and traced one by one",
                 "[device][in-process]") {
  const Tensor<float> x = a.zeros<float>({64});
  const Tensor<float> y = a.zeros<float>({64});
  PlanBuilds builds;
  std::uint64_t sent = 0;
  const auto replays = [&] {
    builds.hold = true;  // So that the stream finds them all in its backlog.
    planned(a, y, builds, static_cast<std::int64_t>(sent));
    for (int count = 0; count < 300; ++count) {
      a.send(Fill<float>{x, 1});
    }
    sent += 300;
    builds.hold = false;
    a.synchronize().get().value();
    return gpu.statistics().graph_cache.hits > 0;
  };
  // Instrumented kernels can be too slow for a run to be worth a graph.
  CHECK((eventually(replays) || is_under_compute_sanitizer()));
  const DeviceStatistics all = gpu.statistics();
  CHECK(all.graph_cache.misses == all.graphs_captured);
  CHECK(tally(gpu, "Fill").succeeded == sent);
  CHECK(tally(gpu, "Fill").run_time.count == sent);
  const auto fills = Trace(trace_json(gpu)).named("Fill");
  if (sent < 9000) {
    CHECK(fills.size() == sent);
    CHECK(std::cmp_equal(std::ranges::count(fills, true, &Trace::Slice::in_graph),
                         all.requests_replayed));
  }
}

TEST_CASE("Requests that a test controller holds or fails are observed") {
  Runtime runtime;
  testing::Controller controller(runtime);
  const Device gpu = runtime.open(observed()).value();
  controller.hold();
  controller.inject(testing::Fault::out_of_memory, {.request = "Alloc", .nth = 2});
  controller.inject(testing::Fault::kernel_fault, {.request = "Fill"});
  const Tensor<float> x = gpu.zeros<float>({4});
  const Tensor<float> y = gpu.zeros<float>({8});
  gpu.send(Fill<float>{x, 1});
  const Tensor<float> z = gpu.zeros<float>({16});
  CHECK(gpu.statistics().queue.requests == 4);
  CHECK(gpu.statistics().pending_bytes == 112);
  CHECK(gpu.statistics().requests.empty());

  controller.release();
  check_error(z.ready().get(), ErrorCode::device_lost);
  runtime.shutdown();
  CHECK(gpu.statistics().pending_bytes == 0);
  CHECK(tally(gpu, "Alloc").succeeded == 1);
  CHECK(tally(gpu, "Alloc").failed ==
        Failures{{ErrorCode::out_of_memory, 1}, {ErrorCode::device_lost, 1}});
  CHECK(tally(gpu, "Fill").failed == Failures{{ErrorCode::device_lost, 1}});
  const Trace trace(trace_json(gpu));
  CHECK(trace.slices.size() + trace.instants.size() == 4);
}

TEST_CASE("Several devices share one scrape and one trace, also on one ordinal") {
  Runtime runtime;
  DeviceOptions named = observed();
  named.observing.label = "spare";
  std::vector<Device> devices{runtime.open(observed()).value(), runtime.open(observed()).value(),
                              runtime.open(named).value()};
  devices.push_back(devices.front());
  for (const Device& device : devices) {
    device.send(Named{"Ping"}).get().value();
  }
  const auto samples = samples_of(prometheus_text(devices));
  for (const auto& [label, count] :
       std::map<std::string, int>{{"mock:0", 2}, {"mock:0#2", 1}, {"spare", 1}}) {
    const std::string labels = "{device=\"" + label + R"(",client="",request="Ping")";
    CHECK(samples.at("cuactor_requests_total" + labels + R"(,outcome="success"})") == count);
    CHECK(samples.at("cuactor_request_run_seconds_bucket" + labels + R"(,le="+Inf"})") == count);
    CHECK(samples.at("cuactor_request_queue_seconds_count" + labels + "}") == count);
    CHECK(samples.at("cuactor_request_queue_seconds_sum" + labels + "}") > 0);
  }
  const Trace trace(trace_json(devices));
  CHECK(trace.devices == std::vector<std::string>{"mock:0", "mock:0#2", "spare"});
  CHECK(trace.slices.size() == 4);
  CHECK(prometheus_text(std::vector<Device>{}).empty());
  CHECK(Trace(trace_json(std::vector<Device>{})).devices.empty());
}

TEST_CASE("Names that users supply are escaped", "[in-process]") {
  const std::string name = "a\"} 1\n\\b\t\r\xff\xc3\xa9";
  const std::string shown = "a\"} 1\n\\b\t\\x0d\\xff\xc3\xa9";
  const std::string label = "\"a\\\"} 1\\n\\\\b\t\\\\x0d\\\\xff\xc3\xa9\"";
  DeviceOptions options = observed();
  options.observing.label = name;
  const TestDevice device(options);
  const Client client = device.gpu.client({.name = name}).value();
  const Client lookalike = device.gpu.client({.name = shown}).value();
  client.send(Named{name}).get().value();

  CHECK(samples_of(prometheus_text(device.gpu))
            .at("cuactor_requests_total{device=" + label + ",client=" + label +
                ",request=" + label + ",outcome=\"success\"}") == 1);
  const Trace trace(trace_json(device.gpu));
  CHECK(trace.devices.at(0) == shown);
  CHECK(trace.named(shown).at(0).track == "stream 8: " + shown);

  using detail::printable;
  CHECK(printable("\xe2\x82\xac\xf0\x9f\x90\x88") == "\xe2\x82\xac\xf0\x9f\x90\x88");
  CHECK(printable(std::string(1, '\0') + "\xc0\x80\xe2\x82") == R"(\x00\xc0\x80\xe2\x82)");
  CHECK(printable("\xed\xa0\x80\xf4\x90\x80\x80") == R"(\xed\xa0\x80\xf4\x90\x80\x80)");
  CHECK(printable(std::string(128, 'a')) == std::string(128, 'a'));
  CHECK(printable(std::string(124, 'a') + "\xe2\x82\xac" + "bb") == std::string(124, 'a') + "...");
}

TEST_CASE("Endless names make a bounded number of series, and every request still counts",
          "[in-process]") {
  DeviceOptions options = observed(0);
  options.observing.most_clients = 2;
  const TestDevice device(options);
  for (const char* name : {"a", "b", "c", "d", "a"}) {
    device.gpu.client({.name = name}).value().send(Named{"Ping"}).get().value();
  }
  CHECK(tally(device.gpu, "Ping", "a").succeeded == 2);
  CHECK(tally(device.gpu, "Ping", "(other)").succeeded == 2);

  for (int count = 0; count < 300; ++count) {
    device.gpu.send(Named{std::to_string(count)});
  }
  device.gpu.send(Named{"Ping"}).get().value();
  CHECK(tally(device.gpu, "(other)").succeeded == 45);
  CHECK(device.gpu.statistics().requests.size() == 3 + 257);
}

}  // namespace
}  // namespace cuactor::test::observing_tests
