// A worker's device, without a process around it.

#include <array>
#include <chrono>
#include <thread>

#include <cuactor/actors/isolation/child/worker_device.hpp>
#include <cuactor/kernels/core/kernel.hpp>

#include "support/fixture.hpp"
#include "support/run_counter.hpp"

namespace cuactor::test::worker_device_tests {
namespace {

using namespace detail;
using namespace detail::isolation;

RunCounter counter;

/// Like cuDNN's plans, it must not run on two threads at once.
class SolitaryPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "solitary"; }
  Result<void> run(DeviceStream& /*stream*/, const Arguments& /*arguments*/,
                   void* /*workspace*/) override {
    counter.run_for(std::chrono::milliseconds(1));
    return {};
  }
};

Result<std::unique_ptr<Plan>> build_solitary(Context& /*context*/, const Arguments& /*arguments*/) {
  return std::make_unique<SolitaryPlan>();
}

const Kernel solitary_kernel{.mock = {.build = build_solitary}, .name = "solitary"};

TEST_CASE("A worker does not capture a plan while its stream is launching it", "[isolation]") {
  constexpr int rounds = 50;
  const std::array kernels{&solitary_kernel};
  WorkerDevice host(Context::open({.backend = Backend::mock}).value(), nullptr,
                    OpRegistry(WorkerRegistry(), kernels));
  wire::Build build{.plan = 1, .kernel = host.describe().kernels.size() - 1};
  REQUIRE(host.serve(build).has_value());
  const wire::Work work = wire::RunPlan{.plan = build.plan};

  std::jthread launcher([&] {
    const auto stream = host.context().make_stream(Priority::normal).value();
    KeepAlive kept;
    for (int round = 0; round < rounds; ++round) {
      host.enqueue(*stream, work, kept).value();
    }
  });
  for (int round = 0; round < rounds; ++round) {
    wire::Capture capture{.graph = 2, .steps = {{.work = {work}}}};
    CHECK(host.serve(capture).has_value());
  }
  launcher.join();
  CHECK(counter.runs() == 2 * rounds);
  CHECK(counter.overlaps() == 0);
}

}  // namespace
}  // namespace cuactor::test::worker_device_tests
