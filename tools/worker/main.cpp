// cuactor-worker: the process in which an isolated device runs, unless it names one of its own.

#include <cuactor/actors/isolation/child/registry.hpp>

int main(int argc, char** argv) {
  return cuactor::worker_main(argc, argv);
}
