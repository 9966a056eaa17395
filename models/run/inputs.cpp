#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/run/inputs.hpp>

namespace cuactor::detail::ir {
namespace {

std::string list_of_inputs(const ModelFile& file) {
  constexpr std::size_t most_listed = 32;
  std::vector<std::string> listed;
  for (std::size_t index = 0; index < std::min(file.inputs.size(), most_listed); ++index) {
    listed.push_back(printable_name(to_string(file.inputs[index])));
  }
  return listed.empty() ? "no inputs"
                        : fmt::format("{}{}", fmt::join(listed, "; "),
                                      file.inputs.size() > most_listed ? "; ..." : "");
}

/// Which of the file's inputs it is. It must not be among `values` yet.
std::size_t index_of_input(const ModelFile& file, const std::string& name,
                           const RunValues& values) {
  const auto found = std::ranges::find(file.inputs, name, &TensorInfo::name);
  if (found == file.inputs.end()) {
    reject("there is no input {}; the model takes {}", printable_name(name), list_of_inputs(file));
  }
  const auto index = static_cast<std::size_t>(found - file.inputs.begin());
  if (values.contains(file.graph.inputs[index])) {
    reject("the input {} is given twice", printable_name(name));
  }
  return index;
}

void check_declared(const TensorInfo& input, const RunValue& value) {
  if (value.dtype != input.dtype || (input.axes && !fits_axes(value.shape, *input.axes))) {
    reject("the input {} is {} {}, but the model takes {}", printable_name(input.name),
           to_string(value.dtype), value.shape, printable_name(to_string(input)));
  }
}

void check_about_input(const TensorInfo& input, const Result<void>& checked) {
  if (!checked) {
    throw Exception(within("the input " + printable_name(input.name), checked.error()));
  }
}

Result<void> check_input_tensor(const AnyTensor& tensor, const Sender& stream) {
  CUACTOR_TRY(check_usable("it", Tensors::ref(tensor)));
  return check_storage("it", *Tensors::ref(tensor).storage, Senders::queue(stream));
}

void check_none_missing(const ModelFile& file, const RunValues& values) {
  for (std::size_t index = 0; index < file.inputs.size(); ++index) {
    if (!values.contains(file.graph.inputs[index])) {
      reject("the input {} is missing; the model takes {}", printable_name(file.inputs[index].name),
             list_of_inputs(file));
    }
  }
}

ValueRef value_of_shape(const TensorInfo& input, const Dims& shape) {
  const Result<Layout> layout = packed_layout(shape, Format::row_major, input.dtype);
  check_about_input(input, layout ? Result<void>{} : layout.error());
  auto value = std::make_shared<RunValue>(RunValue{input.dtype, shape});
  check_declared(input, *value);
  return value;
}

}  // namespace

RunValues checked_inputs(const ModelFile& file, const Sender& stream,
                         const std::vector<ModelInput>& inputs) {
  RunValues values;
  for (const ModelInput& given : inputs) {
    const std::size_t index = index_of_input(file, given.name, values);
    const auto* array = std::get_if<HostArray>(&given.value);
    const auto* tensor = std::get_if<AnyTensor>(&given.value);
    check_about_input(file.inputs[index],
                      array != nullptr ? array->check() : check_input_tensor(*tensor, stream));
    ValueRef value = array != nullptr ? value_on_host(*array) : value_on_device(*tensor);
    check_declared(file.inputs[index], *value);
    values[file.graph.inputs[index]] = std::move(value);
  }
  check_none_missing(file, values);
  return values;
}

RunValues checked_shapes(const ModelFile& file, const std::vector<InputShape>& shapes) {
  RunValues values;
  for (const InputShape& given : shapes) {
    const std::size_t index = index_of_input(file, given.name, values);
    values[file.graph.inputs[index]] = value_of_shape(file.inputs[index], given.shape);
  }
  for (std::size_t index = 0; index < file.inputs.size(); ++index) {
    if (const TensorInfo& input = file.inputs[index];
        has_fixed_shape(input) && !values.contains(file.graph.inputs[index])) {
      Dims shape;
      for (const Axis& axis : *input.axes) {
        shape.push_back(*axis.size);
      }
      values[file.graph.inputs[index]] = value_of_shape(input, shape);
    }
  }
  check_none_missing(file, values);
  return values;
}

bool fits_axes(const Dims& shape, const std::vector<Axis>& axes) {
  return std::ranges::equal(shape, axes, [](std::int64_t size, const Axis& axis) {
    return axis.size.value_or(size) == size;
  });
}

bool has_fixed_shape(const TensorInfo& input) {
  return input.axes &&
         std::ranges::all_of(*input.axes, [](const Axis& axis) { return axis.size.has_value(); });
}

std::string unequal_named_axes(const ModelFile& file, const RunValues& inputs) {
  struct FirstUse {
    const TensorInfo* input;
    std::int64_t size;
  };
  std::map<std::string, FirstUse> uses;
  for (std::size_t index = 0; index < file.inputs.size(); ++index) {
    const TensorInfo& input = file.inputs[index];
    for (std::size_t axis = 0; input.axes && axis < input.axes->size(); ++axis) {
      const std::string& name = (*input.axes)[axis].name;
      const std::int64_t size = inputs.at(file.graph.inputs[index])->shape[axis];
      const FirstUse& first = uses.try_emplace(name, FirstUse{&input, size}).first->second;
      if (!name.empty() && first.size != size) {
        return fmt::format(
            " (the model expects one size for the axis {}, but {} has {} and {} has {})",
            printable_name(name), printable_name(first.input->name), first.size,
            printable_name(input.name), size);
      }
    }
  }
  return {};
}

}  // namespace cuactor::detail::ir
