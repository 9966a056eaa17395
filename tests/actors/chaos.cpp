// Long runs under random failures, and under overload. The [long] ones run only when asked for.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>

#include "support/graphs.hpp"
#include "support/heap.hpp"
#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::chaos_tests {
namespace {

using detail::Handles;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::int64_t elements = 64;
constexpr float weight = 7;

std::ptrdiff_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// Samples the heap until `done`, and checks that the second half needs no more than the first.
void check_heap_stays_flat(const std::function<bool()>& done, std::size_t slack) {
  std::vector<std::size_t> samples;
  while (!done() || samples.size() < 2) {
    std::this_thread::sleep_for(10ms);
    samples.push_back(heap_bytes());
  }
  const auto middle = samples.begin() + (std::ssize(samples) / 2);
  const std::size_t early = *std::max_element(samples.begin(), middle);
  const std::size_t late = *std::max_element(middle, samples.end());
  std::cout << "peak heap: " << early / 1024 << " KiB, then " << late / 1024 << " KiB\n";
  CHECK(early > 0);  // Or another allocator serves the process, and nothing was measured.
  CHECK(late <= early + slack);
}

/// What became of all requests.
struct Ledger {
  explicit Ledger(std::size_t requests) : answers(requests) {}

  template <class T, class Check>
  void follow(std::size_t request, Future<T> future, Check is_right) {
    std::move(future).then([this, request, is_right](const Result<T>& result) {
      note(request, !result            ? to_string(result.error().code)
                    : is_right(result) ? "success"
                                       : "WRONG");
    });
  }
  void note(std::size_t request, std::string_view outcome) {
    ++answers[request];
    const std::scoped_lock lock(mutex);
    ++outcomes[outcome];
  }

  std::atomic<std::size_t> next{0};
  std::vector<std::atomic<std::uint8_t>> answers;
  std::mutex mutex;
  std::map<std::string_view, std::size_t> outcomes;
};

/// One thread of the service. It knows what each of its tensors holds if no request has failed, so
/// any other value in a download is a wrong result.
class Caller {
 public:
  Caller(const Device& gpu, const Tensor<float>& weights, Ledger& ledger, std::uint32_t seed)
      : gpu_(gpu),
        weights_(weights),
        ledger_(&ledger),
        random_(seed),
        own_(gpu.client({.name = std::to_string(seed), .queue = QueueLimits{.requests = 32}})
                 .value()) {}

  void run(std::size_t failure_period) {
    while ((request_ = ledger_->next++) < ledger_->answers.size()) {
      if (draw(failure_period) == 0) {
        sabotage();
      }
      act(slots_[draw(slots_.size())], slots_[draw(slots_.size())]);
    }
  }

 private:
  struct Slot {
    Tensor<float> tensor;
    float value = 0;
  };

  std::size_t draw(std::size_t count) { return random_() % count; }
  Stream stream() { return draw(4) == 0 ? gpu_.stream() : static_cast<const Stream&>(own_); }

  /// Whether it was accepted.
  template <class Request, class Check>
  bool send(Request request, Check is_right) {
    std::stop_source stop;
    SendOptions options{.stop = stop.get_token()};
    if (draw(16) == 0) {
      options.deadline = Clock::now() + (draw(300) * 1us);
    }
    if (draw(4) > 0) {
      ledger_->follow(request_, stream().send(std::move(request), options), is_right);
    } else if (auto sent = stream().try_send(std::move(request), options)) {
      ledger_->follow(request_, std::move(sent).value(), is_right);
    } else {
      ledger_->note(request_, to_string(sent.error().code));
      return false;
    }
    if (draw(32) == 0) {
      stop.request_stop();
    }
    return true;
  }
  template <class Request>
  bool send(Request request) {
    return send(std::move(request), [](const auto& /*result*/) { return true; });
  }

  void act(Slot& slot, const Slot& other) {
    const auto value = static_cast<float>(draw(1000));
    const std::size_t action = slot.tensor.is_set() ? draw(16) : 0;
    if (action == 0) {
      slot = {stream().zeros<float>({elements})};
      static_cast<void>(draw(2) == 0 && gpu_.keep(slot.tensor));
      ledger_->follow(request_, slot.tensor.ready(), [](const auto& /*result*/) { return true; });
    } else if (action < 4) {
      slot.value = send(Fill<float>{slot.tensor, value}) ? value : slot.value;
    } else if (action < 6) {
      const bool sent = send(CopyFromHost<float>{std::vector<float>(elements, value), slot.tensor});
      slot.value = sent ? value : slot.value;
    } else if (action < 8) {
      slot.value = send(Copy<float>{other.tensor, slot.tensor}) ? other.value : slot.value;
    } else if (action < 11) {
      ledger_->follow(request_, add_one(stream(), slot.tensor),
                      [](const auto& /*result*/) { return true; });
      slot.value += 1;
    } else if (action == 11) {
      replay(slot);
    } else {
      send(CopyToHost<float>{slot.tensor}, [expected = slot.value](const auto& host) {
        return std::ranges::count(*host, expected) == elements;
      });
    }
  }

  void replay(Slot& slot) {
    if (!graph_ || draw(64) == 0) {
      recorded_ = own_.zeros<float>({elements});
      graph_ =
          own_.record_graph([&](const Recorder& to) { to.send(Copy<float>{weights_, recorded_}); })
              .get();
    }
    if (!graph_) {
      ledger_->note(request_, to_string(graph_.error().code));
    } else if (send(graph_->rebind(recorded_, slot.tensor))) {
      slot.value = weight;
    }
  }

