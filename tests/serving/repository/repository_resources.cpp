#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "serving/repository/repository_fixture.hpp"
#include "support/heap.hpp"
#include "support/processes.hpp"

namespace cuactor::test::repository_resources_tests {

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

bool is_mapped(const std::string& folder) {
  std::ostringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return maps.str().find(folder) != std::string::npos;
}

/// But for those of the pools, which come and go.
std::size_t lasting_threads() {
  std::size_t count = threads_named("");
  for (const char* pool : {"cuactor-then", "cuactor-build", "cuactor-copy", "cuactor-files"}) {
    count -= std::min(count, threads_named(pool));
  }
  return count;
}

void check_flat(int rounds, bool is_isolated, bool own_worker) {
  CAPTURE(is_isolated, own_worker);
  TestRepository test({.device = {.isolated = is_isolated, .observing = {.metrics = true}}});
  const Device shared = test.repository.devices().front();
  ModelSource source = test.source("", 2, {.own_worker = own_worker});
  heavy_model(2).save(source.file);
  const auto load_and_unload = [&](int round) {
    source.name = "model " + std::to_string(round);
    test.load(source);
    for (int run = 0; run < 3; ++run) {
      REQUIRE(test.answer({source.name}) == 2);
    }
    const ModelStatus status = test.status({source.name});
    REQUIRE(status.memory_bytes >= 1 << 20);
    REQUIRE(outcome_of(test.repository.unload({source.name})));

    const DeviceStatistics after = shared.statistics();
    REQUIRE(after.live_bytes == 0);
    REQUIRE(after.reserved_bytes == 0);
    REQUIRE(after.reserved_pinned_bytes == 0);
    REQUIRE(after.clients.empty());
    REQUIRE(after.requests.empty());
    REQUIRE(!is_mapped(test.folder.path()));
    REQUIRE(test.repository.devices().size() == 1);
    if (own_worker) {
      REQUIRE((kill(status.worker_process, 0) == -1 && errno == ESRCH));
    }
  };
  load_and_unload(-2);
  load_and_unload(-1);
  const std::size_t threads = lasting_threads();
  const std::ptrdiff_t descriptors = open_descriptors();
  const std::size_t heap = heap_bytes();
  for (int round = 0; round < rounds; ++round) {
    load_and_unload(round);
  }
  CHECK(eventually([&] { return lasting_threads() <= threads; }));
  CHECK(eventually([&] { return open_descriptors() <= descriptors; }));
  // The allocator's caches and the runtime's free lists fill up for a while.
  CHECK(eventually([&] { return heap_bytes() < heap + (2 << 20); }));
}

TEST_CASE("An unload gives back all that the model held", "[repository][device]") {
  check_flat(4, false, false);
  check_flat(2, true, false);
  check_flat(2, false, true);
}

TEST_CASE("Memory, threads and descriptors are flat over a hundred loads and unloads",
          "[.][long]") {
  check_flat(100, false, false);
  check_flat(100, true, false);
  check_flat(100, false, true);
}

TEST_CASE("A model past its memory limit fails alone, and leaves nothing", "[repository][device]") {
  TestRepository test;
  const ModelSource source = test.source("a", 2, {.memory_limit = 1 << 19});
  heavy_model(2).save(source.file);
  check_error(outcome_of(test.repository.load(source)), ErrorCode::out_of_memory, "a/2");
  CHECK(test.repository.devices().front().statistics().live_bytes == 0);
  CHECK(!is_mapped(test.folder.path()));
  test.load(test.source("b", 3, {.memory_limit = 1 << 19}));
  CHECK(test.answer({"b"}) == 3);
}

TEST_CASE("The shared device can close while no model needs it", "[repository][isolation]") {
  TestRepository test({.device = {.isolated = true}, .close_unused_device = true});
  const Device first = test.repository.devices().front();
  test.load(test.source("own", 1, {.own_worker = true}));
  CHECK(eventually([&] { return !first.status() && test.repository.devices().size() == 1; }));
  test.load(test.source("shared", 2));
  CHECK(test.answer({"shared"}) == 2);
  REQUIRE(test.repository.devices().size() == 2);
  CHECK(test.repository.devices()[0].health().worker_process ==
        test.status({"shared"}).worker_process);
}

/// Each sample's name and labels. None may come twice.
std::set<std::string> series_of(const std::string& text) {
  std::set<std::string> series;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) {
      CAPTURE(line);
      REQUIRE(series.insert(line.substr(0, line.rfind(' '))).second);
    }
  }
  return series;
}

TEST_CASE("A repository's metrics have each version, beside the devices'", "[repository]") {
  TestRepository test({.device = {.observing = {.metrics = true}}});
  test.load(test.source("a\"b", 2));
  test.load(test.source("own", 1, {.own_worker = true}));
  REQUIRE(test.answer({"a\"b"}) == 2);
  REQUIRE(!outcome_of(test.repository.run({"a\"b"}, {})));
  const std::string text = prometheus_text(test.repository);
  series_of(text);
  for (const char* line : {
           R"(cuactor_model_state{model="a\"b",version="2",state="ready"} 1)",
           R"(cuactor_model_state{model="own",version="1",state="failed"} 0)",
           R"(cuactor_model_runs_total{model="a\"b",version="2",outcome="success"} 1)",
           R"(cuactor_model_runs_total{model="a\"b",version="2",outcome="invalid_argument"} 1)",
           R"(cuactor_model_run_seconds_count{model="a\"b",version="2"} 1)",
           R"(cuactor_model_queue_runs{model="a\"b",version="2"} 0)",
           R"(cuactor_model_rows_total{model="own",version="1"} 0)",
           R"(cuactor_device_state{device="own/1",state="ready"} 1)",
           R"(cuactor_client_queue_requests{device="mock:0",client="a\"b/2"})",
       }) {
    CAPTURE(line);
    CHECK(text.find(line) != std::string::npos);
  }
}

TEST_CASE("Labels stay the same across reloads, and versions do not use up the clients' names",
          "[repository]") {
  TestRepository test({.device = {.observing = {.metrics = true, .most_clients = 2}}});
  for (const int version : {1, 2, 3, 4, 4, 4, 4}) {
    REQUIRE(succeeds(test.repository.swap(test.source("a", version))));
    REQUIRE(test.answer({"a"}) == static_cast<float>(version));
    std::set<std::string> clients;
    for (const std::string& series : series_of(prometheus_text(test.repository))) {
      CHECK(series.find('#') == std::string::npos);
      if (const std::size_t label = series.find("client=\""); label != std::string::npos) {
        clients.insert(series.substr(label + 8, series.find('"', label + 8) - label - 8));
      }
    }
    CHECK(clients == std::set{"a/" + std::to_string(version)});
  }
}

}  // namespace cuactor::test::repository_resources_tests
