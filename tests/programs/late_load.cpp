// test-late_load: loads a module before and after an exit has begun, and prints both outcomes.
// The exit waits only for the loads that began before it, so a later one must not reach the driver.

#include <cstdlib>
#include <iostream>

#include <cuactor/cuactor.hpp>
#include <cuactor/device/process.hpp>

#include "late_kernels.hpp"

int main() {
  using namespace cuactor;
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  const auto load = [&] {
    const Result<Module> module = gpu.load(late_kernels(), "report").get();
    std::cout << (module ? "loaded" : to_string(module.error().code)) << '\n' << std::flush;
  };
  load();
  detail::note_process_is_exiting();
  load();
  std::_Exit(0);  // The exit hook would take the runtime for stopped.
}
