#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/epilogue/cuda/epilogue.hpp>
#include <cuactor/kernels/matmul/cuda/lt_plan.hpp>

namespace cuactor::detail {

Result<std::unique_ptr<LtPlan>> LtPlan::build(Context& context, const Product& product,
                                              AlsoRepack also) {
  if (MatrixLayout::of(product.a).columns == 0) {
    return failure(ErrorCode::unsupported, "K is 0");
  }
  Result<RepackedOperands> repacked = RepackedOperands::of(product, also);
  CUACTOR_TRY(repacked);
  Result<LtProduct> made = LtProduct::make(context, repacked->apply(product, nullptr).simplified());
  CUACTOR_TRY(made);
  return std::make_unique<LtPlan>(std::move(*repacked), std::move(*made), also == AlsoRepack::all);
}

LtPlan::LtPlan(RepackedOperands repacked, LtProduct product, bool repacks_all)
    : repacked_(std::move(repacked)), product_(std::move(product)), repacks_all_(repacks_all) {
  passed_over = product_.timing_notes();
}

std::string LtPlan::route() const {
  std::string route = "cuBLASLt";
  if (product_.calls() > 1) {
    route += fmt::format(" in {} calls", product_.calls());
  }
  if (const std::string names = repacked_.names(); !names.empty()) {
    route += ", repacking " + (repacks_all_ ? "all" : names);
  }
  return repacked_.keeps_sums() ? route + ", own epilogue" : route;
}

Result<void> LtPlan::multiply(DeviceStream& stream, const Product& given, void* workspace) {
  CUACTOR_TRY(repacked_.load(stream, given, workspace));
  Product product = repacked_.apply(given, workspace);
  CUACTOR_TRY(product_.run(as_cuda(stream), product, after(workspace, repacked_.bytes())));
  if (repacked_.keeps_sums()) {
    product.y.shape = given.y.shape;
    return enqueue_epilogue(stream, {.y = given.y,
                                     .sums = product.y,
                                     .bias = repacked_.bias(given, workspace),
                                     .bias_axis = given.y.rank() - 1,
                                     .residual = {{}, nullptr, given.y.dtype, false},
                                     .activation = given.activation,
                                     .blend = given.blend});
  }
  if (!product.activation.is_identity()) {
    CUACTOR_TRY(activate_on_cuda(stream, product.y, product.activation));
  }
  return product.y.data == given.y.data ? Result<void>{} : enqueue_copy(stream, product.y, given.y);
}

}  // namespace cuactor::detail
