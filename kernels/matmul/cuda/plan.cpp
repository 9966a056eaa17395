// A matmul takes the first route that works: a special one for its shape, if there is one;
// cuBLASLt, with only some tensors repacked; cuBLASLt, with all of them repacked; our general
// kernel.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/matmul/cuda/few_rows.hpp>
#include <cuactor/kernels/matmul/cuda/lt_plan.hpp>
#include <cuactor/kernels/matmul/cuda/odd_columns.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>

namespace cuactor::detail {
namespace {

class OwnPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "own kernel"; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return multiply_on_cuda(stream, Product::of(arguments));
  }
};

Result<std::unique_ptr<Plan>> build_lt_plan(Context& context, const Product& product,
                                            AlsoRepack also) {
  Result<std::unique_ptr<LtPlan>> plan = LtPlan::build(context, product, also);
  CUACTOR_TRY(plan);
  return std::unique_ptr<Plan>(std::move(*plan));
}

}  // namespace

Result<std::unique_ptr<Plan>> build_matmul_on_cuda(Context& context, const Arguments& arguments) {
  const Product product = Product::of(arguments);
  std::vector<Route> routes{
      {"cuBLASLt", [&] { return build_lt_plan(context, product, AlsoRepack::none); }},
      {"cuBLASLt, repacking all", [&] { return build_lt_plan(context, product, AlsoRepack::all); }},
      {"own kernel", [] { return std::make_unique<OwnPlan>(); }}};
  if (has_odd_columns(product)) {
    routes.insert(routes.begin(),
                  {odd_columns_route, [&] { return build_odd_columns_plan(context, product); }});
  }
  if (has_few_rows(product)) {
    routes.insert(routes.begin(),
                  {few_rows_route, [&] { return build_few_rows_plan(context, product); }});
  }
  return first_route(context, routes);
}

}  // namespace cuactor::detail
