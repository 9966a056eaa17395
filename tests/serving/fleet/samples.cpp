#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "samples.hpp"

namespace cuactor::test::fleet {
namespace {

template <class T>
HostArray array_as(const Dims& shape, const std::vector<double>& reals) {
  std::vector<T> values;
  values.reserve(reals.size());
  for (const double real : reals) {
    values.push_back(T(static_cast<float>(real)));
  }
  return {shape, std::move(values)};
}

HostArray array_of(DType dtype, const Dims& shape, const std::vector<double>& reals) {
  switch (dtype) {
    case DType::f32:
      return array_as<float>(shape, reals);
    case DType::f64:
      return {shape, reals};
    case DType::f16:
      return array_as<Half>(shape, reals);
    case DType::bf16:
      return array_as<BFloat16>(shape, reals);
    default:
      break;
  }
  std::vector<std::byte> bytes(reals.size() * size_of(dtype));
  for (std::size_t index = 0; index < reals.size(); ++index) {
    const std::int64_t whole = std::llround(reals[index]);
    std::memcpy(&bytes[index * size_of(dtype)], &whole, size_of(dtype));  // Its low bytes.
  }
  return {dtype, shape, std::move(bytes)};
}

HostArray random_input(const TensorInfo& input, const LoadOptions& options, std::mt19937& random) {
  Dims shape;
  for (const Axis& axis : input.axes.value()) {
    shape.push_back(axis.size.value_or(1));
  }
  if (options.shapes.contains(input.name)) {
    shape = options.shapes.at(input.name);
  }
  const auto [low, high] = options.ranges.contains(input.name)
                               ? options.ranges.at(input.name)
                               : std::pair(input.dtype <= DType::bf16 ? -1.0 : 1.0, 1.0);
  std::size_t count = 1;
  for (const std::int64_t size : shape) {
    count *= static_cast<std::size_t>(size);
  }
  std::vector<double> reals(count);
  for (double& real : reals) {
    real = low + ((high - low) * std::generate_canonical<double, 32>(random));
  }
  return array_of(input.dtype, shape, reals);
}

bool is_close(const HostArray& got, const HostArray& wanted, double tolerance) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape()) {
    return false;
  }
  if (got.size() == 0 ||
      std::memcmp(got.bytes().data(), wanted.bytes().data(), got.bytes().size()) == 0) {
    return true;
  }
  const std::vector<double> reals = wanted.to_reals();
  const auto [least, most] = std::ranges::minmax(reals);
  const double bound = tolerance * std::max(-least, most);
  return std::ranges::equal(got.to_reals(), reals,
                            [&](double a, double b) { return a == b || std::abs(a - b) <= bound; });
}

}  // namespace

bool Sample::matches(const ModelOutputs& outputs, double tolerance) const {
  return std::ranges::equal(outputs, expected, [&](const HostArray& got, const HostArray& wanted) {
    return is_close(got, wanted, tolerance);
  });
}

std::vector<Sample> make_samples(const RemoteModel& model, const LoadOptions& options) {
  const auto check_names = [&](const auto& by_input) {
    for (const auto& entry : by_input) {
      if (std::ranges::count(model.inputs(), entry.first, &TensorInfo::name) == 0) {
        throw std::invalid_argument("the model has no input " + entry.first);
      }
    }
  };
  check_names(options.shapes);
  check_names(options.ranges);

  std::mt19937 random(1);
  std::vector<Sample> samples(61);
  for (Sample& sample : samples) {
    for (const TensorInfo& input : model.inputs()) {
      sample.inputs.push_back({input.name, random_input(input, options, random)});
    }
    if (options.factor) {
      const auto& x = std::get<HostArray>(sample.inputs.at(0).value);
      std::vector<double> reals = x.to_reals();
      std::ranges::for_each(reals, [&](double& real) { real *= *options.factor; });
      sample.expected = {array_of(x.dtype(), x.shape(), reals)};
    } else {
      const ModelOutputs outputs = model.run(sample.inputs).get().value();
      sample.expected.assign(outputs.begin(), outputs.end());
    }
  }
  return samples;
}

}  // namespace cuactor::test::fleet
