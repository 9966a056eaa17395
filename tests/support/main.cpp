// cuactor-tests [--backend mock|cuda] [--isolated] [Catch2's options]
//
// With `--backend cuda` and no GPU, it exits with the status that CTest reports as skipped.
// CUACTOR_REQUIRE_GPU=1 makes that a failure.

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
using Catch::Clara::Opt;
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
using Catch::clara::Opt;
#endif

#include "support/fixture.hpp"
#include "support/worker.hpp"

namespace {

constexpr int skipped = 77;

bool gpu_is_required() {
  const char* value = std::getenv("CUACTOR_REQUIRE_GPU");  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

/// Zero if there is a GPU, and otherwise the status to exit with.
int look_for_gpu() {
  cuactor::Runtime runtime;
  const auto device = runtime.open(cuactor::test::is_isolated() ? cuactor::test::isolated()
                                                                : cuactor::DeviceOptions{});
  if (device) {
    std::cout << "Testing on " << device->properties().name << '\n';
    return 0;
  }
  const bool skip = device.error().code == cuactor::ErrorCode::no_device && !gpu_is_required();
  std::cout << (skip ? "SKIPPED: " : "FAILED: ") << device.error().message << '\n';
  return skip ? skipped : EXIT_FAILURE;
}

/// A comma between filters stands for "or", so each of them gets the exclusion.
void leave_out(const std::string& exclusion, std::vector<std::string>& filters) {
  for (std::string& filter : filters) {
    for (std::size_t at = filter.find("],"); at != std::string::npos;
         at = filter.find("],", at + 1 + exclusion.size())) {
      filter.insert(at + 1, exclusion);
    }
  }
  filters.push_back(exclusion);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (cuactor::started_as_worker(argc, argv)) {
    return cuactor::test::serve_as_worker(argc, argv);
  }
  Catch::Session session;
  bool isolated = false;
  std::string backend = "mock";
  session.cli(session.cli() | Opt(backend, "mock|cuda")["--backend"]("the backend to test") |
              Opt(isolated)["--isolated"]("run each device in a worker process"));
  if (const int status = session.applyCommandLine(argc, argv); status != 0) {
    return status;
  }
#ifdef CATCH_CONFIG_RUNNER
  // As in Catch2 3, a filter that matches nothing is a failure.
  session.configData().warnings = Catch::WarnAbout::NoTests;
#endif
  cuactor::test::set_isolated(isolated);
  if (backend == "cuda") {
    cuactor::test::set_backend(cuactor::Backend::cuda);
    if (const int status = look_for_gpu(); status != 0) {
      return status;
    }
    if (session.configData().testsOrTags.empty()) {
      session.configData().testsOrTags = {"[device]"};
    }
  } else if (backend != "mock") {
    std::cerr << "--backend is mock or cuda, not " << backend << '\n';
    return EXIT_FAILURE;
  }
  if (isolated) {
    if (session.configData().testsOrTags.empty()) {
      session.configData().testsOrTags = {"~[.]"};  // An exclusion alone would select hidden cases.
    }
    leave_out(backend == "mock" ? "~[in-process]~[local-twin]" : "~[in-process]",
              session.configData().testsOrTags);
  }
  // Catch2 exits with the number of failures, which must not read as "skipped".
  return session.run() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
