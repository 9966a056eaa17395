// Which candidate was fastest: remembered by a device, and kept in a file.

#include <atomic>
#include <filesystem>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <cuactor/base/files.hpp>
#include <cuactor/device/tuning/timings.hpp>
#include <cuactor/device/tuning/timings_file.hpp>
#include <cuactor/messages/ops/matmul.hpp>

#include "support/fixture.hpp"
#include "support/folder.hpp"

namespace cuactor::test::timings_tests {
namespace {

using detail::Timings;

struct TimingsFile {
  [[nodiscard]] Timings open(const std::string& card = "card") const { return {options, card}; }
  [[nodiscard]] std::string text() const { return detail::read_file(path, 1 << 20).value(); }

  /// How many of the candidates had to be timed. The second is fastest.
  int timed(Timings timings, const std::string& problem = "problem") const {
    int calls = 0;
    const auto choice = timings.choose(problem, names, [&](std::size_t index) {
      ++calls;
      return index == 1 ? 1.0F : 2.0F;
    });
    return choice && choice->fastest == 1 ? calls : -1;
  }

  Folder folder;
  std::string path = folder.path() + "/timings";
  PlanOptions options{.time_engines = true, .timings_file = path};
  std::vector<std::string> names{"slow", "the fast one", "other"};
};

TEST_CASE_METHOD(TimingsFile, "A timing serves later devices of the same card and options",
                 "[timings]") {
  CHECK(open().check_file());
  CHECK(timed(open()) == 3);
  CHECK(timed(open()) == 0);
  CHECK(timed(open(), "another") == 3);

  check_error(open("newer card").check_file(), ErrorCode::invalid_argument,
              "holds timings for card, but none for newer card");
  CHECK(timed(open("newer card")) == 3);
  CHECK(open("newer card").check_file());
  CHECK(timed(open()) == 0);

  names[1] = "a new engine";
  CHECK(timed(open()) == 3);
  options.allow_tf32 = true;
  CHECK(timed(open()) == 3);
  CHECK(folder.files().size() == 1);
}

TEST_CASE_METHOD(TimingsFile, "A file cut short or changed is reported, ignored and written anew",
                 "[timings]") {
  timed(open());
  const std::string whole = text();
  std::string changed = whole;
  changed.replace(changed.find("the fast one"), 12, "slow");
  std::vector damaged{changed, whole + "more"};
  for (std::size_t size = 1; size + 1 < whole.size(); ++size) {
    damaged.push_back(whole.substr(0, size));
  }
  for (const std::string& bytes : damaged) {
    CAPTURE(bytes);
    write(path, bytes);
    check_error(open().check_file(), ErrorCode::invalid_argument, "is damaged");
    CHECK(timed(open()) == 3);
    CHECK(text() == whole);
  }
}

TEST_CASE_METHOD(TimingsFile, "A file of timings survives a checkout on Windows", "[timings]") {
  timed(open());
  std::string saved = "\xEF\xBB\xBF";
  for (const char byte : text() + "\n") {
    saved += byte == '\n' ? std::string("\r\n") : std::string(1, byte);
  }
  write(path, saved);
  CHECK(open().check_file());
  CHECK(timed(open()) == 0);
}

TEST_CASE_METHOD(TimingsFile, "A file of another kind is never overwritten", "[timings]") {
  for (const char* bytes : {"my notes\n", "cuactor timings 2\n"}) {
    write(path, bytes);
    check_error(open().check_file(), ErrorCode::invalid_argument, "is left as it is");
    CHECK(timed(open()) == 3);
    CHECK(text() == bytes);
  }
  options.timings_file = path + "/below a file";
  check_error(open().check_file(), ErrorCode::invalid_argument, "cannot be written");
  options.timings_file = folder.path();
  check_error(open().check_file(), ErrorCode::invalid_argument, "cannot be read");
  CHECK(timed(open()) == 3);
}

TEST_CASE_METHOD(TimingsFile, "Writers of one file keep each other's timings", "[timings]") {
  std::vector<std::jthread> writers(4);
  for (std::size_t writer = 0; writer < writers.size(); ++writer) {
    writers[writer] = std::jthread([this, writer] {
      for (std::size_t problem = 0; problem < 10; ++problem) {
        timed(open(), std::to_string((writer * 10) + problem));
      }
    });
  }
  writers.clear();
  CHECK(detail::read_timings(path).value().size() == 40);
}

TEST_CASE_METHOD(TimingsFile, "Threads that meet one problem time it once", "[timings]") {
  Timings timings({.time_engines = true}, "card");
  std::atomic<int> calls = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      static_cast<void>(timings.choose("problem", names, [&](std::size_t) {
        std::this_thread::yield();
        return static_cast<float>(++calls);
      }));
    });
  }
  threads.clear();
  CHECK(calls == 3);
}

TEST_CASE_METHOD(TimingsFile, "A choice made while memory was short is not kept", "[timings]") {
  const auto failing = [&](ErrorCode code) {
    return open().choose("problem", names, [&](std::size_t index) -> Result<float> {
      return index == 2 ? Result<float>(1.0F) : Error{code, "it failed"};
    });
  };
  check_error(failing(ErrorCode::device_lost), ErrorCode::device_lost);
  CHECK(failing(ErrorCode::out_of_memory).value().fastest == 2);
  CHECK(folder.files().empty());
  CHECK(failing(ErrorCode::unsupported).value().fastest == 2);
  CHECK(folder.files().size() == 1);
}

TEST_CASE_METHOD(TimingsFile, "A device warns of a damaged file, and saves and reloads its timings",
                 "[device][timings]") {
  const auto log_of_a_product = [&] {
    std::ostringstream log;
    const auto logger = std::make_shared<spdlog::logger>(
        "timings", std::make_shared<spdlog::sinks::ostream_sink_mt>(log));
    logger->set_level(spdlog::level::debug);
    {
      const TestDevice device({.plans = options}, {.logger = logger});
      const auto ones = filled<Half>(device.gpu, {512, 512}, 1);
      const auto y = device.gpu.uninitialized<Half>(ones.shape());
      device.gpu.send(Matmul<Half>{ones, ones, y});
      CHECK(holds_only(device.gpu, y, Half{512}));
    }
    return log.str();
  };
  write(path, "cuactor timings 1\nnonsense\n");
  const std::string first = log_of_a_product();
  CHECK(first.find("[warning] plans.timings_file is ignored") != std::string::npos);
  CHECK(first.find("timed earlier") == std::string::npos);
  if (backend() == Backend::cuda) {
    const std::string second = log_of_a_product();
    CHECK(second.find("timings_file") == std::string::npos);
    CHECK(second.find("timed earlier") != std::string::npos);
  }
}

}  // namespace
}  // namespace cuactor::test::timings_tests
