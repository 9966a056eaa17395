#include <algorithm>
#include <utility>

#include <cuactor/messages/ops/indexing/index_status.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {
namespace {

/// Constants are computed by recursion, so a longer chain of them runs with the other steps.
constexpr int deepest_constant = 64;

/// A call on the evaluator, which notes in the step what the operator asked for.
class InferenceCall final : public OperatorCall {
 public:
  InferenceCall(const Segment& segment, Step& step, const Evaluator& evaluator)
      : OperatorCall(step.node, evaluator),
        segment_(&segment),
        step_(&step),
        evaluator_(&evaluator),
        inputs_(step.node.inputs.size()) {}

  using OperatorCall::lower;

  AnyTensor once(std::string_view /*name*/, std::initializer_list<std::size_t> /*inputs*/,
                 const std::function<AnyTensor()>& make) override {
    return make();
  }
  Tensor<std::int64_t> index_status() override {
    if (!std::exchange(step_->checks_indices, true)) {
      status_ = cuactor::index_status(*evaluator_);
    }
    return status_;
  }
  std::uint64_t random_offset() override {
    step_->draws = true;
    return 0;
  }

  /// Whether indices were known and one was bad. A run then finds it again, and reports it.
  [[nodiscard]] bool may_have_bad_index() const {
    if (!status_.is_set()) {
      return false;
    }
    const std::optional<HostArray> status = evaluator_->values_of(status_);
    return !status || bad_indices_in(status->to_integers()).front().has_value();
  }

  /// The input that this output is, unchanged, or `no_value`.
  [[nodiscard]] ValueId passed_through(const AnyTensor& output) const {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const TensorRef& input = Tensors::ref(inputs_[index]);
      if (input.storage == Tensors::ref(output).storage && input.layout.shape == output.shape() &&
          output.is_contiguous()) {
        return node().inputs[index];
      }
    }
    return no_value;
  }

 private:
  [[nodiscard]] const Value& value(ValueId id) const override { return segment_->values[id]; }
  AnyTensor tensor_of_input(std::size_t index) override {
    if (!inputs_[index].is_set()) {
      const Value& input = value_of_input(index);
      step_->reads[index] = true;
      inputs_[index] = input.known ? evaluator_->known(*input.known)
                                   : evaluator_->unknown(input.dtype, input.shape);
    }
    return inputs_[index];
  }
  void check_requests() override { evaluator_->check(); }

  const Segment* segment_;
  Step* step_;
  const Evaluator* evaluator_;
  std::vector<AnyTensor> inputs_;
  Tensor<std::int64_t> status_;
};

/// What the outputs of a step have in common, if they are not known.
Value output_template(const Segment& segment, const Step& step) {
  Value output{.is_constant = step.node.op->is_pure && !step.checks_indices,
               .producer = segment.steps.size()};
  Fingerprint fingerprint;
  for (std::size_t index = 0; output.is_constant && index < step.reads.size(); ++index) {
    if (step.node.inputs[index] == no_value) {
      fingerprint.add("absent");
      continue;
    }
    const Value& input = segment.values[step.node.inputs[index]];
    output.is_constant = input.is_constant || !step.reads[index];
    output.depth = std::max(output.depth, step.reads[index] ? input.depth + 1 : 0);
    fingerprint.add(input.fingerprint).add(to_string(input.dtype)).add(to_string(input.shape));
  }
  output.is_constant = output.is_constant && output.depth <= deepest_constant;
  output.fingerprint = output.is_constant ? fingerprint.add(step.node).value() : 0;
  return output;
}

}  // namespace

ValueId SegmentBuilder::add_value(Value value) {
  segment_.values.push_back(std::move(value));
  return segment_.values.size() - 1;
}

std::vector<ValueId> SegmentBuilder::add_node(Node node, std::size_t position) {
  Step step{.reads = std::vector<bool>(node.inputs.size()), .position = position};
  step.node = std::move(node);
  Result<std::vector<ValueId>> outputs =
      guarded([&] { return Result<std::vector<ValueId>>(infer(step)); });
  evaluator_.clear();
  if (!outputs) {
    throw Exception(within(describe(step.node), outputs.error()));
  }
  const bool gives_something = std::ranges::any_of(*outputs, [&](ValueId id) {
    return id != no_value && segment_.values[id].producer == segment_.steps.size();
  });
  if (gives_something) {
    segment_.steps.push_back(std::move(step));
  }
  return std::move(*outputs);
}

std::vector<ValueId> SegmentBuilder::infer(Step& step) {
  InferenceCall call(segment_, step, evaluator_);
  const std::vector<AnyTensor> tensors = call.lower();
  const bool folds = step.node.op->is_pure && !call.may_have_bad_index();
  const Value common = output_template(segment_, step);
  step.is_constant = common.is_constant;

  std::vector<ValueId> outputs(tensors.size(), no_value);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const AnyTensor& tensor = tensors[index];
    if (!tensor.is_set()) {
      continue;
    }
    outputs[index] = call.passed_through(tensor);
    if (outputs[index] != no_value) {
      step.node.outputs[index] = no_value;
    } else if (std::optional<HostArray> known =
                   folds ? evaluator_.values_of(tensor) : std::nullopt) {
      outputs[index] = step.node.outputs[index] = add_value(known_value(*known));
    } else {
      Value value = common;
      value.dtype = tensor.dtype();
      value.shape = tensor.shape();
      value.fingerprint =
          value.is_constant ? Fingerprint().add(common.fingerprint).add(index).value() : 0;
      outputs[index] = step.node.outputs[index] = add_value(std::move(value));
    }
  }
  return outputs;
}

}  // namespace cuactor::detail::ir
