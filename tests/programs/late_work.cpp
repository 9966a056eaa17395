// test-late_work load | timing FILE | routes: does background work before and after an exit has
// begun, and prints the outcomes.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include <cuactor/base/process.hpp>
#include <cuactor/cuactor.hpp>
#include <cuactor/device/tuning/timings.hpp>
#include <cuactor/kernels/core/routes.hpp>

#include "late_kernels.hpp"

namespace {

using namespace cuactor;
using namespace cuactor::detail;

template <class T>
void print(const Result<T>& outcome) {
  std::cout << (outcome ? "done" : to_string(outcome.error().code)) << '\n';
}

/// The exit waits only for the loads that began before it.
void load(const Device& gpu) {
  print(gpu.load(late_kernels(), "report").get());
  note_process_is_exiting();
  print(gpu.load(late_kernels(), "report").get());
}

/// The exit spoils the last candidate of the second problem.
void time_candidates(const std::string& file) {
  Timings timings({.time_engines = true, .timings_file = file}, "card");
  const std::vector<std::string> names{"first", "last"};
  print(timings.choose("whole", names, [](std::size_t /*index*/) { return 1.0F; }));
  print(timings.choose("cut short", names, [](std::size_t index) -> Result<float> {
    if (index == 0) {
      return 1.0F;
    }
    note_process_is_exiting();
    return Error{ErrorCode::unsupported, "its own routes were not all tried"};
  }));
}

void try_routes() {
  const auto context = Context::open({.backend = Backend::mock}).value();
  const Route failing{"failing", []() -> Result<std::unique_ptr<Plan>> {
                        std::cout << "tried\n";
                        note_process_is_exiting();
                        return Error{ErrorCode::unsupported, "no engine takes it"};
                      }};
  print(first_route(*context, {failing, failing}));
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  Runtime runtime;
  if (words == std::vector<std::string>{"load"}) {
    load(runtime.open({.backend = Backend::mock}).value());
  } else if (words == std::vector<std::string>{"routes"}) {
    try_routes();
  } else if (words.size() == 2 && words[0] == "timing") {
    time_candidates(words[1]);
  } else {
    return EXIT_FAILURE;
  }
  std::cout.flush();
  std::_Exit(0);  // The exit hook would take the runtime for stopped.
}
