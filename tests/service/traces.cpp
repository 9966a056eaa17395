// What a trace holds.

#include <chrono>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/service/metrics.hpp>
#include <cuactor/service/trace.hpp>

#include "service/readings.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::traces_tests {
namespace {

using namespace std::chrono_literals;

TEST_CASE("A trace shows each stream's requests and their dependencies", "[device]") {
  Runtime runtime;
  const bool is_apart = GENERATE(false, true);
  const Device gpu = runtime.open(is_apart ? isolated(observed()) : observed()).value();
  const Client loader = gpu.client({.name = "loader"}).value();
  const Stream other = gpu.stream();
  const Tensor<float> x = loader.upload<float>({2, 2}, {1, 2, 3, 4});
  const Tensor<float> y = gpu.uninitialized<float>({2, 2});
  gpu.send(Copy<float>{x, y});
  CHECK(read(other, y) == std::vector<float>{1, 2, 3, 4});
  gpu.synchronize().get().value();

  const Trace trace(trace_json(gpu));
  CHECK(trace.arrows == std::set<std::string>{"CopyFromHost > Copy", "Copy > CopyToHost"});
  CHECK(trace.named("CopyFromHost").at(0).track == "stream 8: loader");
  CHECK(trace.named("CopyToHost").at(0).track == "stream 1");
  CHECK(trace.named("Copy").at(0).tensors == "source: f32 [2, 2]; destination: f32 [2, 2]");

  restart(gpu);
  check_error(gpu.send(Fill<float>{y, 0}).get(), ErrorCode::stale_handle);
  CHECK(holds_only(other, filled<float>(loader, {4}, 5), 5.0F));
  gpu.synchronize().get().value();
  CHECK(tally(gpu, "Fill").failed == Failures{{ErrorCode::stale_handle, 1}});
  CHECK(tally(gpu, "CopyToHost").succeeded == 2);
  CHECK(gpu.statistics().restarts == 1);
  CHECK(Trace(trace_json(gpu)).arrows.contains("Fill > CopyToHost"));
}

TEST_CASE("A trace keeps the latest requests, and can be read while threads send", "[device]") {
  const Streams device(observed(300));
  const Tensor<float> x = device.a.zeros<float>({4});
  {
    std::vector<std::jthread> senders;
    for (const Stream& stream : {device.a, device.b, device.c}) {
      senders.emplace_back([&x, stream] {
        for (int count = 0; count < 400; ++count) {
          const auto deadline = std::chrono::steady_clock::now() + (count % 2 == 0 ? 1h : 20us);
          stream.send(Fill<float>{x, 1}, {.deadline = deadline});
        }
      });
    }
    for (int count = 0; count < 3; ++count) {
      CHECK(Trace(trace_json(device.gpu)).slices.size() <= 300);
      CHECK_FALSE(samples_of(prometheus_text(device.gpu)).empty());
    }
  }
  device.gpu.synchronize().get().value();
  CHECK(device.a.download(x).wait_for(patience));
  RequestStatistics fills = tally(device.gpu, "Fill");
  CHECK(fills.succeeded >= 600);
  CHECK(fills.succeeded + fills.failed[ErrorCode::deadline_exceeded] == 1200);
  const Trace trace(trace_json(device.gpu));
  CHECK(trace.slices.size() == 300);
  CHECK(trace.slices.back().name == "CopyToHost");
}

}  // namespace
}  // namespace cuactor::test::traces_tests
