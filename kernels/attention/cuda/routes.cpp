// Chooses how a GPU runs attention.

#include <string>

#include <cuactor/kernels/attention/attention.hpp>
#include <cuactor/kernels/attention/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>

namespace cuactor::detail {
namespace attention {
namespace {

class OwnPlan final : public Plan {
 public:
  explicit OwnPlan(const Problem& p) : shares_(key_shares_for(p)) {
    const auto partial = [&](std::int64_t columns) {
      return TensorView{Layout::packed({p.batches, p.heads * shares_, p.queries, columns}), nullptr,
                        p.q.dtype == DType::f64 ? DType::f64 : DType::f32};
    };
    y_ = partial(p.y.columns());
    statistics_ = partial(2);
  }

  [[nodiscard]] std::string route() const override {
    return shares_ == 1 ? "own kernel" : "own kernel, keys shared out";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return shares_ == 1 ? 0 : aligned_size(y_.bytes()) + statistics_.bytes();
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    if (shares_ == 1) {
      return attend_on_cuda(stream, arguments);
    }
    KeyShares shares{shares_, Operand::of(y_), Operand::of(statistics_)};
    shares.y.data = workspace;
    shares.statistics.data = after(workspace, aligned_size(y_.bytes()));
    return enqueue_in_shares(stream, Problem(arguments), shares);
  }

 private:
  std::int64_t shares_;
  TensorView y_;
  TensorView statistics_;
};

}  // namespace
}  // namespace attention

Result<void> attend_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return enqueue_own_kernels(stream, attention::Problem(arguments), attention::Work::everything);
}

Result<std::unique_ptr<Plan>> plan_attention_on_cuda(Context& context, const Arguments& arguments) {
  const auto own = [&]() -> Result<std::unique_ptr<Plan>> {
    return std::make_unique<attention::OwnPlan>(attention::Problem(arguments));
  };
  return first_route(context,
                     {{"cuDNN", [&] { return attention::plan_with_cudnn(context, arguments); }},
                      {"own kernel", own}});
}

}  // namespace cuactor::detail
