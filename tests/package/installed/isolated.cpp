// Prints 3, by way of an isolated device. It can be its own worker.

#include <iostream>

#include <cuactor/worker.hpp>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace cuactor;
  if (started_as_worker(argc, argv)) {
    std::cout << "own " << std::flush;
    return worker_main(argc, argv, WorkerRegistry{});
  }
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock, .isolated = true}).value();
  std::cout << gpu.download(gpu.upload<float>({1}, {3})).get().value()[0] << '\n';
}
