#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/schedule.hpp>

namespace cuactor::detail {
namespace {

class NodeByNodePlan final : public Plan {
 public:
  explicit NodeByNodePlan(Schedule schedule) : schedule_(std::move(schedule)) {}

  Result<void> build(Context& context) {
    for (const Schedule::Step& step : schedule_.steps) {
      Call& call = calls_.emplace_back();
      call.arguments.parameter_bytes = step.parameter_bytes;
      for (const std::size_t place : step.places) {
        call.arguments.tensors.push_back(place == FusionNode::none ? left_out()
                                                                   : schedule_.places[place].view);
      }
      if (const auto build_plan = step.kernel->on(context.properties().backend).build) {
        Result<std::unique_ptr<Plan>> plan = build_plan(context, call.arguments);
        if (!plan) {
          return within(step.name, plan.error());
        }
        call.plan = std::move(*plan);
        kernel_bytes_ = std::max(kernel_bytes_, call.plan->workspace_bytes());
        for (const std::string& note : call.plan->passed_over) {
          passed_over.push_back(fmt::format("{}: {}", step.name, note));
        }
      }
    }
    return {};
  }

  [[nodiscard]] std::string route() const override {
    std::string route = node_by_node_route;
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      route += fmt::format("{} {}", index == 0 ? ":" : ",", schedule_.steps[index].name);
      if (calls_[index].plan) {
        route += fmt::format(" ({})", calls_[index].plan->route());
      }
    }
    return route;
  }

  [[nodiscard]] std::size_t workspace_bytes() const override {
    return schedule_.bytes + kernel_bytes_;
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    for (std::size_t index = 0; index < calls_.size(); ++index) {
      const Schedule::Step& step = schedule_.steps[index];
      Call& call = calls_[index];
      for (std::size_t slot = 0; slot < step.places.size(); ++slot) {
        if (step.places[slot] != FusionNode::none) {
          const Schedule::Place& place = schedule_.places[step.places[slot]];
          call.arguments.tensors[slot].data = place.tensor == FusionNode::none
                                                  ? after(workspace, place.offset)
                                                  : arguments.tensors[place.tensor].data;
        }
      }
      CUACTOR_TRY(call.plan
                      ? call.plan->run(stream, call.arguments, after(workspace, schedule_.bytes))
                      : step.kernel->on(stream.backend()).launch(stream, call.arguments));
    }
    return {};
  }

 private:
  struct Call {
    Arguments arguments;
    /// Null for a kernel that is launched without one.
    std::unique_ptr<Plan> plan;
  };

  /// An optional tensor, as a request leaves it out.
  [[nodiscard]] TensorView left_out() const {
    return {Layout::packed({0}), nullptr, schedule_.places[0].view.dtype, false};
  }

  Schedule schedule_;
  std::vector<Call> calls_;
  std::size_t kernel_bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_node_by_node(Context& context,
                                                 std::span<const FusionNode> nodes,
                                                 std::span<const TensorView> tensors) {
  Result<Schedule> schedule = Schedule::of(nodes, tensors);
  CUACTOR_TRY(schedule);
  auto plan = std::make_unique<NodeByNodePlan>(std::move(*schedule));
  CUACTOR_TRY(plan->build(context));
  return plan;
}

}  // namespace cuactor::detail
