#include <cuactor/base/status.hpp>
#include <cuactor/models/precision/precision.hpp>

namespace cuactor::detail::ir {

Result<PrecisionPlan> plan_precision(const ModelFile& /*file*/, DType dtype) {
  if (dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16) {
    return invalid("dtype is {}, but must be f32, f16 or bf16", to_string(dtype));
  }
  return PrecisionPlan{.dtype = dtype};
}

}  // namespace cuactor::detail::ir
