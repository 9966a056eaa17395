// Single large operations. Each is checked against its formula, in double, at random places.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>

#include <cuactor/cuactor.hpp>

#include "noise.hpp"
#include "pytorch.hpp"
#include "raw.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

using Index = std::int64_t;
/// Gives an element of the output by its place in row-major order.
using Formula = std::function<double(Index)>;

constexpr int operation_calls = 50;
constexpr Index matrix_rows = 32768;
constexpr Index matrix_width = 4096;

template <class T>
void check_output(const Device& gpu, const Tensor<T>& y, const Formula& formula) {
  const std::vector<T> values = gpu.download(y).get().value();
  std::mt19937 engine(1);
  std::uniform_int_distribution<Index> places(0, y.size() - 1);
  double error = 0;
  double norm = 0;
  for (int sample = 0; sample < 200; ++sample) {
    const Index place = places(engine);
    const double expected = formula(place);
    error += std::pow(values[static_cast<std::size_t>(place)] - expected, 2);
    norm += expected * expected;
  }
  const T poison{std::numeric_limits<float>::quiet_NaN()};
  require_right(
      std::sqrt(error / norm) < 1e-2 && std::ranges::count(values, poison.bits(), &T::bits) == 0,
      "the operation");
}

template <template <class> class Operation, class T, class Baseline>
Samples against(const Baseline& baseline, const Device& gpu, const Operation<T>& request,
                const Formula& formula) {
  gpu.send(Fill<T>{request.y, T{std::numeric_limits<float>::quiet_NaN()}});
  const auto send = [&] { gpu.send(request); };
  Samples samples =
      alternate(1, warm_pipelined(operation_calls, send, synchronizing(gpu)), baseline);
  check_output(gpu, request.y, formula);
  return samples;
}

template <template <class> class Operation>
Samples against_copy(const Device& gpu, const Operation<Half>& request, const Formula& formula) {
  const auto floats = static_cast<std::size_t>(request.x.size()) / 2;
  const std::size_t bytes = floats * sizeof(float);
  const RawStream raw;
  const std::shared_ptr<float> from = raw_device_floats(floats);
  const std::shared_ptr<float> to = raw_device_floats(floats);
  raw.copy(from.get(), Noise<Half>(1).first(2 * floats).data(), bytes);
  const auto copy = [&] { raw.copy(to.get(), from.get(), bytes); };
  return against(warm_pipelined(operation_calls, copy, [&] { raw.synchronize(); }), gpu, request,
                 formula);
}

Samples conv_large(const Device& gpu, const PyTorch& pytorch) {
  constexpr Index channels = 256;
  constexpr Index side = 56;
  const Noise<Half> x(1);
  const Noise<Half> w(2);
  const Dims shape{64, channels, side, side};
  const ConvForward<Half> request{
      .x = x.upload(gpu, shape, Format::channels_last),
      .w = w.upload(gpu, {channels, channels, 3, 3}, Format::channels_last),
      .y = gpu.uninitialized<Half>(shape, Format::channels_last),
      .padding = {1, 1}};
  const auto formula = [&](Index place) {
    const Index plane = place / (side * side);
    double sum = 0;
    for (Index tap = 0; tap < channels * 9; ++tap) {
      const Index row = (place / side % side) + (tap / 3 % 3) - 1;
      const Index column = (place % side) + (tap % 3) - 1;
      if (row >= 0 && row < side && column >= 0 && column < side) {
        const Index input = (plane / channels * channels) + (tap / 9);
        sum += x[(((input * side) + row) * side) + column] *
               w[(plane % channels * channels * 9) + tap];
      }
    }
    return sum;
  };
  return against([&] { return pytorch.time("conv_large", operation_calls); }, gpu, request,
                 formula);
}

Samples attention_causal(const Device& gpu, const PyTorch& pytorch) {
  constexpr Index length = 4096;
  constexpr Index size = 128;
  const Noise<BFloat16> q(1);
  const Noise<BFloat16> k(2);
  const Noise<BFloat16> v(3);
  const Dims shape{4, 16, length, size};
  const AttentionForward<BFloat16> request{.q = q.upload(gpu, shape),
                                           .k = k.upload(gpu, shape),
                                           .v = v.upload(gpu, shape),
                                           .y = gpu.uninitialized<BFloat16>(shape),
                                           .mask = AttentionMask::causal(Anchor::top_left)};
  const auto formula = [&](Index place) {
    const Index query = place / size;
    double sum = 0;
    double weights = 0;
    for (Index key = query / length * length; key <= query; ++key) {
      double score = 0;
      for (Index index = 0; index < size; ++index) {
        score += q[(query * size) + index] * k[(key * size) + index];
      }
      const double weight = std::exp(score / std::sqrt(size));
      sum += weight * v[(key * size) + (place % size)];
      weights += weight;
    }
    return sum / weights;
  };
  return against([&] { return pytorch.time("attention_causal", operation_calls); }, gpu, request,
                 formula);
}

