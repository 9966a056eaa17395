// The whole process's processor time over the time that passes, which is its share of a core.

#include <chrono>
#include <ctime>
#include <thread>

#include "long_kernel.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

constexpr std::chrono::milliseconds spell{250};

template <class Wait>
Samples core_share(const Wait& wait) {
  Samples samples;
  while (samples.ours.size() < 3) {
    const std::clock_t start = std::clock();
    samples.baseline.push_back(timed({}, wait)());
    samples.ours.push_back(static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC);
  }
  return samples;
}

Samples idle_share(const Device& gpu) {
  for (std::size_t stream = 0; stream < DeviceOptions{}.streams; ++stream) {
    gpu.stream().zeros<float>({1}).ready().get().value();
  }
  return core_share([] { std::this_thread::sleep_for(spell); });
}

Samples waiting_share(const Device& gpu) {
  const auto run_for = long_kernel(gpu);
  Samples samples = core_share([&] { run_for(spell).get().value(); });
  require_right(samples.baseline.back() > 990.0 * spell.count(), "the long kernel");
  return samples;
}

}  // namespace

std::vector<Row> waiting_rows() {
  return {{"idle_core_share", idle_share, 0.005}, {"waiting_core_share", waiting_share, 0.1}};
}

}  // namespace cuactor::bench
