// Chooses how a GPU runs attention.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/attention/attention.hpp>
#include <cuactor/kernels/attention/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/attention/cuda/flash.hpp>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/attention/cuda/products_plan.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>

namespace cuactor::detail {
namespace attention {
namespace {

constexpr const char* plain_route = "own kernel";
constexpr const char* flash_route = "own kernel, tensor cores";

class OwnPlan final : public Plan {
 public:
  /// With a `split` it runs on tensor cores.
  OwnPlan(const Problem& p, std::optional<flash::Split> split) : split_(split) {
    if (!split) {
      shares_ = key_shares_for(p);
    } else if (!split->in_cluster) {
      shares_ = split->blocks;
    }
    const auto partial = [&](std::int64_t columns) {
      return TensorView{Layout::packed({p.batches, p.heads * shares_, p.queries, columns}), nullptr,
                        p.q.dtype == DType::f64 ? DType::f64 : DType::f32};
    };
    y_ = partial(p.y.columns());
    statistics_ = partial(2);
  }

  [[nodiscard]] std::string route() const override {
    return std::string(split_ ? flash_route : plain_route) +
           (shares_ == 1 ? "" : ", keys shared out");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return shares_ == 1 ? 0 : aligned_size(y_.bytes()) + statistics_.bytes();
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Problem p(arguments);
    KeyShares shares{1, p.y, p.log_sum_exp};
    if (shares_ > 1) {
      shares = {shares_, Operand::of(y_), Operand::of(statistics_)};
      shares.y.data = workspace;
      shares.statistics.data = after(workspace, aligned_size(y_.bytes()));
    }
    if (split_) {
      return flash::enqueue(stream, arguments, *split_, shares);
    }
    return shares_ == 1 ? enqueue_own_kernels(stream, p) : enqueue_in_shares(stream, p, shares);
  }

 private:
  std::optional<flash::Split> split_;
  /// Those that are merged in the workspace.
  std::int64_t shares_ = 1;
  TensorView y_;
  TensorView statistics_;
};

Result<std::unique_ptr<Plan>> plan_own_kernels(const Arguments& arguments, bool tensor_cores) {
  const Problem p(arguments);
  std::optional<flash::Split> split;
  if (tensor_cores) {
    split = flash::split_for(p);
    CUACTOR_TRY(flash::prepare(arguments, *split));
  }
  return std::make_unique<OwnPlan>(p, split);
}

}  // namespace
}  // namespace attention

Result<void> attend_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const attention::Problem p(arguments);
  const attention::flash::Split split = attention::flash::unshared(p);
  const Result<void> ready = attention::flash::prepare(arguments, split);
  if (!ready && ready.error().code != ErrorCode::unsupported) {
    return ready.error();
  }
  return ready ? attention::flash::enqueue(stream, arguments, split, {1, p.y, p.log_sum_exp})
               : attention::enqueue_own_kernels(stream, p);
}

Result<std::unique_ptr<Plan>> plan_attention_on_cuda(Context& context, const Arguments& arguments) {
  std::vector<Route> routes{
      {"cuDNN", [&] { return attention::plan_with_cudnn(context, arguments); }},
      {attention::flash_route, [&] { return attention::plan_own_kernels(arguments, true); }},
      {attention::products_route,
       [&] { return attention::plan_with_products(context, arguments); }},
      {attention::plain_route, [&] { return attention::plan_own_kernels(arguments, false); }}};
  if (attention::flash::suits_better_than_cudnn(arguments)) {
    std::swap(routes[0], routes[1]);
  }
  return first_route(context, routes);
}

}  // namespace cuactor::detail
