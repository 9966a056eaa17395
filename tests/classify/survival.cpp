// A classifier that keeps serving while another caller sends bad kernels.

#include <atomic>
#include <iostream>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "files/hub.hpp"
#include "network.hpp"
#include "samples.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace classify::test {
namespace {

using namespace cuactor;
using namespace cuactor::test;

/// A network that is loaded again in each restart.
class Service {
 public:
  Service(const Device& gpu, const Model& model) : network_(Network<Half>::load(gpu, model)) {
    reloading_ = gpu.on_restart([this, &model](const Stream& stream) {
      std::shared_ptr<const Network<Half>> loaded = Network<Half>::load(stream, model);
      const std::scoped_lock lock(mutex_);
      network_.swap(loaded);
      return Result<void>{};
    });
  }
  ~Service() { reloading_.cancel(); }

  Result<Scores> classify(const Stream& stream, const std::vector<float>& input) {
    std::unique_lock lock(mutex_);
    const auto network = network_;
    lock.unlock();
    try {
      return network->classify(stream, input);
    } catch (const Exception& exception) {
      return exception.error();
    }
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Network<Half>> network_;
  Subscription reloading_;
};

bool is_due_to_a_fault(const Error& error) {
  return error.code == ErrorCode::device_lost || error.code == ErrorCode::stale_handle ||
         (error.code == ErrorCode::dependency_failed && is_due_to_a_fault(*error.cause));
}

TEST_CASE("Four threads get right answers or errors, and go on, through ten bad kernels",
          "[device][survival]") {
  const Model model = Model::read(find_model(setting("CUACTOR_MODEL", sample("tiny-bottleneck"))));
  const TestDevice device(
      isolated({.isolation = {.standby = true}, .supervision = {.most_restarts = 10}}));
  const Device& gpu = device.gpu;
  Service service(gpu, model);

  struct Caller {
    std::vector<float> input;
    std::vector<double> expected;
    std::atomic<std::size_t> right{0};
    std::atomic<std::size_t> failed{0};
    std::atomic<std::size_t> wrong{0};
  };
  std::array<Caller, 4> callers;
  const std::size_t side = backend() == Backend::cuda ? 224 : 32;
  for (std::uint32_t index = 0; index < callers.size(); ++index) {
    Caller& caller = callers[index];
    caller.input = converted<float>(random_values(3 * side * side, index));
    caller.expected =
        converted<double>(service.classify(gpu.default_stream(), caller.input).value().logits);
  }
  REQUIRE(relative_error(callers[0].expected, callers[1].expected) > 1e-3);

  std::vector<std::jthread> threads;
  threads.reserve(callers.size());
  for (Caller& caller : callers) {
    threads.emplace_back([&, stream = gpu.dedicated_stream()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (const Result<Scores> scores = service.classify(stream, caller.input); !scores) {
          ++(is_due_to_a_fault(scores.error()) ? caller.failed : caller.wrong);
        } else {
          const double error = relative_error(converted<double>(scores->logits), caller.expected);
          ++(error < 1e-4 ? caller.right : caller.wrong);
        }
      }
    });
  }
  const auto all_get_answers = [&] {
    return std::ranges::all_of(callers, [](const Caller& caller) {
      return eventually([&, before = caller.right.load()] { return caller.right > before + 1; });
    });
  };
  CHECK(all_get_answers());
  for (int round = 0; round < 10; ++round) {
    check_error(fault(gpu).get(), ErrorCode::device_lost);
    CHECK(all_get_answers());
  }
  threads.clear();

  CHECK(gpu.health().generation == 11);
  for (const Caller& caller : callers) {
    std::cout << caller.right << " right answers, " << caller.failed << " failed\n";
    CHECK(caller.wrong == 0);
  }
}

}  // namespace
}  // namespace classify::test
