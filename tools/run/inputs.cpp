#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "failure.hpp"
#include "inputs.hpp"
#include "npy.hpp"
#include "npy_header.hpp"
#include "progress.hpp"

namespace run {
namespace {

using cuactor::Dims;
using cuactor::DType;
using cuactor::HostArray;
using cuactor::printable_name;
using cuactor::TensorInfo;

std::string list_inputs(const Declarations& declared) {
  std::string lines = declared.empty() ? " none" : "";
  for (const TensorInfo& input : declared) {
    lines += "\n  " + to_string(input);
  }
  return "The model's inputs are:" + lines;
}

const HostArray* find_given(const Inputs& inputs, const std::string& name) {
  const auto found = std::ranges::find(inputs, name, &cuactor::ModelInput::name);
  return found == inputs.end() ? nullptr : &std::get<HostArray>(found->value);
}

HostArray read_input(const TensorInfo& input, const std::filesystem::path& path) {
  const HostArray array = read_npy(path);
  if (array.dtype() == DType::f32 && input.dtype == DType::bf16) {
    const std::span<const float> wide = array.view<float>().value();
    return {array.shape(), std::vector<cuactor::BFloat16>(wide.begin(), wide.end())};
  }
  if (array.dtype() != input.dtype) {
    fail("{}: holds {}, not {}; convert it with array.astype(numpy.{})", path.string(),
         to_string(array.dtype()), to_string(input.dtype), numpy_name(input.dtype));
  }
  return array;
}

/// One of a batch: a sequence of 128, or an image of 3 by 224 by 224.
std::int64_t default_size(std::size_t axis, std::size_t rank) {
  if (axis == 0) {
    return 1;
  }
  if (rank == 4) {
    return axis == 1 ? 3 : 224;
  }
  return 128;
}

template <cuactor::Element T>
HostArray random_elements(const Dims& shape, std::mt19937& random) {
  std::vector<T> values(byte_count(cuactor::dtype_of<T>, shape) / sizeof(T));
  for (std::size_t index = 0; index < values.size(); ++index) {
    if constexpr (cuactor::Floating<T>) {
      values[index] = T(std::uniform_real_distribution<float>()(random));
    } else {
      // 0 and 1 are valid as ids of tokens and of their types. Since each row starts with 1, no
      // mask hides everything and no single length is 0.
      const bool is_first = index == 0 || index % shape[shape.size() - 1] == 0;
      values[index] = T(is_first || random() % 2 == 1);
    }
  }
  return {shape, std::move(values)};
}

template <cuactor::Element... Types>
HostArray random_array(DType dtype, const Dims& shape, std::mt19937& random) {
  HostArray array;
  ((array = dtype == cuactor::dtype_of<Types> ? random_elements<Types>(shape, random) : array),
   ...);
  return array;
}

}  // namespace

void check_names(const Declarations& declared, const Options& options) {
  const auto check_keys = [&](const auto& by_name) {
    for (const auto& [name, value] : by_name) {
      if (std::ranges::count(declared, name, &TensorInfo::name) == 0) {
        fail("there is no input {}. {}", printable_name(name), list_inputs(declared));
      }
    }
  };
  check_keys(options.inputs);
  check_keys(options.shapes);
}

void check_complete(const Declarations& declared, const Inputs& inputs) {
  for (const TensorInfo& input : declared) {
    if (find_given(inputs, input.name) == nullptr) {
      fail("the input {0} is missing: add --input {0}=FILE.npy. {1}", printable_name(input.name),
           list_inputs(declared));
    }
  }
}

Inputs read_inputs(const Declarations& declared, const Options& options) {
  const Progress progress("reading the inputs");
  Inputs inputs;
  for (const TensorInfo& input : declared) {
    if (const auto file = options.inputs.find(input.name); file != options.inputs.end()) {
      try {
        inputs.push_back({input.name, read_input(input, file->second)});
      } catch (const std::runtime_error& failure) {
        fail("{}\nThe model expects {}", failure.what(), to_string(input));
      }
    }
  }
  return inputs;
}

std::vector<cuactor::InputShape> choose_shapes(const Declarations& declared, const Options& options,
                                               const Inputs& given) {
  std::map<std::string, Dims> stated = options.shapes;
  for (const cuactor::ModelInput& input : given) {
    stated[input.name] = std::get<HostArray>(input.value).shape();
  }
  std::map<std::string, std::int64_t> named_sizes;
  for (const TensorInfo& input : declared) {
    const auto shape = stated.find(input.name);
    if (shape != stated.end() && input.axes && input.axes->size() == shape->second.size()) {
      for (std::size_t axis = 0; axis < input.axes->size(); ++axis) {
        named_sizes.emplace((*input.axes)[axis].name, shape->second[axis]);
      }
    }
  }

  std::vector<cuactor::InputShape> shapes;
  for (const TensorInfo& input : declared) {
    if (!stated.contains(input.name)) {
      if (!input.axes) {
        fail("the file gives no shape for the input {0}: add one, as in --shape {0}=1,128",
             printable_name(input.name));
      }
      Dims& shape = stated[input.name];
      for (const cuactor::Axis& axis : *input.axes) {
        const std::int64_t size =
            axis.size.value_or(default_size(shape.size(), input.axes->size()));
        const bool is_shared = !axis.size && !axis.name.empty();
        shape.push_back(is_shared ? named_sizes.emplace(axis.name, size).first->second : size);
      }
    }
    if (find_given(given, input.name) == nullptr) {
      shapes.push_back({input.name, stated[input.name]});
    }
  }
  return shapes;
}

void add_random_inputs(const Declarations& declared, const Options& options, Inputs& inputs) {
  const std::vector<cuactor::InputShape> shapes = choose_shapes(declared, options, inputs);
  if (!shapes.empty()) {
    fmt::print("\nRandom inputs; --shape sets the axes that vary\n");
  }
  std::mt19937 random;
  for (const auto& [name, shape] : shapes) {
    const DType dtype = std::ranges::find(declared, name, &TensorInfo::name)->dtype;
    fmt::print("  {}: {} {}\n", printable_name(name), to_string(dtype), to_string(shape));
    const Progress progress("drawing random inputs");
    inputs.push_back(
        {name,
         random_array<float, double, cuactor::Half, cuactor::BFloat16, std::int8_t, std::uint8_t,
                      std::int32_t, std::uint32_t, std::int64_t, cuactor::Boolean>(dtype, shape,
                                                                                   random)});
  }
}

}  // namespace run
