// A caller that drives a stream keeps its own CUDA state.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cuactor/base/stalling_call.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/device/cuda/driver.hpp>

#include "support/guests.hpp"
#include "support/streams.hpp"

namespace cuactor::test::guests_cuda_tests {
namespace {

struct Guest : Streams {
  Guest() {
    if (backend() == Backend::cuda) {
      detail::look_up("cuCtxGetCurrent", get_current).value();
      REQUIRE(adds_alone());
    }
  }

  void add() {
    ++sum;
    add_one(a, x).get().value();
  }
  bool adds_alone() {
    return lets_actors_sleep({a}, [&] { add(); });
  }
  [[nodiscard]] CUcontext current() const {
    CUcontext context = nullptr;
    get_current(&context);
    return context;
  }

  decltype(&cuCtxGetCurrent) get_current = nullptr;
  Tensor<float> x = a.zeros<float>({4});
  float sum = 0;
};

TEST_CASE_METHOD(Guest, "A guest without a CUDA context is left without", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  bool was_alone = false;
  CUcontext after = nullptr;
  std::thread([&] {
    was_alone = adds_alone();
    after = current();
  }).join();
  CHECK(was_alone);
  CHECK(after == nullptr);
  CHECK(holds_only(a, x, sum));
}

TEST_CASE_METHOD(Guest, "A guest keeps a CUDA context of its own", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  // The form of CUDA 3.2, which every later driver still has.
  CUresult (*create)(CUcontext*, unsigned, CUdevice) = nullptr;
  decltype(&cuCtxDestroy) destroy = nullptr;
  void* address = nullptr;
  CUresult (*find)(const char*, void**, int, cuuint64_t, void*) = nullptr;
  detail::look_up("cuGetProcAddress", find).value();
  REQUIRE(find("cuCtxCreate", &address, 3020, 0, nullptr) == CUDA_SUCCESS);
  create = reinterpret_cast<decltype(create)>(address);
  detail::look_up("cuCtxDestroy", destroy).value();

  CUcontext own = nullptr;
  REQUIRE(create(&own, 0, 0) == CUDA_SUCCESS);
  CHECK(adds_alone());
  CHECK(current() == own);
  CHECK(destroy(own) == CUDA_SUCCESS);
  CHECK(holds_only(a, x, sum));
}

TEST_CASE_METHOD(Guest, "A caller's unread CUDA error stays its own", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  REQUIRE(await_offer(a));
  REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  add();
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  CHECK(holds_only(a, x, sum));
}

TEST_CASE_METHOD(Guest, "A guest's own stream capture goes on", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
  REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
  CHECK(adds_alone());
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  CHECK(cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess);
  CHECK(mode == cudaStreamCaptureModeGlobal);
  cudaGraph_t graph = nullptr;
  std::size_t nodes = 1;
  REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes) == cudaSuccess);
  CHECK(nodes == 0);
  cudaGraphDestroy(graph);
  cudaStreamDestroy(stream);
  CHECK(holds_only(a, x, sum));
}

TEST_CASE_METHOD(Guest, "A CUDA host function can send to an idle stream", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  struct Call {
    Guest* guest;
    Future<void> added{};
  } call{this};
  const auto send = [](void* data) {
    auto& given = *static_cast<Call*>(data);
    given.added = add_one(given.guest->a, given.guest->x);
  };
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  REQUIRE(await_offer(a));
  REQUIRE(cudaLaunchHostFunc(stream, send, &call) == cudaSuccess);
  REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
  CHECK(succeeds(call.added));
  cudaStreamDestroy(stream);
  CHECK(holds_only(a, x, sum + 1));
}

/// Whether another thread sees a `StallingCall` during `action`. It may miss a brief one.
bool is_seen_stalling(const std::function<void()>& action) {
  REQUIRE(eventually([] { return !detail::StallingCall::is_under_way(); }));
  std::atomic<bool> is_watched{false};
  std::atomic<bool> is_seen{false};
  const std::jthread watcher([&](const std::stop_token& stop) {
    is_watched = true;
    while (!stop.stop_requested() && !is_seen) {
      is_seen = detail::StallingCall::is_under_way();
    }
  });
  while (!is_watched) {
    std::this_thread::yield();
  }
  action();
  return is_seen;
}

TEST_CASE("Guests keep away from the runtime's own stalling calls", "[device][in-process]") {
  if (backend() != Backend::cuda) {
    return;
  }
  std::shared_ptr<detail::Context> context;
  const auto open = [&] { context = detail::open_cuda({}, nullptr).value(); };
  CHECK(eventually([&] {
    context.reset();
    return is_seen_stalling(open);
  }));
  CHECK(eventually([] { return is_seen_stalling([] { detail::CudaStream::make().value(); }); }));
  CHECK(eventually([] {
    std::optional<detail::Libraries> libraries(std::in_place, nullptr);
    libraries->cudnn().value();
    libraries->cublas_lt().value();
    return is_seen_stalling([&] { libraries.reset(); });
  }));
  CHECK(eventually([&] {
    open();
    return is_seen_stalling([&] { context.reset(); });
  }));
}

}  // namespace
}  // namespace cuactor::test::guests_cuda_tests
