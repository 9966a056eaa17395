// Borrowed memory, DLPack and other code's streams, as far as the mock has them.

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include <dlpack/dlpack.h>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/service/cuda_streams.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/testing/controller.hpp>

#include "support/restarts.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::interop_tests {
namespace {

/// A mock device, and host memory for it that outlives it.
struct Lender {
  BorrowOptions counted(const Dims& strides = {}) {
    return {.strides = strides, .deleter = [this] { ++deleted; }};
  }
  Tensor<float> lend(std::size_t first, const Dims& shape, const Dims& strides = {}) {
    return borrow(gpu, &values[first], shape, counted(strides)).value();
  }
  int settled_deletions() {
    mock.settle();
    return deleted;
  }
  /// Describes `values` as [2, 3].
  DLManagedTensor described() {
    return {{values.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, sizes.data(), nullptr, 0},
            &deleted,
            [](DLManagedTensor* self) { ++*static_cast<std::atomic<int>*>(self->manager_ctx); }};
  }

  std::vector<float> values{0, 1, 2, 3, 4, 5, 6, 7};
  std::array<std::int64_t, 2> sizes{2, 3};
  std::atomic<int> deleted{0};
  Runtime runtime;
  testing::Controller mock{runtime};
  Device gpu = runtime.open().value();
};

TEST_CASE_METHOD(Lender, "Borrowed memory is used in place, and given back once the device is done",
                 "[interop]") {
  std::atomic<bool> on_owner{true};
  const auto deleter = [&] {
    on_owner = detail::thread_role == detail::ThreadRole::stream_actor;
    ++deleted;
    throw std::runtime_error("ignored");
  };
  mock.hold();
  gpu.stream().send(
      Fill<float>{borrow(gpu, &values[1], {3}, {.strides = {2}, .deleter = deleter}).value(), 9});
  CHECK(settled_deletions() == 0);
  mock.release();
  CHECK(settled_deletions() == 1);
  CHECK_FALSE(on_owner);
  CHECK(values == std::vector<float>{0, 9, 2, 9, 4, 9, 6, 7});
  CHECK(gpu.statistics().live_bytes == 0);

  Tensor<float> late = lend(0, {8});
  CHECK(succeeds(late.ready()));
  runtime.shutdown();
  CHECK(deleted == 1);
  late = {};
  CHECK(eventually([&] { return deleted == 2; }));
}

TEST_CASE_METHOD(Lender, "A borrow that is refused says why, and still calls its deleter",
                 "[interop]") {
  const auto refused = [&](float* data, const Dims& shape, const Dims& strides, const char* text) {
    check_error(borrow(gpu, data, shape, counted(strides)), ErrorCode::invalid_argument, text);
  };
  refused(nullptr, {2}, {}, "borrow: data is null");
  refused(reinterpret_cast<float*>(reinterpret_cast<char*>(values.data()) + 2), {2}, {},
          "f32 needs a multiple of 4 bytes");
  refused(values.data(), {-1}, {}, "negative size");
  refused(values.data(), {2}, {-1}, "must not be negative");
  refused(values.data(), {2, 2}, {1}, "differ in length");
  refused(values.data(), {1 << 30}, {std::int64_t{1} << 50}, "reaches past");
  CHECK(settled_deletions() == 6);
  CHECK(read(gpu, borrow<float>(gpu, nullptr, {0, 3}).value()).empty());
}

TEST_CASE_METHOD(Lender, "Two borrows of the same memory are one buffer", "[interop]") {
  Tensor<float> whole = lend(0, {6});
  Tensor<float> part = lend(2, {2});
  const Stream slow = gpu.stream();
  mock.hold(slow);
  slow.send(Fill<float>{whole, 9});
  const auto seen = gpu.download(part);
  mock.settle();
  CHECK_FALSE(seen.ready());
  mock.release();
  CHECK(seen.get().value() == std::vector<float>{9, 9});

  check_error(gpu.send(Copy<float>{whole.slice(0, 1, 3), part}).get(), ErrorCode::invalid_argument,
              "overlaps");
  check_error(gpu.download(whole).get(), ErrorCode::dependency_failed);
  check_error(borrow(gpu, &values[4], {4}), ErrorCode::invalid_argument, "overlap 24 bytes");
  check_error(borrow(gpu, reinterpret_cast<std::int32_t*>(values.data()), {2}),
              ErrorCode::invalid_argument, "as one type");

  part = {};
  CHECK(settled_deletions() == 1);
  part = lend(2, {2});
  whole = {};
  CHECK(settled_deletions() == 1);
  part = {};
  CHECK(settled_deletions() == 3);
  CHECK(read(gpu, lend(4, {4})) == std::vector<float>{9, 9, 6, 7});
}

TEST_CASE_METHOD(Lender, "Interleaved borrows that share no element are both taken", "[interop]") {
  gpu.send(Copy<float>{lend(0, {4}, {2}), lend(1, {4}, {2})}).get().value();
  CHECK(values == std::vector<float>{0, 0, 2, 2, 4, 4, 6, 6});
}

TEST_CASE_METHOD(Lender, "A borrowed tensor serves a graph, and is stale after a restart",
                 "[interop]") {
  Tensor<float> x = lend(1, {2});
  Graph graph =
      gpu.record_graph([&](const Recorder& recorder) { add_one(recorder, x); }).get().value();
  CHECK(gpu.send(graph).get().has_value());
  CHECK(values[1] == 2);
  graph = {};

  check_error(gpu.keep(x), ErrorCode::invalid_argument, "borrowed");
  restart(gpu);
  check_error(gpu.download(x).get(), ErrorCode::stale_handle);
  CHECK(read(gpu, lend(0, {3})) == std::vector<float>{0, 2, 3});
  x = {};
  CHECK(eventually([&] { return deleted == 2; }));
}

TEST_CASE_METHOD(Lender, "A DLPack tensor comes in with its layout and its deleter", "[interop]") {
  DLManagedTensor given = described();
  CHECK(read(gpu, from_dlpack<float>(gpu, DLPackTensor(&given)).value()) ==
        std::vector<float>{0, 1, 2, 3, 4, 5});
  CHECK(settled_deletions() == 1);

  std::array<std::int64_t, 2> strides{1, 2};
  given.dl_tensor.strides = strides.data();
  given.dl_tensor.byte_offset = 2 * sizeof(float);
  CHECK(read(gpu, from_dlpack<float>(gpu, DLPackTensor(&given), nullptr).value()) ==
        std::vector<float>{2, 4, 6, 3, 5, 7});
  CHECK(settled_deletions() == 2);

  given.dl_tensor.ndim = 0;
  given.dl_tensor.shape = given.dl_tensor.strides = nullptr;
  given.deleter = nullptr;
  CHECK(read(gpu, from_dlpack<float>(gpu, DLPackTensor(&given)).value()) == std::vector<float>{2});
  CHECK(settled_deletions() == 2);
}

TEST_CASE_METHOD(Lender, "An AnyTensor crosses DLPack with the dtype that it has", "[interop]") {
  for (const DType dtype : all_dtypes) {
    DLPackTensor exported = to_dlpack(gpu, gpu.zeros(dtype, {2})).get().value();
    CHECK((exported->dl_tensor.dtype.code == 6) == (dtype == DType::boolean));
    CHECK(from_dlpack<Any>(gpu, std::move(exported)).value().dtype() == dtype);
  }
  DLManagedTensor given = described();
  given.dl_tensor.dtype = {kDLInt, 16, 1};
  check_error(from_dlpack<Any>(gpu, DLPackTensor(&given)), ErrorCode::invalid_argument,
              "bits 16 and lanes 1, which is no DType");
  CHECK(settled_deletions() == 1);
}

TEST_CASE_METHOD(Lender, "A DLPack tensor that does not suit is refused and deleted", "[interop]") {
  DLManagedTensor given = described();
  DLTensor& tensor = given.dl_tensor;
  const auto refused = [&](const char* text) {
    check_error(from_dlpack<float>(gpu, DLPackTensor(&given)), ErrorCode::invalid_argument, text);
    mock.settle();
    given = described();
  };
  tensor.device.device_type = kDLCUDA;
  refused("from_dlpack: its device has type 2");
  tensor.dtype.code = kDLInt;
  refused("but f32 has 2, 32 and 1");
  tensor.dtype.lanes = 4;
  refused("lanes 4");
  tensor.ndim = 9;
  refused("ndim is 9");
  tensor.shape = nullptr;
  refused("shape is null");
  tensor.data = nullptr;
  refused("data is null");
  std::array<std::int64_t, 2> backwards{-3, 1};
  tensor.strides = backwards.data();
  refused("must not be negative");
  CHECK(deleted == 7);
  check_error(from_dlpack<float>(gpu, nullptr), ErrorCode::invalid_argument, "is null");
}

TEST_CASE_METHOD(Lender, "An export follows writers and readers, and keeps its memory",
                 "[interop]") {
  Tensor<float> x = gpu.upload<float>({2, 4}, values);
  const Stream reader = gpu.stream();
  mock.hold(reader);
  const auto earlier = reader.download(x);
  Future<DLPackTensor> exported = to_dlpack(gpu, x.slice(1, 1, 4, 2));
  mock.settle();
  CHECK_FALSE(exported.ready());
  mock.release();
  DLPackTensor out = std::move(exported).get().value();
  gpu.keep(x).value();
  restart(gpu);
  x = {};
  runtime.shutdown();

  const DLTensor& tensor = out->dl_tensor;
  CHECK(tensor.device.device_type == kDLCPU);
  CHECK((tensor.dtype.code == kDLFloat && tensor.dtype.bits == 32 && tensor.dtype.lanes == 1));
  REQUIRE(tensor.ndim == 2);
  CHECK(Dims{tensor.shape[0], tensor.shape[1], tensor.strides[0], tensor.strides[1]} ==
        Dims{2, 2, 4, 2});
  CHECK(static_cast<float*>(tensor.data)[6] == 7);
}

TEST_CASE("An export fails on a failure mark, and comes back in as the same buffer",
          "[device][in-process][interop]") {
  const TestDevice device;
  const Device& gpu = device.gpu;
  Tensor<float> x = filled<float>(gpu, {4}, 1);
  throw_at_launch(gpu.stream(), x.slice(0, 0, 2));
  check_error(to_dlpack(gpu, x).get(), ErrorCode::dependency_failed, "thrown on purpose");
  check_error(to_dlpack(gpu, x, nullptr), ErrorCode::dependency_failed, "thrown on purpose");
  check_error(to_dlpack(gpu, Tensor<float>()).get(), ErrorCode::invalid_argument, "not set");

  Tensor<float> again =
      from_dlpack<float>(gpu, to_dlpack(gpu, x.slice(0, 2, 4), nullptr).value()).value();
  CHECK(again.offset() == 2);
  add_one(gpu.stream(), again);
  CHECK(holds_only(gpu, x.slice(0, 2, 4), 2.0F));

  const DLPackTensor half = to_dlpack(gpu, gpu.zeros<BFloat16>({0})).get().value();
  CHECK((half->dl_tensor.dtype.code == kDLBfloat && half->dl_tensor.dtype.bits == 16));
  static_cast<void>(to_dlpack(gpu, again));
  x = again = {};
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

TEST_CASE("On the mock, a signal returns when the requests have finished", "[interop]") {
  std::vector<float> values(1 << 18);
  Runtime runtime;
  const Device gpu = runtime.open({.backend = Backend::mock}).value();
  auto* event = reinterpret_cast<CUevent_st*>(values.data());
  const Tensor<float> x = borrow(gpu, values.data(), {std::ssize(values)}).value();
  CHECK(wait_for_cuda_stream(gpu, nullptr).has_value());
  add_one(gpu, x);
  CHECK(signal_cuda_stream(gpu, nullptr).has_value());
  CHECK(values.back() == 1);
  CHECK(wait_for_cuda_event(gpu, event).has_value());
  add_one(gpu, x);
  CHECK(signal_cuda_event(gpu, event).has_value());
  CHECK(values.back() == 2);

  check_error(wait_for_cuda_event(gpu, nullptr), ErrorCode::invalid_argument, "event is null");
  check_error(signal_cuda_event(gpu, nullptr), ErrorCode::invalid_argument, "event is null");
  const auto graph = gpu.record_graph([](const Recorder& recorder) {
    check_error(wait_for_cuda_stream(recorder, nullptr), ErrorCode::unsupported);
  });
  check_error(graph.get(), ErrorCode::unsupported, "a graph cannot hold it");
  runtime.shutdown();
  check_error(signal_cuda_stream(gpu, nullptr), ErrorCode::shut_down);
}

TEST_CASE("A mock that only counts memory has none to export", "[interop]") {
  Runtime runtime;
  const testing::Controller mock(runtime, {.shapes_only = true});
  const Device gpu = runtime.open().value();
  check_error(to_dlpack(gpu, gpu.zeros<float>({4})).get(), ErrorCode::unsupported, "shapes_only");
}

TEST_CASE_METHOD(Lender, "An isolated device shares nothing with other code", "[interop]") {
  const Device apart = runtime.open(isolated()).value();
  DLManagedTensor given = described();
  const Tensor<float> x = apart.zeros<float>({1});
  const char* text = "the device is isolated";
  check_error(borrow(apart, values.data(), {2}, counted()), ErrorCode::unsupported, text);
  check_error(from_dlpack<float>(apart, DLPackTensor(&given)), ErrorCode::unsupported, text);
  check_error(to_dlpack(apart, x).get(), ErrorCode::unsupported, text);
  check_error(to_dlpack(apart, x, nullptr), ErrorCode::unsupported, text);
  check_error(wait_for_cuda_stream(apart, nullptr), ErrorCode::unsupported, text);
  check_error(signal_cuda_stream(apart, nullptr), ErrorCode::unsupported, text);
  CHECK(settled_deletions() == 2);
}

}  // namespace
}  // namespace cuactor::test::interop_tests
