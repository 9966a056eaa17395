// Borrowed memory, DLPack, and the streams and events of code that uses the CUDA runtime itself.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

#include <cuda_runtime_api.h>
#include <dlpack/dlpack.h>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/service/cuda_streams.hpp>
#include <cuactor/service/dlpack.hpp>

#include "support/streams.hpp"

namespace cuactor::test::interop_cuda_tests {
namespace {

constexpr std::int64_t count = 256;
constexpr std::size_t bytes = count * sizeof(float);

void cuda(cudaError_t status) {
  INFO(cudaGetErrorString(status));
  CHECK(status == cudaSuccess);
}

/// The application's own CUDA objects, beside a device. What may wait for the whole GPU is done
/// here, before any stream is held.
struct OtherCode : Streams {
  OtherCode() {
    cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cuda(cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking));
    cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    cuda(cudaMalloc(reinterpret_cast<void**>(&memory), bytes));
    cuda(cudaMallocHost(reinterpret_cast<void**>(&host), bytes));
    write(0);
    cuda(cudaStreamSynchronize(stream));
    const Tensor<float> scratch = a.zeros<float>({count});
    CHECK(succeeds(planned(a, scratch, builds)));
    CHECK(holds_only(a, scratch, 1.0F));
  }
  OtherCode(const OtherCode&) = delete;
  OtherCode& operator=(const OtherCode&) = delete;
  ~OtherCode() {
    is_held = builds.hold = false;
    runtime.shutdown();
    cudaStreamSynchronize(stream);
    cudaEventDestroy(event);
    cudaStreamDestroy(stream);
    cudaStreamDestroy(idle);
    cudaFree(memory);
    cudaFreeHost(host);
  }

  /// Holds `stream` until `is_held` is cleared, or for `patience`.
  void hold() {
    is_held = true;
    const auto wait = [](void* flag) {
      static_cast<void>(eventually([flag] { return !*static_cast<std::atomic<bool>*>(flag); }));
    };
    cuda(cudaLaunchHostFunc(stream, wait, &is_held));
  }
  void write(float value) const {
    std::fill_n(host, count, value);
    cuda(cudaMemcpyAsync(memory, host, bytes, cudaMemcpyHostToDevice, stream));
  }
  void begin_read(const void* from) const {
    cuda(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream));
  }
  [[nodiscard]] float end_read() const {
    cuda(cudaStreamSynchronize(stream));
    return host[count - 1];
  }
  /// Keeps the actor of `a` from launching what is sent from now on, until `builds.hold` is
  /// cleared.
  void hold_launches() {
    builds.hold = true;
    planned(a, a.zeros<float>({1}), builds, 1);
  }

  PlanBuilds builds;
  std::atomic<bool> is_held{false};
  cudaStream_t stream = nullptr;
  cudaStream_t idle = nullptr;
  cudaEvent_t event = nullptr;
  float* memory = nullptr;
  float* host = nullptr;
};

TEST_CASE("Requests follow another stream as it was at the call", "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  OtherCode other;
  Tensor<float> x;
  Stream reader = other.a;
  other.hold();
  other.write(5);
  other.hold_launches();
  SECTION("as a borrow's producer, on any stream") {
    x = borrow(other.a, other.memory, {count}, {.producer = other.stream}).value();
    reader = other.b;
  }
  SECTION("by the stream") {
    x = borrow(other.a, other.memory, {count}).value();
    CHECK(wait_for_cuda_stream(other.a, other.stream).has_value());
  }
  SECTION("by an event that is then recorded again and destroyed") {
    x = borrow(other.a, other.memory, {count}).value();
    cudaEvent_t event = nullptr;
    cuda(cudaEventCreate(&event));
    CHECK(wait_for_cuda_event(other.a, event).has_value());
    cuda(cudaEventRecord(event, other.stream));
    CHECK(wait_for_cuda_event(other.a, event).has_value());
    cuda(cudaEventRecord(event, other.idle));
    cuda(cudaEventDestroy(event));
  }
  const auto values = reader.download(x);
  other.builds.hold = false;
  CHECK(stays_pending(values));
  other.is_held = false;
  CHECK(values.get().value() == std::vector<float>(count, 5));
}

TEST_CASE("Another stream follows requests that were not launched at the call",
          "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  OtherCode other;
  const Tensor<float> x = borrow(other.a, other.memory, {count}).value();
  Gate gate(other.gpu, other.b);
  add_one(other.b, x);
  other.hold_launches();
  add_one(other.a, x);
  const std::jthread later([&] {
    std::this_thread::sleep_for(moment);
    other.builds.hold = false;
  });
  DLPackTensor exported;
  SECTION("by the stream") {
    CHECK(signal_cuda_stream(other.a, other.stream).has_value());
  }
  SECTION("by an event") {
    CHECK(signal_cuda_event(other.a, other.event).has_value());
    CHECK(cudaEventQuery(other.event) == cudaErrorNotReady);
    cuda(cudaStreamWaitEvent(other.stream, other.event, 0));
  }
  SECTION("as an export's consumer, from any stream") {
    exported = to_dlpack(other.c, x, other.stream).value();
    CHECK(exported->dl_tensor.data == other.memory);
    CHECK(exported->dl_tensor.device.device_type == kDLCUDA);
  }
  other.begin_read(other.memory);
  std::this_thread::sleep_for(moment);
  CHECK(cudaStreamQuery(other.stream) == cudaErrorNotReady);
  cudaGetLastError();
  gate.open();
  CHECK(other.end_read() == 2);
}