  void sabotage() {
    const std::size_t way = draw(gpu_.health().worker_process == 0 ? 2 : 4);
    if (way == 0) {
      Handles::record(stream()).actor().kill();
    } else if (way == 1) {
      Handles::record(gpu_).supervision().current()->context_actor().kill();
    } else if (way == 2) {
      fault(stream());
    } else {
      signal_worker(gpu_, SIGKILL);
    }
  }

  Device gpu_;
  Tensor<float> weights_;
  Ledger* ledger_;
  std::mt19937 random_;
  Client own_;
  std::size_t request_ = 0;
  std::array<Slot, 4> slots_;
  Tensor<float> recorded_;
  Result<Graph> graph_ = Error{};
};

void run_chaos(std::size_t requests, std::size_t failure_period) {
  const bool isolate = GENERATE(false, true);
  const std::uint32_t seed = Catch::getSeed();
  CAPTURE(isolate, seed);
  const std::ptrdiff_t files = open_files();
  Ledger ledger(requests);
  const DeviceOptions options{.streams = 3,
                              .launch_window = 8,
                              .supervision = {.most_restarts = SIZE_MAX, .restart_period = 1s},
                              .queue = {.requests = 64}};
  TestDevice device(isolate ? isolated(options) : options);
  const Device& gpu = device.gpu;
  {
    const auto weights = filled<float>(gpu, {elements}, weight);
    gpu.keep(weights).value();
    const Subscription hook = gpu.on_restart(
        [&](const Stream& stream) { return stream.send(Fill<float>{weights, weight}).get(); });
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (std::uint32_t thread = 0; thread < 8; ++thread) {
      threads.emplace_back(
          [&, thread] { Caller(gpu, weights, ledger, (8 * seed) + thread).run(failure_period); });
    }
    check_heap_stays_flat([&] { return ledger.next >= requests; }, 4 * mebibyte);
    threads.clear();
    // The last sabotage may still be on its way.
    CHECK(eventually([&] { return gpu.download(weights).get().has_value(); }));
    hook.cancel();
  }
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
  CHECK(eventually([&] { return gpu.statistics().live_pinned_bytes == 0; }));
  const std::uint64_t restarts = gpu.health().restarts;
  device.runtime.shutdown();

  CHECK(std::ranges::all_of(ledger.answers, [](const auto& answers) { return answers == 1; }));
  std::cout << requests << (isolate ? " isolated" : "") << " requests, " << restarts << " restarts";
  for (const auto& [outcome, count] : ledger.outcomes) {
    std::cout << ", " << count << ' ' << outcome;
  }
  std::cout << '\n';
  for (const char* outcome : {"WRONG", "internal", "exception", "shut_down", "device_error"}) {
    CHECK_FALSE(ledger.outcomes.contains(outcome));
  }
  for (const char* outcome : {"device_lost", "stale_handle", "cancelled", "deadline_exceeded"}) {
    CHECK(ledger.outcomes.contains(outcome));
  }
  CHECK(ledger.outcomes["success"] > requests / 4);
  CHECK(open_files() <= files + (isolate ? 1 : 0));  // Pinned memory outlives the runtime.
}

TEST_CASE("Every request is answered once, and rightly, among faults, kills and cancels",
          "[chaos]") {
  run_chaos(20'000, 1000);
}

TEST_CASE("A million requests are, too", "[.long][chaos]") {
  run_chaos(1'000'000, 2000);
}

/// Offers ten times the bound, again and again, while the stream is gated.
void run_flood(Clock::duration length) {
  constexpr std::size_t bound = 256;
  constexpr std::int64_t size = 16 << 10;
  const TestDevice device({.queue = {.requests = bound}});
  const Stream stream = device.gpu.dedicated_stream();
  const auto x = stream.zeros<float>({size});
  const auto upload = [&] { return CopyFromHost<float>{std::vector<float>(size, 1), x}; };
  std::size_t refused = 0;
  std::size_t deepest = 0;
  std::atomic<bool> done{false};
  const std::jthread flooder([&] {
    for (const auto end = Clock::now() + length; Clock::now() < end;) {
      Gate gate(device.gpu, stream, Gate::Queued{});
      for (std::size_t request = 0; request < 5 * bound; ++request) {
        refused += stream.try_send(upload()) ? 0 : 1;
      }
      x.ready()
          .then([&](const Result<void>&) {
            for (std::size_t request = 0; request < 5 * bound; ++request) {
              stream.send(upload());
            }
          })
          .get()
          .value();
      deepest = std::max(deepest, stream.load().requests);
    }
    done = true;
  });
  check_heap_stays_flat([&] { return done.load(); }, 16 * mebibyte);
  CHECK(refused >= 4 * bound);
  CHECK(deepest >= bound);
  CHECK(deepest <= bound + 1);  // With the mark of the refused uploads.
  CHECK(heap_bytes() < 256 * mebibyte);
  CHECK(stream.send(upload()).get().has_value());
}

TEST_CASE("Ten times the queue's bound leaves memory flat", "[flood]") {
  run_flood(500ms);
}

TEST_CASE("It does so for 30 s, too", "[.long][flood]") {
  run_flood(30s);
}

}  // namespace
}  // namespace cuactor::test::chaos_tests
