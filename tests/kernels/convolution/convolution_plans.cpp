// Convolutions at the scale of a service: many shapes, many streams, and very large tensors.
// The mock runs them scaled down.

#include <cstdint>
#include <vector>

#include <cuactor/messages/ops/convolution.hpp>

#include "support/heap.hpp"
#include "support/sanitizer.hpp"
#include "support/streams.hpp"

namespace cuactor::test::convolution_plans_tests {
namespace {

std::int64_t scaled(std::int64_t on_gpu, std::int64_t on_mock) {
  return backend() == Backend::cuda ? on_gpu : on_mock;
}

template <Floating T>
Tensor<T> convolve(const Sender& stream, const Tensor<T>& x, const Tensor<T>& w) {
  ConvForward<T> request{.x = x, .w = w};
  request.y = stream.uninitialized<T>(request.output_shape().value());
  stream.send(request);
  return request.y;
}

TEST_CASE("Ever new shapes neither grow the plan cache nor evict a hot shape",
          "[device][convolution]") {
  const TestDevice device({.streams = 4, .plan_cache_size = 64});
  const Device& gpu = device.gpu;
  const std::int64_t shapes = scaled(2000, 200);
  const auto w = filled<Half>(gpu, {8, 8, 3, 3}, 1);
  const auto hot = filled<Half>(gpu, {1, 8, 8, 8}, 2);
  std::int64_t wrong = 0;
  std::size_t host_bytes_halfway = 0;
  for (std::int64_t width = 16; width < 16 + shapes; ++width) {
    if (width == 16 + (shapes / 2)) {
      host_bytes_halfway = heap_bytes();
    }
    const Stream stream = gpu.stream();
    const auto y = convolve(stream, filled<Half>(stream, {1, 8, 16, width}, 1), w);
    wrong += holds_only(stream, convolve(stream, hot, w), Half{144}) ? 0 : 1;
    wrong += holds_only(stream, y, Half{72}) ? 0 : 1;
  }
  CHECK(wrong == 0);
  if (!is_under_compute_sanitizer()) {  // It keeps records of its own on the heap.
    CHECK(heap_bytes() < host_bytes_halfway + (std::size_t{32} << 20U));
  }
  CHECK(gpu.statistics().cached_plans == 64);
  CHECK(gpu.statistics().plans_built == static_cast<std::uint64_t>(shapes + 4));
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 2 * (576 + 512); }));
}

TEST_CASE_METHOD(TestDevice, "Streams that start together on one shape get a plan each",
                 "[device][convolution]") {
  const auto w = filled<float>(gpu, {16, 16, 3, 3}, 1);
  const std::int64_t rounds = scaled(2000, 10);
  std::vector<Future<std::int64_t>> streams(8);
  for (std::size_t index = 0; index < streams.size(); ++index) {
    // Continuations of different streams run side by side.
    const Stream stream = gpu.dedicated_stream();
    streams[index] = stream.synchronize().then([=](const Result<void>&) {
      const auto value = static_cast<float>(index + 1);
      const auto x = filled<float>(stream, {4, 16, 16, 16}, value);
      std::int64_t right = 0;
      for (std::int64_t round = 0; round < rounds; ++round) {
        right += holds_only(stream, convolve(stream, x, w), 144 * value) ? 1 : 0;
      }
      return right;
    });
  }
  for (const Future<std::int64_t>& right : streams) {
    CHECK(right.get().value() == rounds);
  }
  CHECK(gpu.statistics().plans_built == streams.size());
}

TEST_CASE_METHOD(TestDevice, "A convolution reads and writes past 2^31 elements",
                 "[device][convolution][large]") {
  SECTION("in its input") {
    const std::int64_t side = scaled(2048, 16);
    const auto x = gpu.zeros<Half>({1, 520, side, side});
    const auto w = gpu.zeros<Half>({1, 520, 1, 1});
    gpu.send(Fill<Half>{x.slice(1, 0, 1), Half{2}});
    gpu.send(Fill<Half>{x.slice(1, 519, 520), Half{1}});
    gpu.send(Fill<Half>{w.slice(1, 0, 1), Half{1}});
    gpu.send(Fill<Half>{w.slice(1, 519, 520), Half{4}});
    CHECK(holds_only(gpu, convolve(gpu, x, w), Half{6}));
  }
  SECTION("in its output") {
    const std::int64_t side = scaled(1024, 16);
    const auto x = gpu.uninitialized<Half>({33, 1, side, side});
    for (std::int64_t sample = 0; sample < 33; ++sample) {
      gpu.send(Fill<Half>{x.slice(0, sample, sample + 1), Half{static_cast<float>(sample + 1)}});
    }
    const auto y = convolve(gpu, x, filled<Half>(gpu, {64, 1, 1, 1}, 1));
    for (std::int64_t sample = 0; sample < 33; ++sample) {
      CAPTURE(sample);
      CHECK(holds_only(gpu, y.slice(0, sample, sample + 1).slice(1, 0, 64, 63),
                       Half{static_cast<float>(sample + 1)}));
    }
  }
}

}  // namespace
}  // namespace cuactor::test::convolution_plans_tests
