// DLPack's versioned struct, and the read-only tensors that it brings.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/service/copy_between.hpp>
#include <cuactor/service/dlpack.hpp>
#include <cuactor/service/dlpack_abi.hpp>

#include "support/streams.hpp"

namespace cuactor::test::versioned_dlpack_tests {
namespace {

using Floats = std::vector<float>;

static_assert(offsetof(DLManagedTensorVersioned, deleter) == 16 &&
              offsetof(DLManagedTensorVersioned, flags) == 24 &&
              offsetof(DLManagedTensorVersioned, dl_tensor) == 32);

template <class T>
void check_read_only(const Result<T>& result) {
  check_error(result, ErrorCode::invalid_argument, "read-only");
}

/// A mock device, and another library's tensor that outlives it.
struct Producer {
  Result<Tensor<float>> lend() { return from_dlpack<float>(gpu, DLPackVersionedTensor(&given)); }

  Floats values{1, 2, 3, 4};
  std::int64_t size = 4;
  std::atomic<int> deleted{0};
  DLManagedTensorVersioned given{
      {1, 0},
      &deleted,
      [](DLManagedTensorVersioned* self) { ++*static_cast<std::atomic<int>*>(self->manager_ctx); },
      0,
      {values.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, nullptr, 0}};
  Runtime runtime;
  Device gpu = runtime.open({.backend = Backend::mock}).value();
};

/// A read-only tensor that holds 1, 2, 3 and 4, over the memory of one that is not.
struct ReadOnly : TestDevice {
  Tensor<float> owner = gpu.upload<float>({4}, {1, 2, 3, 4});
  Tensor<float> x =
      from_dlpack<float>(gpu, to_dlpack_versioned(gpu, owner, {.read_only = true}).get().value())
          .value();
};

TEST_CASE_METHOD(Producer, "A versioned tensor comes in whatever its minor version", "[interop]") {
  given.version.minor = 99;
  given.flags = ~detail::dlpack_read_only;
  CHECK(succeeds(gpu.send(Fill<float>{lend().value(), 7})));
  CHECK(values == Floats{7, 7, 7, 7});
  CHECK(eventually([&] { return deleted == 1; }));
}

TEST_CASE_METHOD(Producer, "Another major version is deleted unread", "[interop]") {
  given.version.major = GENERATE(0, 2);
  given.dl_tensor.ndim = -1;
  check_error(lend(), ErrorCode::unsupported, "but only major version 1 is known");
  CHECK(deleted == 1);
  check_error(from_dlpack<float>(gpu, DLPackVersionedTensor()), ErrorCode::invalid_argument,
              "is null");
}

TEST_CASE_METHOD(Producer, "Memory that came in read-only stays so in later borrows", "[interop]") {
  given.flags = detail::dlpack_read_only;
  const Tensor<float> x = GENERATE(false, true)
                              ? lend().value()
                              : borrow(gpu, values.data(), {4}, {.read_only = true}).value();
  const Tensor<float> part = borrow(gpu, &values[1], {1}).value();
  check_read_only(gpu.send(Fill<float>{x, 0}).get());
  check_read_only(gpu.send(Fill<float>{part.buffer().view({4}), 0}).get());
  CHECK(read(gpu, x) == Floats{1, 2, 3, 4});
}

TEST_CASE_METHOD(ReadOnly, "No request writes a read-only tensor, and a refusal leaves it readable",
                 "[device][in-process][interop]") {
  CHECK(x.is_read_only());
  for (const Tensor<float>& view :
       {x, x.slice(0, 1, 3), x.reshape({2, 2}).permute({1, 0}), x.buffer().view({2}, {2}, 1)}) {
    check_read_only(gpu.send(Fill<float>{view, 0}).get());
  }
  check_read_only(gpu.send(Add<float>{x, x, x}).get());
  check_read_only(gpu.send(CopyFromHost<float>{Floats(4), x}).get());
  const Device other = runtime.open({.backend = Backend::mock}).value();
  check_read_only(copy_between(other, other.zeros<float>({4}), gpu, x).get());
  CHECK(read(gpu, x) == Floats{1, 2, 3, 4});

  CHECK_FALSE(owner.is_read_only());
  gpu.send(Add<float>{x, x, owner});
  CHECK(read(gpu, x) == Floats{2, 4, 6, 8});
}

TEST_CASE_METHOD(ReadOnly, "A graph may read a read-only tensor, but not write it",
                 "[device][in-process][interop]") {
  check_read_only(gpu.record_graph([&](const Recorder& to) { to.send(Fill<float>{x, 0}); }).get());

  const Tensor<float> in = gpu.zeros<float>({4});
  const Tensor<float> out = gpu.zeros<float>({4});
  const Graph graph =
      gpu.record_graph([&](const Recorder& to) { to.send(Add<float>{in, in, out}); }).get().value();
  check_read_only(gpu.send(graph.rebind(out, x)).get());
  check_read_only(gpu.send(graph.rebind(in, owner).rebind(out, x)).get());
  check_read_only(
      gpu.record_graph([&](const Recorder& to) { to.send(graph.rebind(out, x)); }).get());
  CHECK(succeeds(gpu.send(graph.rebind(in, x))));
  CHECK(read(gpu, out) == Floats{2, 4, 6, 8});
}

TEST_CASE_METHOD(ReadOnly, "A read-only tensor goes out only in the struct that can say so",
                 "[device][in-process][interop]") {
  check_read_only(to_dlpack(gpu, x).get());
  check_read_only(to_dlpack(gpu, x, nullptr));
  CHECK(to_dlpack_versioned(gpu, x).get().value()->flags == 1);
  CHECK(to_dlpack_versioned(gpu, x.slice(0, 0, 1), nullptr).value()->flags == 1);
  CHECK(to_dlpack_versioned(gpu, owner, nullptr, {.read_only = true}).value()->flags == 1);

  DLPackVersionedTensor out = to_dlpack_versioned(gpu, owner).get().value();
  CHECK((out->version.major == 1 && out->flags == 0 && out->dl_tensor.shape[0] == 4));
  x = owner = {};
  CHECK(gpu.statistics().live_bytes > 0);
  out.reset();
  CHECK(eventually([&] { return gpu.statistics().live_bytes == 0; }));
}

}  // namespace
}  // namespace cuactor::test::versioned_dlpack_tests
