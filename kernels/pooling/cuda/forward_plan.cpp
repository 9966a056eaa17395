// A global pool has few windows, each of a whole image, which alone would leave most of a GPU idle.
// It runs as the reduction that it is, since that can cut the windows into pieces.

#include <memory>
#include <string>
#include <utility>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/general_pooling/general_pooling.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

bool is_global_pool(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const Window window = arguments.parameters<PoolParameters>().window;
  bool is_global = dtypes::floating.contains(x.dtype) && !needs_general_pool(arguments);
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    is_global = is_global && window.size[axis] == x.shape[axis + 2] && window.before[axis] == 0 &&
                window.after[axis] == 0;
  }
  return is_global;
}

Arguments global_pool_as_reduction(const Arguments& arguments) {
  const auto pool = arguments.parameters<PoolParameters>();
  ReduceParameters reduction{.keep_axes = 1,
                             .blend = pool.blend,
                             .op = pool.mode == PoolMode::max ? ReduceOp::max : ReduceOp::mean};
  for (std::int64_t axis = 2; axis < std::ssize(arguments.tensors[0].shape); ++axis) {
    reduction.axes.push_back(axis);
  }
  return {{arguments.tensors[0], arguments.tensors[1]}, bytes_of(reduction)};
}

class GlobalPoolPlan final : public Plan {
 public:
  explicit GlobalPoolPlan(std::unique_ptr<Plan> reduction) : reduction_(std::move(reduction)) {}

  [[nodiscard]] std::string route() const override {
    return reduction_->route() + ", as a reduction";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return reduction_->workspace_bytes();
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    return reduction_->run(stream, global_pool_as_reduction(arguments), workspace);
  }

 private:
  std::unique_ptr<Plan> reduction_;
};

class WindowPoolPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "own kernel"; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return pool_on_cuda(stream, arguments);
  }
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_pool_on_cuda(Context& context, const Arguments& arguments) {
  if (!is_global_pool(arguments)) {
    return std::unique_ptr<Plan>(std::make_unique<WindowPoolPlan>());
  }
  Result<std::unique_ptr<Plan>> reduction =
      build_reduce_on_cuda(context, global_pool_as_reduction(arguments));
  CUACTOR_TRY(reduction);
  return std::unique_ptr<Plan>(std::make_unique<GlobalPoolPlan>(std::move(*reduction)));
}

}  // namespace cuactor::detail
