// A classifier that keeps serving while another caller sends bad kernels, or its worker is killed.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <span>
#include <thread>
#include <vector>

#include <cuactor/service/batcher.hpp>

#include "files/folder.hpp"
#include "lasting_network.hpp"
#include "samples.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace classify::test::survival_tests {
namespace {

using namespace cuactor;
using namespace cuactor::test;

Result<Scores> try_to_classify(const LastingNetwork<Half>& network, const Stream& stream,
                               const std::vector<float>& input) {
  try {
    return network->classify(stream, input);
  } catch (const Exception& exception) {
    return exception.error();
  }
}

struct Caller {
  std::vector<float> input;
  std::vector<double> expected;
  std::atomic<std::size_t> right{0};
  std::atomic<std::size_t> failed{0};
  std::atomic<std::size_t> wrong{0};
};

/// Whether each gets two more right answers, of which one was asked for after this call.
bool all_get_answers(std::span<const Caller> callers) {
  std::vector<std::size_t> before;
  before.reserve(callers.size());
  for (const Caller& caller : callers) {
    before.push_back(caller.right);
  }
  return std::ranges::all_of(callers, [&](const Caller& caller) {
    return eventually([&] { return caller.right > before[&caller - callers.data()] + 1; });
  });
}

bool is_due_to_a_fault(const Error& error) {
  return error.code == ErrorCode::device_lost || error.code == ErrorCode::stale_handle ||
         (error.code == ErrorCode::dependency_failed && is_due_to_a_fault(*error.cause));
}

TEST_CASE("Four threads get right answers or errors, and go on, through ten bad kernels",
          "[device][survival]") {
  const Model model =
      Model::read(find_classifier(setting("CUACTOR_MODEL", sample("tiny-bottleneck"))));
  const TestDevice device(
      isolated({.isolation = {.standby = true}, .supervision = {.most_restarts = 10}}));
  const Device& gpu = device.gpu;
  const LastingNetwork<Half> network(gpu, model);

  std::array<Caller, 4> callers;
  const std::size_t side = backend() == Backend::cuda ? 224 : 32;
  for (std::uint32_t index = 0; index < callers.size(); ++index) {
    Caller& caller = callers[index];
    caller.input = converted<float>(random_values(3 * side * side, index));
    caller.expected = converted<double>(network->classify(gpu, caller.input).logits);
  }
  REQUIRE(relative_error(callers[0].expected, callers[1].expected) > 1e-3);

  std::vector<std::jthread> threads;
  threads.reserve(callers.size());
  for (Caller& caller : callers) {
    threads.emplace_back([&, stream = gpu.dedicated_stream()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (const Result<Scores> scores = try_to_classify(network, stream, caller.input); !scores) {
          ++(is_due_to_a_fault(scores.error()) ? caller.failed : caller.wrong);
        } else {
          const double error = relative_error(converted<double>(scores->logits), caller.expected);
          ++(error < 1e-4 ? caller.right : caller.wrong);
        }
      }
    });
  }
  CHECK(all_get_answers(callers));
  for (int round = 0; round < 10; ++round) {
    check_error(fault(gpu).get(), ErrorCode::device_lost);
    CHECK(all_get_answers(callers));
  }
  threads.clear();

  CHECK(gpu.health().generation == 11);
  for (const Caller& caller : callers) {
    std::cout << caller.right << " right answers, " << caller.failed << " failed\n";
    CHECK(caller.wrong == 0);
  }
}

TEST_CASE("Killing the worker under 64 callers of a batcher costs only the batches in flight",
          "[device][survival][batcher]") {
  constexpr std::size_t kills = 2;
  const bool on_gpu = backend() == Backend::cuda;
  const std::size_t max_batch = on_gpu ? 32 : 4;
  const std::int64_t side = on_gpu ? 224 : 8;
  const Model model =
      Model::read(find_classifier(setting("CUACTOR_MODEL", sample("tiny-bottleneck"))));
  const TestDevice device(isolated({.isolation = {.standby = true}}));
  const Device& gpu = device.gpu;
  const LastingNetwork<Half> network(gpu, model);
  const auto batcher =
      Batcher<float, Half>::start(gpu, {.input_shape = {3, side, side}, .max_batch = max_batch},
                                  [&](const Recorder& to, const Tensor<float>& batch) {
                                    const auto images = to.uninitialized<Half>(
                                        batch.shape(), Format::channels_last);
                                    to.send(Cast<float, Half>{batch, images});
                                    return network->forward(to, images);
                                  })
          .value();

  // Each has a colour of its own, since a network makes much the same of any noise.
  std::array<Caller, 64> callers;
  const auto plane = static_cast<std::size_t>(side * side);
  for (std::uint32_t index = 0; index < callers.size(); ++index) {
    Caller& caller = callers[index];
    caller.input = converted<float>(random_values(3 * plane, index));
    for (std::size_t at = 0; at < caller.input.size(); ++at) {
      caller.input[at] += static_cast<float>((index >> (2 * (at / plane))) % 4) - 1.5F;
    }
    caller.expected = converted<double>(network->classify(gpu, caller.input).logits);
  }
  // Kernels round differently for each batch size. Another caller's answer would be nearer to that.
  const auto is_right = [&](const Caller& caller, const std::vector<double>& actual) {
    const double error = relative_error(actual, caller.expected);
    return error < 2e-2 && std::ranges::all_of(
                               callers,
                               [&](const Caller& other) {
                                 return &other == &caller ||
                                        relative_error(actual, other.expected) > error / 2;
                               });
  };

  std::vector<std::jthread> threads;
  threads.reserve(callers.size());
  for (Caller& caller : callers) {
    threads.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (const Result<std::vector<Half>> logits = batcher.send(caller.input).get(); !logits) {
          ++(logits.error().code == ErrorCode::device_lost ? caller.failed : caller.wrong);
        } else {
          ++(is_right(caller, converted<double>(*logits)) ? caller.right : caller.wrong);
        }
      }
    });
  }
  const auto total = [&](std::atomic<std::size_t> Caller::* counter) {
    std::size_t sum = 0;
    for (const Caller& caller : callers) {
      sum += caller.*counter;
    }
    return sum;
  };
  CHECK(all_get_answers(callers));
  CHECK(total(&Caller::failed) == 0);
  for (std::size_t round = 1; round <= kills; ++round) {
    const std::size_t failed_before = total(&Caller::failed);
    const auto start = std::chrono::steady_clock::now();
    signal_worker(gpu, SIGKILL);
    CHECK(eventually([&] { return gpu.health().generation > round; }));
    CHECK(batcher.send(callers[0].input).get().has_value());
    const std::chrono::duration<double> pause = std::chrono::steady_clock::now() - start;
    CHECK(all_get_answers(callers));
    const std::size_t lost = total(&Caller::failed) - failed_before;
    std::cout << "kill " << round << ": " << lost << " inputs failed, and answers resumed after "
              << pause.count() << " s\n";
    CHECK(lost <= 2 * max_batch);
    CHECK(std::ranges::all_of(callers, [&](const Caller& each) { return each.failed <= round; }));
  }
  for (std::jthread& thread : threads) {
    thread.request_stop();
  }
  threads.clear();

  std::cout << total(&Caller::right) << " right answers in " << batcher.statistics().batches
            << " batches\n";
  CHECK(total(&Caller::wrong) == 0);
  CHECK(gpu.health().generation == kills + 1);
}

}  // namespace
}  // namespace classify::test::survival_tests
