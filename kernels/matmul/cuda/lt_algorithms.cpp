// Which of cuBLASLt's algorithms an `LtProduct` runs.

#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/timing.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>

namespace cuactor::detail {
namespace {

/// What NVIDIA recommends for Hopper, and more than older GPUs need.
constexpr std::uint64_t max_workspace_bytes = std::uint64_t{32} << 20U;
constexpr std::size_t algorithms_to_time = 16;

template <class Value>
Result<void> set(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t name,
                 Value value) {
  return check(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof(Value)),
               "cublasLtMatmulPreferenceSetAttribute");
}

}  // namespace

Result<LtProduct::Algorithms> LtProduct::find_algorithms(CudaStream& stream, const Product& product,
                                                         const PlanOptions& options) {
  const Result<cublasLtHandle_t> handle = stream.libraries().cublas_lt();
  CUACTOR_TRY(handle);
  cublasLtMatmulPreference_t preference = nullptr;
  CUACTOR_TRY(check(cublasLtMatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate"));
  const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
  CUACTOR_TRY(set(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                  std::min<std::uint64_t>(max_workspace_bytes, options.workspace_limit)));
  // The other schemes round the partial sums of a split K to y's type. This one also adds them in
  // a fixed order, so every algorithm is deterministic.
  CUACTOR_TRY(set(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                  std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));
  for (const auto& [name, view] :
       {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &product.b},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &product.a},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &product.y},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &product.y}}) {
    CUACTOR_TRY(set(preference, name, batch_alignment(*view)));
  }
  Algorithms algorithms(options.time_engines && !options.deterministic ? algorithms_to_time : 1);
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      *handle, operation_.get(), b_.get(), a_.get(), y_.get(), y_.get(), preference,
      static_cast<int>(algorithms.size()), algorithms.data(), &found);
  // It reports some layouts that it cannot take as invalid, rather than as not supported.
  if (status != CUBLAS_STATUS_INVALID_VALUE) {
    CUACTOR_TRY(check(status, "cublasLtMatmulAlgoGetHeuristic"));
  }
  algorithms.resize(status == CUBLAS_STATUS_SUCCESS ? static_cast<std::size_t>(found) : 0);
  std::erase_if(algorithms, [](const auto& one) { return one.state != CUBLAS_STATUS_SUCCESS; });
  if (algorithms.empty()) {
    return failure(ErrorCode::unsupported, "cuBLASLt has no algorithm");
  }
  return algorithms;
}

Result<void> LtProduct::choose_fastest(Context& context, const Product& product, bool relu,
                                       const Algorithms& algorithms) {
  std::vector<std::string> names(algorithms.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    names[index] = fmt::format("algorithm {}", index);
  }
  const std::vector tensors{product.a, product.b, product.y, product.bias};
  const auto trial = [&](CudaStream& stream, std::vector<TensorView>& scratch, void* workspace) {
    return run(stream, {scratch[0], scratch[1], scratch[2], scratch[3], {}, product.blend},
               workspace);
  };
  const Result<Timings::Choice> choice = context.timings().choose(
      fmt::format("cuBLASLt {} {} {}", describe_for_timing(tensors), product.blend.beta != 0, relu),
      names, [&](std::size_t index) {
        choice_ = algorithms[index];
        return time_on_scratch(context, tensors, workspace_bytes(), trial);
      });
  CUACTOR_TRY(choice);
  choice_ = algorithms[choice->fastest.value_or(0)];
  timing_notes_ = {"other algorithms, " + choice->report};
  return {};
}

}  // namespace cuactor::detail
