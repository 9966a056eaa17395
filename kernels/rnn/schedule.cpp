#include <algorithm>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/plan_cache.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>
#include <cuactor/kernels/rnn/jobs.hpp>
#include <cuactor/kernels/rnn/schedule.hpp>

namespace cuactor::detail::rnn {
namespace {

bool has_elements(const TensorView& view) {
  return view.present && view.count() > 0;
}

class PassPlan final : public Plan {
 public:
  PassPlan(Pass pass, Plans plans, std::size_t own_bytes)
      : pass_(pass), plans_(std::move(plans)), own_bytes_(own_bytes) {
    std::set<std::string> reasons;
    for (const auto& [key, plan] : plans_) {
      plan_bytes_ = std::max(plan_bytes_, plan->workspace_bytes());
      reasons.insert(plan->passed_over.begin(), plan->passed_over.end());
    }
    passed_over.assign(reasons.begin(), reasons.end());
  }

  [[nodiscard]] std::string route() const override {
    std::set<std::string> routes;
    for (const auto& [key, plan] : plans_) {
      routes.insert(plan->route());
    }
    std::string route = "own cell kernels";
    for (const std::string& other : routes) {
      route += "; " + other;
    }
    return route;
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return own_bytes_ + plan_bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    Arena arena(workspace);
    Schedule schedule(plans_, stream, advanced(workspace, own_bytes_));
    pass_(arguments, arena, schedule);
    return schedule.status();
  }

 private:
  Pass pass_;
  Plans plans_;
  std::size_t own_bytes_;
  std::size_t plan_bytes_ = 0;
};

}  // namespace

Result<void> Schedule::call(const Kernel& kernel, const Arguments& arguments) {
  write_plan_key(key_, 0, kernel, arguments);
  if (stream_ != nullptr) {
    return plans_->at(key_)->run(*stream_, arguments, workspace_);
  }
  if (!plans_->contains(key_)) {
    Result<std::unique_ptr<Plan>> plan =
        kernel.on(context_->properties().backend).build(*context_, arguments);
    CUACTOR_TRY(plan);
    plans_->emplace(key_, std::move(*plan));
  }
  return {};
}

void Schedule::multiply(const TensorView& a, const TensorView& b, const TensorView& y) {
  if (status_ && has_elements(y)) {
    status_ = call(matmul_kernel, {{a, b, y, absent()}, bytes_of(MatmulParameters{})});
  }
}

void Schedule::sum(const TensorView& x, const TensorView& y) {
  if (status_ && has_elements(y)) {
    status_ = call(reduce_kernel, {{x, y}, bytes_of(ReduceParameters{.axes = {0}})});
  }
}

void Schedule::copy(const TensorView& from, const TensorView& to) {
  if (enqueues() && has_elements(to)) {
    status_ = enqueue_copy(*stream_, from, to);
  }
}

void Schedule::zero(const TensorView& tensor) {
  if (enqueues() && has_elements(tensor)) {
    status_ = stream_->zero(tensor.data, with_gaps(tensor).bytes());
  }
}

template <class Job>
void Schedule::run(DType dtype, const Job& job) {
  if (!enqueues() || job.count() == 0) {
    return;
  }
#if CUACTOR_WITH_CUDA
  if (stream_->backend() == Backend::cuda) {
    status_ = run_on_cuda(*stream_, dtype, job);
    return;
  }
#endif
  status_ = as_mock(*stream_).enqueue([dtype, job] {
    visit_floating(dtype, [&]<class T>() {
      for (std::int64_t index = 0; index < job.count(); ++index) {
        job.template apply<T>(index);
      }
    });
  });
}

template void Schedule::run(DType, const CopyWithoutPadding&);
template void Schedule::run(DType, const ForwardStep&);
template void Schedule::run(DType, const ResetStep&);
template void Schedule::run(DType, const BackwardStep&);

// All layers have the same sizes, and so share one plan.
template <class Steps>
bool Schedule::try_run([[maybe_unused]] DType dtype, const Steps& job) {
#if CUACTOR_WITH_CUDA
  if (status_ && context_ != nullptr && context_->properties().backend == Backend::cuda &&
      !plans_->contains(resident_route)) {
    Result<std::unique_ptr<Plan>> plan = try_route(
        {resident_route, [&] { return build_resident<Steps>(*context_, dtype, job.first.layer); }},
        context_->plan_options());
    if (plan) {
      plans_->emplace(resident_route, std::move(*plan));
    } else if (ends_search(plan.error())) {
      status_ = plan.error();
    }
  }
#endif
  const auto found = plans_->find(resident_route);
  if (found != plans_->end() && enqueues()) {
    const auto bytes = std::as_bytes(std::span(&job, 1));
    status_ = found->second->run(*stream_, {{}, {bytes.begin(), bytes.end()}}, nullptr);
  }
  return found != plans_->end();
}

template bool Schedule::try_run(DType, const ForwardSteps&);
template bool Schedule::try_run(DType, const BackwardSteps&);

Result<std::unique_ptr<Plan>> build_pass(Pass pass, Context& context, const Arguments& arguments) {
  Plans plans;
  Arena arena(nullptr);
  Schedule schedule(plans, context);
  pass(arguments, arena, schedule);
  CUACTOR_TRY(schedule.status());
  return std::make_unique<PassPlan>(pass, std::move(plans), arena.peak());
}

}  // namespace cuactor::detail::rnn
