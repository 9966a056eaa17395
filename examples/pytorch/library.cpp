// C functions over cuactor, for round_trip.py to call with PyTorch's tensors and streams.

#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <utility>

#include <cuactor/cuactor.hpp>

using namespace cuactor;

namespace {

struct Session {
  explicit Session(Backend backend) : gpu(runtime.open({.backend = backend}).value()) {}
  Runtime runtime;
  Device gpu;
};

thread_local std::string last_error;

/// No exception may leave a C function. A null result means that `example_error` has its message.
template <class Function>
auto or_null(const Function& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    last_error = error.what();
    return nullptr;
  }
}

}  // namespace

extern "C" {

const char* example_error() {
  return last_error.c_str();
}

void* example_open(bool mock) {
  return or_null([&] { return new Session(mock ? Backend::mock : Backend::cuda); });
}

void example_close(void* session) {
  delete static_cast<Session*>(session);
}

std::size_t example_live_bytes(void* session) {
  return static_cast<Session*>(session)->gpu.statistics().live_bytes;
}

/// Gives a @ b in a new tensor, and doubles a in place afterwards. It takes both over, follows the
/// stream `producer`, and makes the stream `consumer` follow. It does not wait for the GPU.
DLManagedTensor* example_multiply(void* session, DLManagedTensor* given_a, DLManagedTensor* given_b,
                                  CUstream_st* producer, CUstream_st* consumer) {
  DLPackTensor left(given_a);
  DLPackTensor right(given_b);
  return or_null([&] {
    const Device& gpu = static_cast<Session*>(session)->gpu;
    const Tensor<float> a = from_dlpack<float>(gpu, std::move(left), producer).value();
    const Tensor<float> b = from_dlpack<float>(gpu, std::move(right), producer).value();

    Matmul<float> product{.a = a, .b = b};
    product.y = gpu.uninitialized<float>(product.output_shape().value());
    gpu.send(product);
    gpu.send(Add<float>{.a = a, .b = a, .y = a});
    return to_dlpack(gpu, product.y, consumer).value().release();
  });
}

/// Gives x + x in the versioned struct, and takes x over. With `in_place` the sum goes into x,
/// which fails if x is read-only. With `read_only` the result is marked so. It waits for the GPU.
DLManagedTensorVersioned* example_twice(void* session, DLManagedTensorVersioned* given,
                                        bool in_place, bool read_only) {
  DLPackVersionedTensor owned(given);
  return or_null([&] {
    const Device& gpu = static_cast<Session*>(session)->gpu;
    const Tensor<float> x = from_dlpack<float>(gpu, std::move(owned), nullptr).value();
    const Tensor<float> y = in_place ? x : gpu.uninitialized<float>(x.shape());
    gpu.send(Add<float>{.a = x, .b = x, .y = y}).get().value();
    return to_dlpack_versioned(gpu, y, {.read_only = read_only}).get().value().release();
  });
}

}  // extern "C"
