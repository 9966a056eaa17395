// A matmul takes the first route that works: our kernel for few rows; cuBLASLt, with only some
// tensors repacked; cuBLASLt, with all of them repacked; our general kernel.

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/epilogue/cuda/epilogue.hpp>
#include <cuactor/kernels/matmul/cuda/few_rows.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>
#include <cuactor/kernels/matmul/cuda/repacked_operands.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>

namespace cuactor::detail {
namespace {

class LtPlan final : public Plan {
 public:
  LtPlan(RepackedOperands repacked, LtProduct product, bool repacks_all)
      : repacked_(std::move(repacked)), product_(std::move(product)), repacks_all_(repacks_all) {
    passed_over = product_.timing_notes();
  }

  [[nodiscard]] std::string route() const override {
    std::string route = "cuBLASLt";
    if (product_.calls() > 1) {
      route += fmt::format(" in {} calls", product_.calls());
    }
    if (const std::string names = repacked_.names(); !names.empty()) {
      route += ", repacking " + (repacks_all_ ? "all" : names);
    }
    return repacked_.keeps_sums() ? route + ", own epilogue" : route;
  }

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacked_.bytes() + product_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Product given = Product::of(arguments);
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
    return product.y.data == given.y.data ? Result<void>{}
                                          : enqueue_copy(stream, product.y, given.y);
  }

 private:
  RepackedOperands repacked_;
  LtProduct product_;
  bool repacks_all_;
};

class OwnPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "own kernel"; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return multiply_on_cuda(stream, Product::of(arguments));
  }
};

Result<std::unique_ptr<Plan>> build_lt_plan(Context& context, const Product& product,
                                            bool repack_all) {
  if (MatrixLayout::of(product.a).columns == 0) {
    return failure(ErrorCode::unsupported, "K is 0");
  }
  Result<RepackedOperands> repacked =
      RepackedOperands::of(product, repack_all, context.plan_options().workspace_limit);
  CUACTOR_TRY(repacked);
  Result<LtProduct> made = LtProduct::make(context, repacked->apply(product, nullptr).simplified());
  CUACTOR_TRY(made);
  return std::make_unique<LtPlan>(std::move(*repacked), std::move(*made), repack_all);
}

}  // namespace

Result<std::unique_ptr<Plan>> build_matmul_on_cuda(Context& context, const Arguments& arguments) {
  const Product product = Product::of(arguments);
  std::vector<Route> routes{
      {"cuBLASLt", [&] { return build_lt_plan(context, product, false); }},
      {"cuBLASLt, repacking all", [&] { return build_lt_plan(context, product, true); }},
      {"own kernel", [] { return std::make_unique<OwnPlan>(); }}};
  if (has_few_rows(product)) {
    routes.insert(routes.begin(),
                  {few_rows_route, [&] { return build_few_rows_plan(context, product); }});
  }
  return first_route(context, routes);
}

}  // namespace cuactor::detail
