#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/matmul/cuda/lt_plan.hpp>
#include <cuactor/kernels/matmul/cuda/odd_columns.hpp>

namespace cuactor::detail {
namespace {

std::int64_t count_last_columns(const Product& product) {
  return MatrixLayout::of(product.y).columns % full_width<Half>;
}

std::int64_t count_main_columns(const Product& product) {
  return MatrixLayout::of(product.y).columns - count_last_columns(product);
}

Product with_columns(Product product, std::int64_t first, std::int64_t count) {
  for (TensorView* view : {&product.b, &product.y, &product.bias}) {
    if (view->present) {
      const std::size_t axis = view->rank() - 1;
      view->shape[axis] = count;
      view->data = static_cast<std::byte*>(view->data) +
                   (first * view->strides[axis] * static_cast<std::int64_t>(size_of(view->dtype)));
    }
  }
  return product;
}

class OddColumnsPlan final : public Plan {
 public:
  OddColumnsPlan(std::unique_ptr<LtPlan> main, std::unique_ptr<LtPlan> last)
      : main_(std::move(main)), last_(std::move(last)) {
    passed_over = main_->passed_over;
  }

  [[nodiscard]] std::string route() const override { return odd_columns_route; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return std::max(main_->workspace_bytes(), last_->workspace_bytes());
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Product product = Product::of(arguments);
    const std::int64_t cut = count_main_columns(product);
    CUACTOR_TRY(main_->multiply(stream, with_columns(product, 0, cut), workspace));
    return last_->multiply(stream, with_columns(product, cut, count_last_columns(product)),
                           workspace);
  }

 private:
  std::unique_ptr<LtPlan> main_;
  std::unique_ptr<LtPlan> last_;
};

}  // namespace

bool has_odd_columns(const Product& product) {
  // With a short K, the copy of y costs more than the slow kernel does.
  constexpr std::int64_t least_depth = 256;
  // The slow kernel takes about as long for a few rows as for a whole tile of them.
  constexpr std::int64_t tile_rows = 128;
  constexpr double least_products = 0x1p32;
  const MatrixLayout a = MatrixLayout::of(product.a);
  const std::int64_t columns = MatrixLayout::of(product.y).columns;
  const double products = static_cast<double>(std::max(a.rows, tile_rows)) *
                          static_cast<double>(a.columns) * static_cast<double>(columns);
  return columns % 2 == 1 && columns > tile_rows && a.columns >= least_depth &&
         products >= least_products && product.has_vectors_along_depth();
}

Result<std::unique_ptr<Plan>> build_odd_columns_plan(Context& context, const Product& product) {
  Result<std::unique_ptr<LtPlan>> main =
      LtPlan::build(context, with_columns(product, 0, count_main_columns(product)), AlsoRepack::y);
  CUACTOR_TRY(main);
  // The cut is at a multiple of 16 bytes, so the first columns are aligned as the last are.
  Result<std::unique_ptr<LtPlan>> last = LtPlan::build(
      context, with_columns(product, 0, count_last_columns(product)), AlsoRepack::none);
  CUACTOR_TRY(last);
  auto plan = std::make_unique<OddColumnsPlan>(std::move(*main), std::move(*last));
  if (plan->workspace_bytes() > context.plan_options().workspace_limit) {
    return failure(ErrorCode::unsupported, "the copy of y exceeds the workspace limit");
  }
  return std::unique_ptr<Plan>(std::move(plan));
}

}  // namespace cuactor::detail
