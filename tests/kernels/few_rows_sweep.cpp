// Temporary: times the variants of the kernel for few rows.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>

#include <cuactor/cuactor.hpp>

#include "support/family.hpp"

namespace cuactor::test::few_rows_sweep_tests {
namespace {

void set(const char* name, long value) {
  setenv(name, std::to_string(value).c_str(), 1);
}

double time_graph(const Device& gpu, int calls,
                  const std::function<void(const Recorder&, int)>& call) {
  const Result<Graph> graph = gpu.record_graph([&](const Recorder& to) {
                                   for (int index = 0; index < calls; ++index) {
                                     call(to, index);
                                   }
                                 })
                                  .get();
  if (!graph) {
    return 9999;
  }
  if (!gpu.send(*graph).get()) {
    return 9999;
  }
  const auto start = std::chrono::steady_clock::now();
  for (int replay = 0; replay < 5; ++replay) {
    gpu.send(*graph);
  }
  static_cast<void>(gpu.send(*graph).get());
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         (6 * calls);
}

// SWEEP holds "m k n mode" for each product. Mode 0 times only the default and cuBLASLt.
TEST_CASE("Sweep of few rows", "[.few_rows_sweep]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  const std::int64_t pool_size = std::int64_t{1} << 28;
  const auto pool =
      gpu.compute(RandomFill<BFloat16>{.shape = {pool_size}, .low = -0.02, .high = 0.02});
  const std::array<std::array<long, 3>, 9> tiles{{{8, 8, 4},
                                                  {8, 16, 4},
                                                  {8, 8, 8},
                                                  {16, 16, 4},
                                                  {16, 32, 2},
                                                  {32, 16, 2},
                                                  {32, 32, 2},
                                                  {32, 32, 4},
                                                  {32, 64, 2}}};
  std::istringstream list(std::getenv("SWEEP"));
  for (std::int64_t m = 0, k = 0, n = 0, mode = 0; list >> m >> k >> n >> mode;) {
    const auto x = gpu.compute(RandomFill<BFloat16>{.shape = {m, k}});
    const auto a = gpu.zeros<BFloat16>({m, k});
    const auto y = gpu.zeros<BFloat16>({m, n});
    const int calls =
        static_cast<int>(std::clamp<std::int64_t>((std::int64_t{1} << 26) / (k * n), 3, 48));
    const auto time = [&] {
      return time_graph(gpu, calls, [&](const Recorder& to, int index) {
        const std::int64_t start = index % (pool_size / (k * n)) * k * n;
        to.send(RmsNormForward<BFloat16>{.x = x, .y = a});
        to.send(Matmul<BFloat16>{
            .a = a,
            .b = pool.slice(0, start, start + (k * n)).reshape({n, k}).permute({1, 0}),
            .y = y,
            .beta = n <= k ? 1.0 : 0.0});
      });
    };
    set("FEW_TILE", -1);
    set("FEW_ROWS", 0);
    std::printf("\n%ld %ld %ld: cublas %.2f, default", m, k, n, time());
    set("FEW_ROWS", 32);
    for (const long megabytes : {0, 6, 36, 16}) {
      set("FEW_PREFETCH", megabytes);
      std::printf(" p%ld %.2f", megabytes, time());
    }
    std::vector<std::pair<double, std::array<long, 4>>> found;
    for (long tile = 0; mode > 0 && tile < 9; ++tile) {
      const auto [rows, columns, steps] = tiles[static_cast<std::size_t>(tile)];
      for (const long across : {1, 2, 4}) {
        for (const long down : {1, 2, 3, 4, 5, 6, 8, 12, 16}) {
          for (const long cluster : {1, 2, 4, 8}) {
            const long warps = across * down;
            const long blocks = n / (across * columns) * cluster;
            const long turns = (k + (32 * steps) - 1) / (32 * steps);
            if (rows < m || rows >= 2 * std::max<long>(m, 8) || warps > (rows == 8 ? 16 : 8) ||
                warps < std::min<long>(turns, 4) ||
                down * m * ((across * columns) | 8) * 4 > 49152 || down * cluster > turns ||
                ((down & (down - 1)) != 0 && down != turns) || (rows == 8 && across > 1) ||
                (cluster > 1 && (blocks > 600 || blocks < 60 || k < 1024)) ||
                (blocks < 60 && n >= 2048)) {
              continue;
            }
            set("FEW_TILE", tile);
            set("FEW_N", across);
            set("FEW_K", down);
            set("FEW_C", cluster);
            found.push_back({time(), {tile, across, down, cluster}});
          }
        }
      }
    }
    std::ranges::sort(found);
    for (const auto& [us, at] : found) {
      std::printf(" [t%ld n%ld k%ld c%ld %.2f]", at[0], at[1], at[2], at[3], us);
    }
    if (!found.empty()) {
      const auto& at = found.front().second;
      set("FEW_TILE", at[0]);
      set("FEW_N", at[1]);
      set("FEW_K", at[2]);
      set("FEW_C", at[3]);
      for (const long megabytes : {0, 6, 36, 16}) {
        set("FEW_PREFETCH", megabytes);
        std::printf(" best p%ld %.2f", megabytes, time());
      }
    }
    std::fflush(stdout);
  }
}

TEST_CASE("Sweep of alignment", "[.align_sweep]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  // batch, m, k, n, whether b is stored as [n, k]
  for (const auto& sizes : std::vector<std::array<std::int64_t, 5>>{{1, 64, 768, 50257, 1},
                                                                    {1, 1024, 768, 50257, 1},
                                                                    {1, 64, 768, 50257, 0},
                                                                    {1, 256, 768, 50257, 0},
                                                                    {1, 512, 768, 1001, 1},
                                                                    {1, 4096, 128, 1001, 1},
                                                                    {1, 4096, 1001, 512, 1},
                                                                    {384, 197, 64, 197, 1},
                                                                    {384, 197, 197, 64, 0},
                                                                    {1, 128, 768, 30522, 1},
                                                                    {1, 256, 512, 1001, 1},
                                                                    {1, 8192, 588, 1024, 1},
                                                                    {1, 2048, 1023, 128, 1}}) {
    const auto a = gpu.compute(RandomFill<Half>{.shape = {sizes[0], sizes[1], sizes[2]}});
    const auto b = sizes[4] == 1
                       ? gpu.compute(RandomFill<Half>{.shape = {sizes[0], sizes[3], sizes[2]}})
                             .permute({0, 2, 1})
                       : gpu.compute(RandomFill<Half>{.shape = {sizes[0], sizes[2], sizes[3]}});
    const auto y = gpu.zeros<Half>({sizes[0], sizes[1], sizes[3]});
    std::printf("\n%ld %ld %ld %ld %ld:", sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]);
    set("ALIGN_USES", 0);
    for (const long work : {60, 0}) {
      set("ALIGN_WORK", work);
      std::printf(" %.1f", time_graph(gpu, 4, [&](const Recorder& to, int) {
                    to.send(Matmul<Half>{a, b, y});
                  }));
    }
    std::fflush(stdout);
  }
}

TEST_CASE("Sweep of heuristics", "[.pick_sweep]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  for (const auto& sizes : std::vector<std::array<std::int64_t, 4>>{{32, 56, 64, 256},
                                                                    {32, 28, 128, 512},
                                                                    {32, 14, 256, 1024},
                                                                    {32, 7, 512, 2048},
                                                                    {8, 56, 64, 256},
                                                                    {8, 28, 128, 512},
                                                                    {64, 28, 128, 512},
                                                                    {32, 56, 384, 96},
                                                                    {32, 28, 768, 192},
                                                                    {16, 56, 128, 256}}) {
    const auto image = [&](std::int64_t n, std::int64_t side, std::int64_t channels) {
      return gpu.compute(RandomFill<Half>{.shape = {n, side, side, channels}})
          .permute({0, 3, 1, 2});
    };
    ConvForward<Half> conv;
    conv.x = image(sizes[0], sizes[1], sizes[2]);
    conv.w = image(sizes[3], 1, sizes[2]);
    conv.y = image(sizes[0], sizes[1], sizes[3]);
    conv.residual = image(sizes[0], sizes[1], sizes[3]);
    conv.bias = gpu.zeros<Half>({sizes[3]});
    conv.activation = Activation::relu;
    std::printf("\n%ld %ld %ld %ld:", sizes[0], sizes[1], sizes[2], sizes[3]);
    for (long pick = 0; pick < 8; ++pick) {
      set("LT_PICK", pick);
      std::printf(" %.1f", time_graph(gpu, 8, [&](const Recorder& to, int) { to.send(conv); }));
    }
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace cuactor::test::few_rows_sweep_tests
