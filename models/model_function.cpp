// A hand-written model becomes a file of one node, whose operator is the user's function. From
// there on it is a model like any other.

#include <algorithm>
#include <memory>
#include <set>
#include <string_view>
#include <utility>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/model.hpp>
#include <cuactor/models/run/inputs.hpp>
#include <cuactor/models/run/session.hpp>

namespace cuactor {
namespace detail::ir {
namespace {

constexpr std::string_view function_operator = "ModelFunction";

/// `kind` is "input" or "output".
Result<void> check_declarations(std::string_view kind, const std::vector<TensorInfo>& tensors) {
  std::set<std::string_view> names;
  for (const TensorInfo& tensor : tensors) {
    const std::string name = printable_name(tensor.name);
    if (tensor.name.empty()) {
      return invalid("{} {} has no name", kind, names.size());
    }
    if (!names.insert(tensor.name).second) {
      return invalid("the {} {} is declared twice", kind, name);
    }
    if (!is_known(tensor.dtype)) {
      return invalid("the {} {} has no valid dtype", kind, name);
    }
    if (!tensor.axes) {
      continue;
    }
    if (tensor.axes->size() > max_rank) {
      return invalid("the {} {} has {} axes, but the most is {}", kind, name, tensor.axes->size(),
                     max_rank);
    }
    if (std::ranges::any_of(*tensor.axes,
                            [](const Axis& axis) { return axis.size && axis.size < 0; })) {
      return invalid("the {} {} has a negative size; give no size for an axis that varies", kind,
                     to_string(tensor));
    }
  }
  return {};
}

Result<void> check_model_function(const ModelFunction& function) {
  if (!function.run) {
    return invalid("it has no function to run");
  }
  if (function.outputs.empty()) {
    return invalid("it declares no output");
  }
  CUACTOR_TRY(check_declarations("input", function.inputs));
  return check_declarations("output", function.outputs);
}

/// Padding is cut off by the names of axes, so an output's axis must be as long as the inputs' axis
/// of the same name.
void check_named_axis(const ModelFunction& function, const OperatorCall& call,
                      const TensorInfo& output, const std::string& name, std::int64_t size) {
  std::optional<std::int64_t> other_size;
  for (std::size_t index = 0; index < function.inputs.size(); ++index) {
    const std::optional<std::vector<Axis>>& axes = function.inputs[index].axes;
    for (std::size_t axis = 0; axes && axis < axes->size(); ++axis) {
      if ((*axes)[axis].name != name) {
        continue;
      }
      if (call.shape(index)[axis] == size) {
        return;
      }
      other_size = call.shape(index)[axis];
    }
  }
  if (other_size) {
    reject("the axis {} has size {} in the output {}, but {} in the inputs", printable_name(name),
           size, printable_name(output.name), *other_size);
  }
}

void check_function_output(const ModelFunction& function, const OperatorCall& call,
                           std::size_t index) {
  const TensorInfo& declared = function.outputs[index];
  const AnyTensor tensor = call.output(index);
  if (!tensor.is_set()) {
    reject("it does not set output {}, which is {}", index, to_string(declared));
  }
  if (tensor.dtype() != declared.dtype ||
      (declared.axes && !fits_axes(tensor.shape(), *declared.axes))) {
    reject("it sets output {} to {} {}, but declares {}", index, to_string(tensor.dtype()),
           tensor.shape(), to_string(declared));
  }
  for (std::size_t axis = 0; declared.axes && axis < declared.axes->size(); ++axis) {
    if (const std::string& name = (*declared.axes)[axis].name; !name.empty()) {
      check_named_axis(function, call, declared, name, tensor.shape()[axis]);
    }
  }
}

CustomOperator operator_for(const std::shared_ptr<const ModelFunction>& function) {
  const auto lower = [function](OperatorCall& call) {
    function->run(call);
    for (std::size_t index = 0; index < function->outputs.size(); ++index) {
      check_function_output(*function, call, index);
    }
  };
  return {.domain = std::string(own_domain),
          .type = std::string(function_operator),
          .lower = lower,
          .has_independent_rows = function->has_independent_rows};
}

ModelFile file_for(const ModelFunction& function, const std::string& name) {
  ModelFile file{.name = name, .inputs = function.inputs, .outputs = function.outputs};
  const auto add_value = [&](const TensorInfo& tensor) {
    file.value_names.push_back(printable_name(tensor.name));
    return file.value_names.size() - 1;
  };
  for (const TensorInfo& input : function.inputs) {
    file.graph.inputs.push_back(add_value(input));
  }
  for (const TensorInfo& output : function.outputs) {
    file.graph.outputs.push_back(add_value(output));
    file.graph.declared_outputs.emplace_back(output);
  }
  file.graph.nodes.push_back({.type = std::string(function_operator),
                              .domain = std::string(own_domain),
                              .opset = 1,
                              .names = {"run"},
                              .inputs = file.graph.inputs,
                              .outputs = file.graph.outputs});
  return file;
}

}  // namespace
}  // namespace detail::ir

Future<Model> Model::load(const Device& device, ModelFunction function, ModelOptions options) {
  return load(device.dedicated_stream(), std::move(function), std::move(options));
}

Future<Model> Model::load(const Stream& stream, ModelFunction function, ModelOptions options) {
  const std::string name = function.name.empty() ? "the model" : printable_name(function.name);
  if (const Result<void> checked = detail::ir::check_model_function(function); !checked) {
    return detail::Futures::settled<Model>(detail::within(name, checked.error()));
  }
  auto read = [file = detail::ir::file_for(function, name)] {
    return Result<detail::ir::ModelFile>(file);
  };
  options.operators.push_back(
      detail::ir::operator_for(std::make_shared<const ModelFunction>(std::move(function))));
  return detail::ir::Session::load(stream, name, std::move(read), std::move(options));
}

}  // namespace cuactor