TEST_CASE("An export's memory outlasts the work that its consumer has enqueued",
          "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  OtherCode other;
  const auto live = [&] { return other.gpu.statistics().live_bytes; };
  CHECK(eventually([&] { return live() == 0; }));
  DLPackTensor exported =
      to_dlpack(other.a, filled<float>(other.a, {count}, 3), other.stream).value();
  CHECK(succeeds(other.a.synchronize()));
  other.hold();
  other.begin_read(exported->dl_tensor.data);
  exported.reset();
  std::this_thread::sleep_for(moment);
  CHECK(live() == bytes);
  other.is_held = false;
  CHECK(other.end_read() == 3);
  CHECK(eventually([&] { return live() == 0; }));
}

TEST_CASE("An export to the legacy stream outlasts a capture that makes that stream unusable",
          "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  const OtherCode other;
  const auto live = [&] { return other.gpu.statistics().live_bytes; };
  CHECK(eventually([&] { return live() == 0; }));
  DLPackTensor exported =
      to_dlpack(other.a, filled<float>(other.a, {count}, 3), cudaStreamLegacy).value();
  CHECK(succeeds(other.a.synchronize()));
  cudaStream_t blocking = nullptr;
  cuda(cudaStreamCreate(&blocking));
  cuda(cudaStreamBeginCapture(blocking, cudaStreamCaptureModeRelaxed));
  check_error(wait_for_cuda_stream(other.a, nullptr), ErrorCode::invalid_argument, "captured");
  exported.reset();
  std::this_thread::sleep_for(moment);
  CHECK(live() == bytes);
  cudaGraph_t graph = nullptr;
  cuda(cudaStreamEndCapture(blocking, &graph));
  cuda(cudaGraphDestroy(graph));
  cuda(cudaStreamDestroy(blocking));
  CHECK(eventually([&] { return live() == 0; }));
}

TEST_CASE("Only this GPU's memory is borrowed, at any alignment", "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  const OtherCode other;
  const Device& gpu = other.gpu;
  std::vector<float> pageable(count);
  check_error(borrow(gpu, pageable.data(), {count}), ErrorCode::invalid_argument, "not device");
  check_error(borrow(gpu, other.host, {count}), ErrorCode::invalid_argument, "pinned host memory");
  check_error(borrow(gpu, other.memory, {std::int64_t{1} << 44}), ErrorCode::invalid_argument,
              "the last element");

  const Tensor<float> a = borrow(gpu, other.memory + 1, {8, 8}).value();
  const Tensor<float> y = borrow(gpu, other.memory + 67, {8, 8}).value();
  gpu.send(Fill<float>{a, 2});
  const Matmul<float> product{.a = a, .b = a, .y = y};
  CHECK(succeeds(gpu.prepare(product)));
  const std::uint64_t plans = gpu.statistics().plans_built;
  CHECK(succeeds(gpu.send(product)));
  CHECK(gpu.statistics().plans_built == plans);
  CHECK(succeeds(gpu.send(Add<float>{.a = a, .b = y, .y = y})));
  other.begin_read(other.memory);
  CHECK(other.end_read() == 0);
  CHECK(other.host[67] == 34);
  CHECK(std::accumulate(other.host, other.host + count, 0.0F) == 64 * 36);

  float* managed = nullptr;
  cuda(cudaMallocManaged(reinterpret_cast<void**>(&managed), bytes));
  std::fill_n(managed, count, 4.0F);
  const auto deleter = [managed] { cudaFree(managed); };
  CHECK(holds_only(gpu, borrow(gpu, managed, {count}, {.deleter = deleter}).value(), 4.0F));
}

TEST_CASE("A stream that is being captured is refused, and its capture goes on",
          "[device][in-process][interop]") {
  if (backend() != Backend::cuda) {
    return;
  }
  const OtherCode other;
  cuda(cudaStreamBeginCapture(other.stream, cudaStreamCaptureModeGlobal));
  check_error(wait_for_cuda_stream(other.a, other.stream), ErrorCode::invalid_argument, "captured");
  check_error(signal_cuda_stream(other.a, other.stream), ErrorCode::invalid_argument, "captured");
  cudaGraph_t graph = nullptr;
  cuda(cudaStreamEndCapture(other.stream, &graph));
  cuda(cudaGraphDestroy(graph));
}

}  // namespace
}  // namespace cuactor::test::interop_cuda_tests
