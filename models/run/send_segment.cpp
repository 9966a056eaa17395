#include <algorithm>
#include <utility>

#include <cuactor/messages/ops/indexing/index_status.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/run/send_segment.hpp>

namespace cuactor::detail::ir {
namespace {

/// One pass over a segment's steps.
class SegmentPass {
 public:
  SegmentPass(const Segment& segment, Constants& constants, HeldConstants& held)
      : tensors(segment.values.size()), segment_(&segment), constants_(&constants), held_(&held) {}

  [[nodiscard]] const Segment& segment() const { return *segment_; }
  Constants& constants() { return *constants_; }

  /// Gives the step's outputs.
  std::vector<AnyTensor> send(const Sender& to, const Step& step, Tensor<std::int64_t> status = {});

  AnyTensor tensor_of(ValueId id) {
    const Value& value = segment_->values[id];
    if (!value.is_constant) {
      return tensors[id];
    }
    if (value.initializer != no_value) {
      return constants_->weight(value.initializer);
    }
    return constant(value.fingerprint, [&] { return compute_constant(id); });
  }

  /// Finds or makes a constant. One that was made only on the way to another is not held.
  AnyTensor constant(std::uint64_t fingerprint, const std::function<AnyTensor()>& make) {
    HeldConstants& holder = depth_ == 0 ? *held_ : on_the_way_;
    std::shared_ptr<const AnyTensor> tensor = constants_->find(fingerprint);
    if (!tensor) {
      ++depth_;
      tensor = constants_->add(fingerprint, make());
      if (--depth_ == 0) {
        on_the_way_.clear();
      }
    }
    holder[fingerprint] = tensor;
    return *tensor;
  }

  /// The values that vary, while a later step needs them.
  std::vector<AnyTensor> tensors;

 private:
  AnyTensor compute_constant(ValueId id) {
    const Value& value = segment_->values[id];
    if (value.known) {
      const std::span<const std::byte> bytes = value.known->bytes();
      return constants_->stream().upload_bytes(value.dtype, value.shape,
                                               {bytes.begin(), bytes.end()});
    }
    const Step& step = segment_->steps[value.producer];
    const auto index = std::ranges::find(step.node.outputs, id) - step.node.outputs.begin();
    return send(constants_->stream(), step)[static_cast<std::size_t>(index)];
  }

  const Segment* segment_;
  Constants* constants_;
  HeldConstants* held_;
  HeldConstants on_the_way_;
  int depth_ = 0;
};

class SendingCall final : public OperatorCall {
 public:
  SendingCall(SegmentPass& pass, const Step& step, const Sender& to, Tensor<std::int64_t> status)
      : OperatorCall(step.node, to), pass_(&pass), status_(std::move(status)) {}

  using OperatorCall::lower;

  AnyTensor once(std::string_view name, std::initializer_list<std::size_t> inputs,
                 const std::function<AnyTensor()>& make) override {
    Fingerprint fingerprint;
    fingerprint.add(node()).add(name);
    for (const std::size_t index : inputs) {
      if (has_input(index) && !is_constant(index)) {
        return make();
      }
      fingerprint.add(has_input(index) ? value_of_input(index).fingerprint : 0);
    }
    return pass_->constant(fingerprint.value(), [&] {
      const Sender& before = redirect(pass_->constants().stream());
      AnyTensor made = make();
      redirect(before);
      return made;
    });
  }
  Tensor<std::int64_t> index_status() override { return status_; }
  std::uint64_t random_offset() override { return pass_->constants().next_random_offset(); }

 private:
  [[nodiscard]] const Value& value(ValueId id) const override {
    return pass_->segment().values[id];
  }
  AnyTensor tensor_of_input(std::size_t index) override {
    return pass_->tensor_of(node().inputs[index]);
  }

  SegmentPass* pass_;
  Tensor<std::int64_t> status_;
};

std::vector<AnyTensor> SegmentPass::send(const Sender& to, const Step& step,
                                         Tensor<std::int64_t> status) {
  const RequestLabel label(describe(step.node));
  Result<std::vector<AnyTensor>> outputs = guarded([&]() -> Result<std::vector<AnyTensor>> {
    std::vector<AnyTensor> tensors_given = SendingCall(*this, step, to, status).lower();
    for (std::size_t index = 0; index < tensors_given.size(); ++index) {
      const AnyTensor& tensor = tensors_given[index];
      const ValueId id = step.node.outputs[index];
      if (id != no_value && (tensor.dtype() != segment_->values[id].dtype ||
                             tensor.shape() != segment_->values[id].shape)) {
        return invalid("output {} is {} {}, but an earlier call for these shapes gave {} {}", index,
                       to_string(tensor.dtype()), tensor.shape(),
                       to_string(segment_->values[id].dtype), segment_->values[id].shape);
      }
    }
    return tensors_given;
  });
  if (!outputs) {
    throw Exception(within(describe(step.node), outputs.error()));
  }
  return std::move(*outputs);
}

}  // namespace

SentSegment send_segment(const Sender& to, const Segment& segment, std::vector<AnyTensor> inputs,
                         Constants& constants, HeldConstants& held,
                         const std::function<void(const Step&)>& after_step,
                         const std::set<std::size_t>& left_out) {
  SegmentPass pass(segment, constants, held);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    pass.tensors[segment.inputs[index].in_segment] = std::move(inputs[index]);
  }
  SentSegment sent;
  const std::int64_t checks = std::ranges::count_if(
      segment.order, [&](std::size_t index) { return segment.steps[index].checks_indices; });
  if (checks > 0) {
    sent.statuses = index_statuses(to, checks);
  }

  std::int64_t checked = 0;
  for (const std::size_t index : segment.order) {
    const Step& step = segment.steps[index];
    const Tensor<std::int64_t> status =
        step.checks_indices ? sent.statuses.select(0, checked++) : Tensor<std::int64_t>();
    std::vector<AnyTensor> outputs = left_out.contains(index)
                                         ? std::vector{pass.tensor_of(step.node.inputs[0])}
                                         : pass.send(to, step, status);
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      if (step.node.outputs[output] != no_value) {
        pass.tensors[step.node.outputs[output]] = std::move(outputs[output]);
      }
    }
    for (const ValueId id : step.last_reads) {
      pass.tensors[id] = {};
    }
    if (after_step) {
      after_step(step);
    }
  }
  for (const Port& port : segment.outputs) {
    sent.outputs.push_back(segment.values[port.in_segment].known ? AnyTensor()
                                                                 : pass.tensor_of(port.in_segment));
  }
  return sent;
}

Result<void> check_statuses(const Segment& segment, std::span<const std::int64_t> statuses) {
  const std::vector<std::optional<BadIndex>> found = bad_indices_in(statuses);
  std::size_t checked = 0;
  for (const std::size_t index : segment.order) {
    if (const Step& step = segment.steps[index]; step.checks_indices && found.at(checked++)) {
      return invalid("{}: {}", describe(step.node), to_string(*found[checked - 1]));
    }
  }
  return {};
}

}  // namespace cuactor::detail::ir
