#include <algorithm>
#include <cctype>
#include <map>
#include <random>
#include <string>
#include <tuple>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/models/batching/made_up.hpp>
#include <cuactor/models/run/inputs.hpp>

namespace cuactor::detail::ir {
namespace {

using SizesByName = std::map<std::string, std::int64_t>;

SizesByName given_axis_sizes(const ModelFile& file, const std::vector<InputShape>& given) {
  SizesByName sizes;
  for (const InputShape& shape : given) {
    const auto input = std::ranges::find(file.inputs, shape.name, &TensorInfo::name);
    if (input != file.inputs.end() && input->axes && input->axes->size() == shape.shape.size()) {
      for (std::size_t axis = 0; axis < shape.shape.size(); ++axis) {
        sizes.emplace((*input->axes)[axis].name, shape.shape[axis]);
      }
    }
  }
  sizes.erase("");
  return sizes;
}

bool is_named_as_mask(const TensorInfo& input) {
  std::string name = input.name;
  for (char& letter : name) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return name.find("mask") != std::string::npos;
}

std::size_t main_input_of(const BatchRules& rules, const Shapes& shapes) {
  const auto weight = [&](std::size_t index) {
    const bool is_padded = std::ranges::any_of(rules.padding().axes, [&](const PaddedAxis& axis) {
      return std::ranges::count(axis.places, index, &AxisPlace::tensor) > 0;
    });
    return std::tuple(!is_named_as_mask(rules.session()->file().inputs[index]), is_padded,
                      shapes[index].size());
  };
  std::size_t main = 0;
  for (std::size_t index = 1; index < shapes.size(); ++index) {
    main = weight(index) > weight(main) ? index : main;
  }
  return main;
}

/// The value of all of an input's elements, or nothing for random ones.
std::optional<double> made_up_constant(const TensorInfo& input, std::size_t rank, double padding,
                                       bool is_main, MadeUp style) {
  if (is_named_as_mask(input)) {
    return padding == 0 ? 1 : 0;
  }
  const double unlike_padding = padding == 1 ? 0 : 1;
  if (dtypes::floating.contains(input.dtype)) {
    // A small one beside the main input is likely to be a scale, or a mask of another name.
    return is_main || rank > 2 ? std::nullopt : std::optional(unlike_padding);
  }
  return style == MadeUp::zeros || (style == MadeUp::main_alone && !is_main) ? 0 : unlike_padding;
}

}  // namespace

std::optional<MadeUpShapes> made_up_shapes(BatchRules& rules, const std::vector<InputShape>& given,
                                           std::int64_t guess) {
  constexpr double most_guessed_elements = 1 << 24;
  const ModelFile& file = rules.session()->file();
  const SizesByName named = given_axis_sizes(file, given);
  MadeUpShapes made;
  std::vector<InputShape> all = given;
  for (const TensorInfo& input : file.inputs) {
    if (std::ranges::count(given, input.name, &InputShape::name) > 0) {
      continue;
    }
    Dims shape;
    double elements = 1;
    for (const Axis& axis : input.axes.value_or(std::vector<Axis>(2))) {
      const auto found = named.find(axis.name);
      if (axis.size || found != named.end()) {
        shape.push_back(axis.size ? *axis.size : found->second);
      } else if (shape.empty() && rules.proofs().has_rows()) {
        shape.push_back(1);
      } else {
        made.has_guess = true;
        made.has_unpadded_guess |=
            std::ranges::count(rules.padding().axes, axis.name, &PaddedAxis::name) == 0;
        shape.push_back(shape.empty() ? 1 : guess);
      }
      elements *= static_cast<double>(shape[shape.size() - 1]);
    }
    if (made.has_guess && elements > most_guessed_elements) {
      return std::nullopt;
    }
    all.push_back({input.name, shape});
  }
  made.shapes = rules.shapes_of(checked_shapes(file, all));
  return made;
}

RunValues shapes_as_values(const ModelFile& file, const Shapes& shapes) {
  std::vector<InputShape> named;
  named.reserve(shapes.size());
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    named.push_back({file.inputs[index].name, shapes[index]});
  }
  return checked_shapes(file, named);
}

RunValues made_up_inputs(const BatchRules& rules, const Shapes& shapes, MadeUp style) {
  const ModelFile& file = rules.session()->file();
  const std::size_t main = main_input_of(rules, shapes);
  std::minstd_rand generator;
  std::uniform_real_distribution<double> real(0.25, 1);
  RunValues values;
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const TensorInfo& input = file.inputs[index];
    const std::optional<double> constant =
        made_up_constant(input, shapes[index].size(), rules.padding().values[index].to_reals()[0],
                         index == main, style);
    const double sign = index == main && style == MadeUp::negative ? -1 : 1;
    values[file.graph.inputs[index]] = visit_element(input.dtype, [&]<class T>() {
      std::vector<T> elements(byte_count(input.dtype, shapes[index]) / sizeof(T));
      for (T& element : elements) {
        element = convert<T>(constant ? *constant : sign * real(generator));
      }
      return value_on_host(HostArray(shapes[index], std::move(elements)));
    });
  }
  return values;
}

}  // namespace cuactor::detail::ir
