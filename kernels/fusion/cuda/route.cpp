// Chooses how a GPU runs a fusion, and runs it as one cuDNN graph.

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/cudnn/cuda/fusion.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/fusion/form.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/trial.hpp>

namespace cuactor::detail {
namespace {

using fused::Spelling;
using fused::Value;

constexpr const char* one_graph_route = "cuDNN, one graph";

/// Takes the tensors of a `FusionForm`.
class CudnnFusionPlan final : public Plan {
 public:
  CudnnFusionPlan(const FusionForm& form, Spelling spelling)
      : graph_(form.tensors[0].dtype), addresses_(form.tensors.size()) {
    std::vector<Value> values;
    for (const FusionNode& node : form.nodes) {
      const Layout& layout = form.layouts[values.size()];
      values.push_back(describe(form, node, values, spelling));
      graph_.lay_out(values.back(), layout);
    }
  }

  Result<void> build(Context& context) { return graph_.build(context); }

  [[nodiscard]] std::string route() const override {
    return fmt::format("{}; {}", one_graph_route, graph_.engine());
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return sum_bytes_ + graph_.workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    std::ranges::transform(arguments.tensors, addresses_.begin(), &TensorView::data);
    for (Sum& sum : sums_) {
      sum.wide.data = addresses_[sum.tensor] = after(workspace, sum.place);
      CUACTOR_TRY(stream.zero(sum.wide.data, sum.wide.bytes()));
    }
    CUACTOR_TRY(graph_.run(as_cuda(stream), addresses_, after(workspace, sum_bytes_)));
    for (const Sum& sum : sums_) {
      CUACTOR_TRY(enqueue_copy(stream, sum.wide, arguments.tensors[sum.tensor]));
    }
    return {};
  }

 private:
  /// An output that cuDNN adds up in f32, in the workspace.
  struct Sum {
    std::size_t tensor;
    TensorView wide;
    std::size_t place;
  };

  Value describe_elementwise(const FusionNode& node, const std::vector<Value>& values,
                             Spelling spelling) {
    const elementwise::Parameters& formula = node.formula;
    const Value a = values[node.operands[0]];
    if (formula.op == elementwise::Signature::activation) {
      return fused::activate(graph_, a, formula.activation, spelling);
    }
    if (formula.op == BinaryOp::multiply && node.operands[1] == FusionNode::none) {
      return fused::scale(graph_, a, formula.numbers[1].real());
    }
    const Value b = values.at(node.operands[1]);
    if (formula.op == BinaryOp::add) {
      return graph_.add(a, b);
    }
    if (formula.op == BinaryOp::subtract) {
      return fused::subtract(graph_, a, b);
    }
    if (formula.op == BinaryOp::multiply) {
      return fused::multiply(graph_, a, b);
    }
    throw std::logic_error(fmt::format("a fusion's form cannot hold {}", name_of(node)));
  }

  Value describe(const FusionForm& form, const FusionNode& node, const std::vector<Value>& values,
                 Spelling spelling) {
    const auto operand = [&](std::size_t slot) { return values[node.operands[slot]]; };
    const auto factor = [&](std::size_t slot) {
      fused::hold_as(graph_, operand(slot), form.tensors[0].dtype);
      return operand(slot);
    };
    switch (node.operation) {
      case FusionOperation::input:
        return graph_.input(form.tensors[node.tensor]);
      case FusionOperation::output:
        break;
      case FusionOperation::convolution:
        return graph_.convolve(factor(0), factor(1), node.convolution.window);
      case FusionOperation::matmul:
        return fused::matmul(graph_, factor(0), factor(1));
      case FusionOperation::norm:
        return fused::normalize(
            graph_, operand(0), operand(1),
            node.operands[2] == FusionNode::none ? std::nullopt : std::optional(operand(2)),
            node.norm);
      case FusionOperation::elementwise:
        return describe_elementwise(node, values, spelling);
      case FusionOperation::sum:
        return fused::sum(graph_, operand(0));
    }
    TensorView output = form.tensors[node.tensor];
    if (form.nodes[node.operands[0]].operation == FusionOperation::sum) {
      output.dtype = DType::f32;
      sums_.push_back({node.tensor, output, sum_bytes_});
      sum_bytes_ += aligned_size(output.bytes());
    }
    graph_.output(operand(0), output);
    return operand(0);
  }

