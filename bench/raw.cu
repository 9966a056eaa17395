#include <stdexcept>

#include <cuda_runtime.h>
#include <cudnn.h>

#include "raw.hpp"

#define COMPILED_AND_QUOTED(...) \
  __VA_ARGS__                    \
  constexpr const char* kernel_source = #__VA_ARGS__;

namespace cuactor::bench {
namespace {

// clang-format off
COMPILED_AND_QUOTED(
  __global__ void add_block(const float* a, const float* b, float* y) {
    y[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
  }
  __global__ void multiply_block(const float* a, const float* b, float* y) {
    y[threadIdx.x] = a[threadIdx.x] * b[threadIdx.x];
  }
)
// clang-format on

/// The kernel that runs a `Fill`.
__global__ void fill_flat(float* to, float value, std::int64_t count) {
  for (std::int64_t index = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; index < count;
       index += std::int64_t{gridDim.x} * blockDim.x) {
    to[index] = value;
  }
}

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(status));
  }
}

cudaStream_t handle(const std::shared_ptr<void>& stream) {
  return static_cast<cudaStream_t>(stream.get());
}

}  // namespace

const char* raw_kernel_source() {
  return kernel_source;
}

std::shared_ptr<float> raw_device_floats(std::size_t count) {
  float* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(float)));
  return {memory, cudaFree};
}

std::shared_ptr<float> raw_pinned_floats(std::size_t count) {
  float* memory = nullptr;
  check(cudaMallocHost(&memory, count * sizeof(float)));
  return {memory, cudaFreeHost};
}

void RawGraph::copy_capture(void* stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t captured = nullptr;
  check(cudaStreamGetCaptureInfo(static_cast<cudaStream_t>(stream), &status, nullptr, &captured));
  cudaGraph_t copy = nullptr;
  check(cudaGraphClone(&copy, captured));
  graph_.reset(copy, cudaGraphDestroy);
}

void RawGraph::instantiate() {
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, static_cast<cudaGraph_t>(graph_.get()), 0));
  executable_.reset(executable, cudaGraphExecDestroy);
}

RawStream::RawStream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_.reset(stream, cudaStreamDestroy);
}

void RawStream::fill(float* to, float value) const {
  fill_flat<<<1, tiny, 0, handle(stream_)>>>(to, value, tiny);
}

void RawStream::add(const float* a, const float* b, float* y) const {
  add_block<<<1, tiny, 0, handle(stream_)>>>(a, b, y);
}

void RawStream::multiply(const float* a, const float* b, float* y) const {
  multiply_block<<<1, tiny, 0, handle(stream_)>>>(a, b, y);
}

void RawStream::copy(void* to, const void* from, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle(stream_)));
}

void RawStream::launch(const RawGraph& graph) const {
  check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph.executable_.get()), handle(stream_)));
}

void RawStream::synchronize() const {
  check(cudaStreamSynchronize(handle(stream_)));
}

std::vector<float> RawStream::read(const float* from, std::size_t count) const {
  std::vector<float> values(count);
  copy(values.data(), from, count * sizeof(float));
  synchronize();
  return values;
}

Versions loaded_versions() {
  Versions versions{.cudnn = cudnnGetVersion()};
  check(cudaRuntimeGetVersion(&versions.cuda));
  return versions;
}

}  // namespace cuactor::bench