/// The mean of `term` over the run of `length` elements in which `place` lies.
template <class Term>
double mean_around(Index place, Index length, const Term& term) {
  double sum = 0;
  for (Index index = 0; index < length; ++index) {
    sum += term((place / length * length) + index);
  }
  return sum / static_cast<double>(length);
}

/// A norm over runs of `length` elements. The second axis has a scale, and if `centred` a bias.
template <template <class> class Norm>
auto norms(const Norm<Half>& settings, const Dims& shape, Format format, Index length,
           bool centred) {
  return [=](const Device& gpu) {
    const Noise<Half> x(1);
    const Noise<Half> scale(2);
    const Noise<Half> bias(3);
    Norm<Half> request = settings;
    request.x = x.upload(gpu, shape, format);
    request.y = gpu.uninitialized<Half>(shape, format);
    request.scale = scale.upload(gpu, {shape[1]});
    request.bias = centred ? bias.upload(gpu, {shape[1]}) : Tensor<Half>{};
    return against_copy(gpu, request, [&](Index place) {
      const double mean = centred ? mean_around(place, length, [&](Index at) { return x[at]; }) : 0;
      const double variance =
          mean_around(place, length, [&](Index at) { return std::pow(x[at] - mean, 2); });
      const Index channel = place / (request.x.size() / shape[0] / shape[1]) % shape[1];
      return ((x[place] - mean) / std::sqrt(variance + request.epsilon) * scale[channel]) +
             (centred ? bias[channel] : 0);
    });
  };
}

template <template <class> class Operation>
Operation<Half> on_matrix(const Device& gpu, const Noise<Half>& x, Operation<Half> request) {
  request.x = x.upload(gpu, {matrix_rows, matrix_width});
  request.y = gpu.uninitialized<Half>(request.x.shape());
  return request;
}

Samples softmax(const Device& gpu) {
  const Noise<Half> x(1);
  const auto weight = [&](Index place) { return std::exp(x[place]); };
  return against_copy(gpu, on_matrix(gpu, x, SoftmaxForward<Half>{}), [&](Index place) {
    return weight(place) / (mean_around(place, matrix_width, weight) * matrix_width);
  });
}

Samples gelu(const Device& gpu) {
  const Noise<Half> x(1);
  return against_copy(
      gpu, on_matrix(gpu, x, ActivationForward<Half>{.activation = Activation::gelu}),
      [&](Index place) { return x[place] * (1 + std::erf(x[place] / std::numbers::sqrt2)) / 2; });
}

}  // namespace

std::vector<Row> operation_rows(const PyTorch& pytorch) {
  const Dims matrix{matrix_rows, matrix_width};
  const Dims images{32, 512, 64, 64};
  const Index plane = images[2] * images[3];
  const GroupNormForward<Half> grouped{.groups = 32};
  const Index group = images[1] / grouped.groups * plane;
  const Format rows = Format::row_major;
  const auto versus_pytorch = [&](const char* name, auto measure) {
    return Row{name, [&pytorch, measure](const Device& gpu) { return measure(gpu, pytorch); }, 1.02,
               timed_engines(), name};
  };
  return {
      versus_pytorch("conv_large", conv_large),
      versus_pytorch("attention_causal", attention_causal),
      {"layer_norm", norms(LayerNormForward<Half>{}, matrix, rows, matrix_width, true), 1.15},
      {"rms_norm", norms(RmsNormForward<Half>{}, matrix, rows, matrix_width, false), 1.15},
      {"softmax", softmax, 1.15},
      {"gelu", gelu, 1.15},
      {"group_norm_nchw", norms(grouped, images, rows, group, true), 1.8},
      {"group_norm_nhwc", norms(grouped, images, Format::channels_last, group, true), 1.8},
      {"instance_norm", norms(InstanceNormForward<Half>{}, images, rows, plane, true), 1.8},
  };
}

}  // namespace cuactor::bench
