#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/models/batching/padding.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>

namespace cuactor::detail::ir {
namespace {

using AxesByName = std::map<std::string, std::vector<AxisPlace>>;

/// The named axes that vary, but for those that count rows.
AxesByName paddable_axes(const ModelFile& file) {
  AxesByName found;
  for (std::size_t input = 0; input < file.inputs.size(); ++input) {
    const std::optional<std::vector<Axis>>& axes = file.inputs[input].axes;
    for (std::size_t axis = 0; axes && axis < axes->size(); ++axis) {
      if (const Axis& declared = (*axes)[axis]; !declared.size && !declared.name.empty()) {
        found[declared.name].push_back({input, axis});
      }
    }
  }
  std::erase_if(found, [](const auto& entry) {
    return std::ranges::count(entry.second, std::size_t{0}, &AxisPlace::axis) > 0;
  });
  return found;
}

std::string names_that_would_do(const std::set<std::string>& names) {
  return printable_name(fmt::to_string(fmt::join(names, ", ")));
}

PaddedAxis checked_padded_axis(const AxesByName& paddable, const AxisPadding& option) {
  const auto found = paddable.find(option.axis);
  if (paddable.empty()) {
    reject("padding has the axis {}, but no input has a named axis that varies, after its first",
           printable_name(option.axis));
  }
  if (found == paddable.end()) {
    std::set<std::string> names;
    for (const auto& entry : paddable) {
      names.insert(entry.first);
    }
    reject("padding has the axis {}, but the axes that can be padded are {}",
           printable_name(option.axis), names_that_would_do(names));
  }
  const std::set<std::int64_t> lengths(option.lengths.begin(), option.lengths.end());
  constexpr std::int64_t longest = std::int64_t{1} << 30U;
  for (const std::int64_t length : lengths) {
    if (length < 1 || length > longest) {
      reject("the padding of {} has the length {}, but each must be from 1 to {}",
             printable_name(option.axis), length, longest);
    }
  }
  return {option.axis, {lengths.begin(), lengths.end()}, found->second};
}

std::size_t padded_input_named(const ModelFile& file, const PaddedAxis& axis,
                               const std::string& name) {
  std::set<std::string> names;
  for (const AxisPlace& place : axis.places) {
    if (file.inputs[place.tensor].name == name) {
      return place.tensor;
    }
    names.insert(file.inputs[place.tensor].name);
  }
  reject("the padding of {} has a value for {}, but the inputs with that axis are {}",
         printable_name(axis.name), printable_name(name), names_that_would_do(names));
}

HostArray padding_element(const TensorInfo& input, double value) {
  return visit_element(input.dtype, [&]<class T>() {
    const T element = convert<T>(value);
    if (!Floating<T> && convert<double>(element) != value) {
      reject("the input {} is padded with {}, which is no value of {}", printable_name(input.name),
             value, to_string(input.dtype));
    }
    return HostArray({}, std::vector<T>{element});
  });
}

}  // namespace

std::int64_t PaddedAxis::bucket_for(std::int64_t length) const {
  if (lengths.empty()) {
    constexpr std::uint64_t shortest = 16;
    return static_cast<std::int64_t>(
        std::max(shortest, std::bit_ceil(static_cast<std::uint64_t>(length))));
  }
  const auto found = std::ranges::lower_bound(lengths, length);
  return found == lengths.end() ? length : *found;
}

std::optional<std::int64_t> PaddedAxis::length_in(const Shapes& inputs) const {
  const std::int64_t length = inputs[places.front().tensor][places.front().axis];
  const bool agree = std::ranges::all_of(
      places, [&](const AxisPlace& place) { return inputs[place.tensor][place.axis] == length; });
  return agree ? std::optional(length) : std::nullopt;
}

void PaddedAxis::set_length(Shapes& inputs, std::int64_t length) const {
  for (const AxisPlace& place : places) {
    inputs[place.tensor][place.axis] = length;
  }
}

InputPadding::InputPadding(const ModelFile& file, const BatchingOptions& options) {
  if (options.max_tokens > 0 && options.padding.empty()) {
    reject("max_tokens is {}, but padding names no axis whose tokens it would count",
           options.max_tokens);
  }
  const AxesByName paddable = paddable_axes(file);
  std::map<std::size_t, double> given;
  for (const AxisPadding& option : options.padding) {
    if (std::ranges::count(axes, option.axis, &PaddedAxis::name) > 0) {
      reject("padding has the axis {} twice", printable_name(option.axis));
    }
    axes.push_back(checked_padded_axis(paddable, option));
    for (const auto& [name, value] : option.values) {
      const auto [entry, is_new] =
          given.emplace(padded_input_named(file, axes.back(), name), value);
      if (!is_new && entry->second != value) {
        reject("the input {} is padded with both {} and {}, but can have only one value",
               printable_name(name), entry->second, value);
      }
    }
  }
  for (std::size_t input = 0; input < file.inputs.size(); ++input) {
    values.push_back(padding_element(file.inputs[input], given[input]));
  }
}

}  // namespace cuactor::detail::ir
