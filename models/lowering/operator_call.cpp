#include <cuactor/base/status.hpp>
#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/lowering/operator_call.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/lowering/value.hpp>

namespace cuactor {

using detail::ir::no_value;

OperatorCall::OperatorCall(const detail::ir::Node& node, const Sender& sender)
    : node_(&node), sender_(&sender), outputs_(node.outputs.size()) {}

const std::string& OperatorCall::type() const {
  return node_->type;
}

std::int64_t OperatorCall::opset() const {
  return node_->opset;
}

const Attributes& OperatorCall::attributes() const {
  return node_->attributes;
}

std::size_t OperatorCall::input_count() const {
  return node_->inputs.size();
}

bool OperatorCall::has_input(std::size_t index) const {
  return index < input_count() && node_->inputs[index] != no_value;
}

const detail::ir::Value& OperatorCall::value_of_input(std::size_t index) const {
  if (!has_input(index)) {
    throw Exception(detail::invalid("input {} is missing", index));
  }
  return value(node_->inputs[index]);
}

const Dims& OperatorCall::shape(std::size_t index) const {
  return value_of_input(index).shape;
}

DType OperatorCall::dtype(std::size_t index) const {
  return value_of_input(index).dtype;
}

AnyTensor OperatorCall::input(std::size_t index) {
  static_cast<void>(value_of_input(index));
  return tensor_of_input(index);
}

AnyTensor OperatorCall::optional_input(std::size_t index) {
  return has_input(index) ? tensor_of_input(index) : AnyTensor();
}

const HostArray& OperatorCall::host_input(std::size_t index) const {
  const std::optional<HostArray>& values = value_of_input(index).known;
  if (!values) {
    throw Exception(detail::invalid("input {} is not among the operator's host_inputs", index));
  }
  return *values;
}

const HostArray* OperatorCall::known(std::size_t index) const {
  return has_input(index) && value_of_input(index).known ? &host_input(index) : nullptr;
}

bool OperatorCall::is_constant(std::size_t index) const {
  return value_of_input(index).is_constant;
}

std::size_t OperatorCall::output_count() const {
  return outputs_.size();
}

bool OperatorCall::wants_output(std::size_t index) const {
  return index < output_count() && node_->outputs[index] != no_value;
}

void OperatorCall::set_output(std::size_t index, AnyTensor tensor) {
  check_requests();
  tensor = detail::ir::sound_tensor(std::move(tensor));
  if (wants_output(index)) {
    outputs_[index] = std::move(tensor);
  }
}

AnyTensor OperatorCall::output(std::size_t index) const {
  return index < output_count() ? outputs_[index] : AnyTensor();
}

std::vector<AnyTensor> OperatorCall::lower() {
  node_->op->lower(*this);
  check_requests();
  for (std::size_t index = 0; index < output_count(); ++index) {
    if (wants_output(index) && !outputs_[index].is_set()) {
      throw Exception(
          detail::failure(ErrorCode::unsupported, "the operator does not give output {}", index));
    }
  }
  return std::move(outputs_);
}

}  // namespace cuactor
