#include <cmath>
#include <limits>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/convolution/cuda/fused_trial.hpp>
#include <cuactor/kernels/core/workspace.hpp>

namespace cuactor::detail {
namespace {

/// Copies between the device and the stack, and waits.
Result<void> copy_now(CudaStream& stream, void* to, const void* from, std::size_t bytes) {
  CUACTOR_TRY(stream.synchronize());
  CUACTOR_TRY(check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream.handle()),
                    "cudaMemcpyAsync"));
  return stream.synchronize();
}

Result<void> store(CudaStream& stream, void* address, DType dtype, double value) {
  return visit_floating(dtype, [&]<class T>() {
    const T element = convert<T>(value);
    return copy_now(stream, address, &element, sizeof element);
  });
}

Result<double> load(CudaStream& stream, const void* address, DType dtype) {
  return visit_floating(dtype, [&]<class T>() -> Result<double> {
    T element{};
    CUACTOR_TRY(copy_now(stream, &element, address, sizeof element));
    return convert<double>(element);
  });
}

/// With room for a rounding to bf16, the coarsest dtype.
bool agrees_with(double got, double wanted) {
  if (std::isfinite(wanted)) {
    return std::abs(got - wanted) <= std::abs(wanted) / 128;
  }
  return std::isnan(wanted) ? std::isnan(got) : got == wanted;
}

}  // namespace

// cuDNN promises to keep NaN only in its slowest engine, clips ReLU at the largest float, and does
// not say which engines let the residual be y. With x and w zero, y's first element shows all
// three. cuBLASLt says no more.
Result<void> FusedTrial::run(Context& context) const {
  const Result<std::shared_ptr<CudaStream>> borrowed = as_cuda(context).borrow_build_stream();
  CUACTOR_TRY(borrowed);
  CudaStream& stream = **borrowed;
  const std::size_t bias_place = aligned_size(input_bytes);
  const std::size_t y_place = bias_place + aligned_size(bias_bytes);
  const std::size_t workspace_place = y_place + aligned_size(y_bytes);
  const Result<Memory> scratch =
      context.memory().allocate_for_trial(workspace_place + workspace_bytes, stream);
  CUACTOR_TRY(scratch);
  void* zeros = scratch->get();
  void* bias = after(zeros, bias_place);
  void* y = after(zeros, y_place);

  const auto try_values = [&]() -> Result<void> {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    constexpr double residual = 2;
    CUACTOR_TRY(stream.zero(zeros, workspace_place));
    for (const double value : {1.0, -3.5, std::nan(""), infinity, -infinity}) {
      CUACTOR_TRY(store(stream, bias, dtype, value));
      CUACTOR_TRY(store(stream, y, dtype, residual));
      CUACTOR_TRY(enqueue(stream, zeros, bias, y, after(zeros, workspace_place)));
      const Result<double> got = load(stream, y, dtype);
      CUACTOR_TRY(got);
      const double wanted = activate(activation, has_residual ? value + residual : value);
      if (!agrees_with(*got, wanted)) {
        return failure(ErrorCode::unsupported, "{} gives {} for {}", engine, *got, wanted);
      }
    }
    return {};
  };
  Result<void> verdict = try_values();
  // The scratch memory may go only when the device is done with it.
  CUACTOR_TRY(stream.synchronize());
  return verdict;
}

}  // namespace cuactor::detail
