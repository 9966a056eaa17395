#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/dtype_check.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_custom_plan(const Arguments& arguments) {
  return arguments.custom_plan->check(arguments);
}

constexpr Kernel no_versions{};
constexpr RequestKind custom_plan_kind{
    .name = "", .check = check_custom_plan, .kernel = &no_versions, .accepts = dtypes::all};

/// A request that runs one `Kernel`, or one `CustomPlan`.
class CallBox final : public VoidBox {
 public:
  CallBox(const RequestKind& kind, std::span<const Field> fields,
          std::span<const std::byte> parameters, const SubmitQueue& queue)
      : VoidBox(kind.name, fields, queue), kind_(&kind) {
    set_parameters(parameters);
  }
  CallBox(std::shared_ptr<CustomPlan> custom_plan, std::span<const Field> fields,
          std::span<const std::byte> parameters, const SubmitQueue& queue)
      : VoidBox(custom_plan->name(), fields, queue), kind_(&custom_plan_kind) {
    set_parameters(parameters);
    set_custom_plan(std::move(custom_plan));
  }

  [[nodiscard]] const RequestKind* kind() const override { return kind_; }
  [[nodiscard]] Result<void> check() const override {
    CUACTOR_TRY(check_dtypes(operands(), arguments(), kind_->accepts));
    return kind_->check == nullptr ? Result<void>{} : kind_->check(arguments());
  }
  [[nodiscard]] bool is_brief() const override {
    return kind_->kernel == nullptr || (kind_->linear && is_small());
  }
  [[nodiscard]] bool suits_guests() const override {
    return !arguments().custom_plan || arguments().custom_plan->identity() != 0;
  }

  Result<void> enqueue_work(DeviceStream& stream, Plan* plan, void* workspace) override {
    plan = arguments().custom_plan ? arguments().custom_plan.get() : plan;
    return plan == nullptr ? kind_->kernel->launch(stream, arguments())
                           : plan->run(stream, arguments(), workspace);
  }

 private:
  Result<Progress> enqueue(Launcher& launcher) override {
    if (!has_work()) {
      return Progress::skipped;
    }
    DeviceStream& stream = launcher.stream();
    if (!kind_->kernel->needs_plan(stream.backend())) {
      CUACTOR_TRY(enqueue_work(stream, nullptr, nullptr));
      return Progress::launched;
    }
    const Result<Plan*> plan = arguments().custom_plan
                                   ? Result<Plan*>(arguments().custom_plan.get())
                                   : launcher.plan(*kind_, arguments());
    CUACTOR_TRY(plan);
    if (*plan == nullptr) {
      return Progress::waiting;
    }
    const Result<void*> workspace = launcher.workspace((*plan)->workspace_bytes());
    CUACTOR_TRY(workspace);
    CUACTOR_TRY(enqueue_work(stream, *plan, *workspace));
    return Progress::launched;
  }

  const RequestKind* kind_;
};

}  // namespace

Future<void> submit_call(SubmitQueue& queue, const RequestKind& kind, std::span<const Field> fields,
                         std::span<const std::byte> parameters) {
  auto box = std::make_unique<CallBox>(kind, fields, parameters, queue);
  Future<void> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

Future<void> submit_custom_plan(SubmitQueue& queue, std::shared_ptr<CustomPlan> custom_plan,
                                std::span<const Field> fields,
                                std::span<const std::byte> parameters) {
  auto box = std::make_unique<CallBox>(std::move(custom_plan), fields, parameters, queue);
  Future<void> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

}  // namespace cuactor::detail
