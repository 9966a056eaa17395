// cuactor-worker: the process in which an isolated device runs, unless it names one of its own.

#include <cuactor/worker.hpp>

int main(int argc, char** argv) {
  return cuactor::worker_main(argc, argv);
}