  CudnnGraph graph_;
  std::vector<void*> addresses_;
  std::vector<Sum> sums_;
  std::size_t sum_bytes_ = 0;
};

/// Builds the routes, of which each needs the plan that runs node by node.
class Builder {
 public:
  Builder(Context& context, const Arguments& arguments)
      : context_(&context), arguments_(&arguments), nodes_(fusion_nodes(arguments)) {}

  Result<std::unique_ptr<Plan>> one_graph() {
    // The frontend passes the scale factors of f64 as floats.
    if (arguments_->tensors[0].dtype == DType::f64) {
      return failure(ErrorCode::unsupported, "it does not take f64");
    }
    const Result<FusionForm> form = FusionForm::of(nodes_, arguments_->tensors);
    CUACTOR_TRY(form);
    if (context_->plan_options().deterministic &&
        std::ranges::count(form->nodes, FusionOperation::sum, &FusionNode::operation) > 0) {
      return failure(ErrorCode::unsupported, "its sums vary from run to run");
    }
    std::vector<std::string> reasons;
    for (const Spelling spelling :
         {Spelling::selecting, Spelling::arithmetic, Spelling::ready_made}) {
      if (!reasons.empty() && std::ranges::none_of(form->nodes, [&](const FusionNode& node) {
            return fused::respells(spelling, node.formula.activation.kind);
          })) {
        continue;
      }
      Result<std::unique_ptr<Plan>> plan = spelt(*form, spelling);
      if (plan) {
        (*plan)->passed_over = std::move(reasons);
        return plan;
      }
      if (ends_search(plan.error())) {
        return plan;
      }
      constexpr std::array names{"", "with activations as formulas, ", "with cuDNN's ReLU, "};
      reasons.push_back(names.at(static_cast<std::size_t>(spelling)) + plan.error().message);
    }
    return failure(ErrorCode::unsupported, "{}", fmt::join(reasons, "; "));
  }

  Result<std::unique_ptr<Plan>> node_by_node() {
    CUACTOR_TRY(build_reference());
    return std::move(reference_);
  }

 private:
  Result<void> build_reference() {
    if (!reference_) {
      Result<std::unique_ptr<Plan>> plan =
          build_node_by_node(*context_, nodes_, arguments_->tensors);
      CUACTOR_TRY(plan);
      reference_ = std::move(*plan);
    }
    return {};
  }

  Result<std::unique_ptr<Plan>> spelt(const FusionForm& form, Spelling spelling) {
    auto graph = std::make_unique<CudnnFusionPlan>(form, spelling);
    CUACTOR_TRY(graph->build(*context_));
    std::unique_ptr<Plan> plan = adapt_form_plan(form, arguments_->tensors, std::move(graph));
    CUACTOR_TRY(build_reference());
    const Result<std::shared_ptr<CudaStream>> stream = as_cuda(*context_).borrow_build_stream();
    CUACTOR_TRY(stream);
    const Result<void> same =
        compare_fusion_plans(*context_, **stream, *arguments_, *plan, *reference_);
    if (!same) {
      return within(plan->route(), same.error());
    }
    return plan;
  }

  Context* context_;
  const Arguments* arguments_;
  std::vector<FusionNode> nodes_;
  std::unique_ptr<Plan> reference_;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_fusion_on_cuda(Context& context, const Arguments& arguments) {
  Builder builder(context, arguments);
  return first_route(context, {{one_kernel_route, [&] { return build_chain_on_cuda(arguments); }},
                               {one_graph_route, [&] { return builder.one_graph(); }},
                               {node_by_node_route, [&] { return builder.node_by_node(); }}});
}

}  // namespace cuactor::detail
