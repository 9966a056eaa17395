#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_routine(const Arguments& arguments) {
  return arguments.routine->check(arguments);
}

constexpr Kernel no_versions{};
constexpr RequestKind routine_kind{.name = "", .check = check_routine, .kernel = &no_versions};

/// A request that runs one `Kernel`, or one `Routine`.
class CallBox final : public VoidBox {
 public:
  CallBox(const RequestKind& kind, std::span<const Field> fields,
          std::span<const std::byte> parameters, const Intake& intake)
      : VoidBox(kind.name, fields, intake), kind_(&kind) {
    set_parameters(parameters);
  }
  CallBox(std::shared_ptr<Routine> routine, std::span<const Field> fields,
          std::span<const std::byte> parameters, const Intake& intake)
      : VoidBox(routine->name(), fields, intake), kind_(&routine_kind) {
    set_parameters(parameters);
    set_routine(std::move(routine));
  }

  [[nodiscard]] const RequestKind* kind() const override { return kind_; }
  [[nodiscard]] Result<void> check() const override {
    return kind_->check == nullptr ? Result<void>{} : kind_->check(arguments());
  }
  [[nodiscard]] bool is_brief() const override {
    return kind_->kernel == nullptr || (kind_->linear && is_small());
  }

  Result<void> enqueue_work(DeviceStream& stream, Plan* plan, void* workspace) override {
    plan = arguments().routine ? arguments().routine.get() : plan;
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
    const Result<Plan*> plan = arguments().routine ? Result<Plan*>(arguments().routine.get())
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

Future<void> submit_call(Intake& intake, const RequestKind& kind, std::span<const Field> fields,
                         std::span<const std::byte> parameters) {
  auto box = std::make_unique<CallBox>(kind, fields, parameters, intake);
  Future<void> future = box->future();
  dispatch(intake, std::move(box));
  return future;
}

Future<void> submit_routine(Intake& intake, std::shared_ptr<Routine> routine,
                            std::span<const Field> fields, std::span<const std::byte> parameters) {
  auto box = std::make_unique<CallBox>(std::move(routine), fields, parameters, intake);
  Future<void> future = box->future();
  dispatch(intake, std::move(box));
  return future;
}

}  // namespace cuactor::detail
