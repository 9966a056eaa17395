#include <algorithm>
#include <cmath>
#include <numeric>

#include "workload.hpp"

namespace cuactor::bench::wide {

std::uint32_t hash_of(std::string_view name, std::int64_t index) {
  std::uint32_t seed = 0;
  for (const char letter : name) {
    seed = (seed * 1000003) + static_cast<unsigned char>(letter);
  }
  auto bits = static_cast<std::uint32_t>(index);
  for (int round = 0; round < 3; ++round) {
    bits = (bits ^ seed) * 0x45d9f3bU;
    bits ^= bits >> 16U;
  }
  return bits;
}

Format Workload::format_for(const Dims& shape) const {
  return row.layout == "nhwc" && shape.size() >= 4 ? Format::channels_last : Format::row_major;
}

// The values repeat after a prime number of them, so the host makes one period and the device the
// gigabytes.
AnyTensor Workload::input(std::string_view name, const Dims& shape, const Values& values) const {
  const std::int64_t count =
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  const std::int64_t length = std::min<std::int64_t>(count, 262147);
  const DType wanted = values.dtype.value_or(dtype);
  std::vector<double> period(static_cast<std::size_t>(length));
  std::int64_t index = 0;
  for (double& value : period) {
    value = values.low + ((values.high - values.low) * std::ldexp(hash_of(name, index++), -32));
    value = is_floating(wanted) ? value : std::floor(value);
  }
  const Dims periods{(count + length - 1) / length, length};
  const AnyTensor repeated = gpu.compute(
      Cast<double, Any>{.source = gpu.upload<double>({length}, std::move(period)).expand(periods)},
      {.dtype = wanted});
  return gpu.compute(Copy<Any>{.source = repeated.reshape({-1}).slice(0, 0, count).reshape(shape)},
                     {.format = values.format.value_or(format_for(shape))});
}

AnyTensor Workload::weights(std::string_view name, const Dims& shape, std::int64_t terms) const {
  const double bound = 1 / std::sqrt(static_cast<double>(terms));
  return input(name, shape, {-bound, bound});
}

AnyTensor Workload::indices(const Dims& shape, std::int64_t size) const {
  return input("indices", shape, {0, static_cast<double>(size), DType::i64, Format::row_major});
}

AnyTensor Workload::output_like(const AnyTensor& tensor) {
  const AnyTensor flat = gpu.uninitialized(tensor.dtype(), {tensor.size()});
  return outputs.emplace_back(flat.buffer().view(tensor.shape(), tensor.strides(), 0));
}

Activation Workload::activation() const {
  using enum Activation;
  return choose<Activation>(row.text("activation", "none"), {{"none", identity},
                                                             {"relu", relu},
                                                             {"sigmoid", sigmoid},
                                                             {"tanh", tanh},
                                                             {"gelu", gelu},
                                                             {"gelu_tanh", approximate_gelu},
                                                             {"silu", swish},
                                                             {"elu", elu},
                                                             {"leaky_relu", leaky_relu},
                                                             {"hardswish", hard_swish},
                                                             {"mish", mish}});
}

}  // namespace cuactor::bench::wide
