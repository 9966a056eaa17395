#include <algorithm>
#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/base/sanitizers.hpp>
#include <cuactor/device/tuning/timings_file.hpp>

#include "support/child.hpp"
#include "support/fixture.hpp"
#include "support/folder.hpp"

namespace cuactor::test::exit_tests {
namespace {

using namespace std::chrono_literals;

TEST_CASE("The process exits cleanly whatever still exists", "[device][process]") {
  const std::string way =
      GENERATE(as<std::string>{}, "static-runtime", "static-buffer", "exit-with-pending",
               "exit-while-compiling", "exit-from-thread", "late-future", "shutdown-twice");
  std::vector<ChildOutcome> outcomes(50);
  {
    std::atomic<std::size_t> next{0};
    std::vector<std::jthread> threads;
    while (threads.size() < std::clamp(std::thread::hardware_concurrency(), 1U, 8U)) {
      threads.emplace_back([&] {
        for (std::size_t run = next++; run < outcomes.size(); run = next++) {
          outcomes[run] = run_sibling("test-exit", {std::string(to_string(backend())), way}, 60s);
        }
      });
    }
  }
  for (const ChildOutcome& outcome : outcomes) {
    INFO(way << ", signal " << outcome.signal);
    CHECK(outcome.status == 0);
    CHECK(outcome.output == "");  // NOLINT(readability-container-size-empty): shows the text
  }
}

TEST_CASE("An exit waits for a build that outlasts the shutdown", "[process]") {
  const std::string way = GENERATE(as<std::string>{}, "plan", "graph", "timed");
  const ChildOutcome outcome = run_sibling("test-slow_build", {way}, 60s);
  INFO(way << ": " << outcome.output);
  CHECK(outcome.status == 0);
  CHECK(outcome.output.ends_with("built, destroyed\n"));
}

TEST_CASE("No module starts to load once the process is exiting", "[process]") {
  const ChildOutcome outcome = run_sibling("test-late_work", {"load"}, 60s);
  CHECK(outcome.status == 0);
  CHECK(outcome.output == "done\nshut_down\n");
}

TEST_CASE("A build tries no further route once the process is exiting", "[process]") {
  const ChildOutcome outcome = run_sibling("test-late_work", {"routes"}, 60s);
  CHECK(outcome.status == 0);
  CHECK(outcome.output == "tried\nunsupported\n");
}

TEST_CASE("A timing that an exit cuts short is not saved", "[process][timings]") {
  const Folder folder;
  const std::string file = folder.path() + "/timings";
  const ChildOutcome outcome = run_sibling("test-late_work", {"timing", file}, 60s);
  CHECK(outcome.status == 0);
  CHECK(outcome.output == "done\nshut_down\n");
  CHECK(detail::read_timings(file).value().size() == 1);
}

// Sanitizers report the threads that the child lacks, and CUDA does not survive a fork.
#if !CUACTOR_ASAN && !CUACTOR_TSAN
TEST_CASE("A forked child exits without waiting for its parent's threads", "[process]") {
  const ChildOutcome outcome = run_sibling("test-exit", {"mock", "forked-child"}, 60s);
  INFO(outcome.output);
  CHECK(outcome.status == 0);
}
#endif

}  // namespace
}  // namespace cuactor::test::exit_tests
