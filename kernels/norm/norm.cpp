#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/norm/norm.hpp>
#include <cuactor/kernels/norm/problem.hpp>

namespace cuactor::detail {
namespace {

/// A tensor's elements in row-major order.
using Values = std::vector<double>;

std::int64_t product(const std::int64_t* begin, const std::int64_t* end) {
  return std::accumulate(begin, end, std::int64_t{1}, std::multiplies{});
}

/// A norm in f64. Every input is read before any output is written, so they may be the same views.
class HostNorm {
 public:
  explicit HostNorm(const Arguments& arguments)
      : tensors_(arguments.tensors),
        problem_(NormProblem::of(arguments)),
        x_(load(NormSlot::x)),
        scale_(load(NormSlot::scale, problem_.channels(), 1)) {}

  void forward() {
    if (tensors_[NormSlot::residual].present) {
      add_residual();
    }
    const Values bias = load(NormSlot::bias, problem_.channels(), 0);
    const Statistics statistics = problem_.frozen ? running_statistics() : measure();
    store(NormSlot::sum, x_);
    for_each([&](std::size_t at, std::size_t set, std::size_t channel) {
      x_[at] = (statistics.normalise(x_[at], set) * scale_[channel]) + bias[channel];
    });
    store(NormSlot::y, x_);
  }

  void backward() {
    const Statistics statistics = problem_.frozen
                                      ? running_statistics()
                                      : Statistics{load(NormSlot::mean, problem_.sets(), 0),
                                                   per_set(), load(NormSlot::inverse_deviation)};
    Values gradient = load(NormSlot::dy);
    Values dscale(scale_.size());
    Values dbias(scale_.size());
    Values level = per_set();
    Values slope = per_set();
    const auto size = static_cast<double>(problem_.set_size());
    for_each([&](std::size_t at, std::size_t set, std::size_t channel) {
      x_[at] = statistics.normalise(x_[at], set);
      dscale[channel] += gradient[at] * x_[at];
      dbias[channel] += gradient[at];
      gradient[at] *= scale_[channel];
      level[set] += problem_.centred ? gradient[at] / size : 0;
      slope[set] += gradient[at] * x_[at] / size;
    });
    for_each([&](std::size_t at, std::size_t set, std::size_t /*channel*/) {
      gradient[at] -= problem_.frozen ? 0 : level[set] + (x_[at] * slope[set]);
      gradient[at] *= statistics.inverse_deviation[set];
    });
    store(NormSlot::dx, gradient);
    store(NormSlot::dscale, dscale);
    store(NormSlot::dbias, dbias);
  }

 private:
  /// The mean is a pivot plus a remainder, which together keep more digits than one figure would.
  struct Statistics {
    Values pivot;
    Values remainder;
    Values inverse_deviation;

    [[nodiscard]] double deviation(double x, std::size_t set) const {
      return (x - pivot[set]) - remainder[set];
    }
    [[nodiscard]] double normalise(double x, std::size_t set) const {
      return deviation(x, set) * inverse_deviation[set];
    }
  };

  /// Calls `function(index, set, channel)` for each element of x.
  template <class Function>
  void for_each(const Function& function) const {
    std::size_t at = 0;
    for (std::int64_t sample = 0; sample < problem_.samples; ++sample) {
      for (std::int64_t group = 0; group < problem_.groups; ++group) {
        const auto set = static_cast<std::size_t>(problem_.set_of(sample, group));
        for (std::int64_t depth = 0; depth < problem_.depth; ++depth) {
          const auto channel = static_cast<std::size_t>((group * problem_.depth) + depth);
          for (std::int64_t position = 0; position < problem_.positions; ++position) {
            function(at++, set, channel);
          }
        }
      }
    }
  }

  [[nodiscard]] Values per_set() const { return Values(static_cast<std::size_t>(problem_.sets())); }

  /// A tensor that is left out gives `count` times `otherwise`.
  [[nodiscard]] Values load(std::size_t slot, std::int64_t count = 0, double otherwise = 0) const {
    const TensorView& tensor = tensors_[slot];
    Values values(static_cast<std::size_t>(tensor.present ? tensor.count() : count), otherwise);
    if (tensor.present) {
      copy_on_host(tensor, {Layout::packed(tensor.shape), values.data(), DType::f64});
    }
    return values;
  }

  void store(std::size_t slot, Values& values) const {
    if (const TensorView& tensor = tensors_[slot]; tensor.present) {
      copy_on_host({Layout::packed(tensor.shape), values.data(), DType::f64}, tensor);
    }
  }

  void add_residual() {
    const Values residual = load(NormSlot::residual);
    visit_floating(tensors_[NormSlot::x].dtype, [&]<class T>() {
      for (std::size_t at = 0; at < x_.size(); ++at) {
        x_[at] = convert<double>(convert<T>(x_[at] + residual[at]));
      }
    });
  }

  [[nodiscard]] Values inverse_deviations(Values variances) const {
    for (double& value : variances) {
      value = 1 / std::sqrt(value + problem_.epsilon);
    }
    return variances;
  }

  [[nodiscard]] Statistics running_statistics() const {
    return {load(NormSlot::running_mean), per_set(),
            inverse_deviations(load(NormSlot::running_variance))};
  }

  /// Also writes the saved and the running statistics.
  [[nodiscard]] Statistics measure() const {
    const auto size = static_cast<double>(problem_.set_size());
    Statistics statistics{per_set(), per_set(), {}};
    if (problem_.centred) {
      for_each([&](std::size_t at, std::size_t set, std::size_t /*channel*/) {
        statistics.pivot[set] += x_[at] / size;
      });
      for_each([&](std::size_t at, std::size_t set, std::size_t /*channel*/) {
        statistics.remainder[set] += (x_[at] - statistics.pivot[set]) / size;
      });
    }
    Values variance = per_set();
    for_each([&](std::size_t at, std::size_t set, std::size_t /*channel*/) {
      const double deviation = statistics.deviation(x_[at], set);
      variance[set] += deviation * deviation / size;
    });
    statistics.inverse_deviation = inverse_deviations(variance);

    Values mean = per_set();
    Values running_mean = load(NormSlot::running_mean, problem_.sets());
    Values running_variance = load(NormSlot::running_variance, problem_.sets());
    for (std::size_t set = 0; set < mean.size(); ++set) {
      mean[set] = statistics.pivot[set] + statistics.remainder[set];
      if (problem_.spans_batch) {
        running_mean[set] = problem_.next_running_mean(running_mean[set], mean[set]);
        running_variance[set] =
            problem_.next_running_variance(running_variance[set], variance[set]);
      }
    }
    store(NormSlot::mean, mean);
    store(NormSlot::inverse_deviation, statistics.inverse_deviation);
    store(NormSlot::running_mean, running_mean);
    store(NormSlot::running_variance, running_variance);
    return statistics;
  }

  const std::vector<TensorView>& tensors_;
  NormProblem problem_;
  Values x_;
  Values scale_;
};

void norm_on_host(const Arguments& arguments) {
  if (arguments.tensors[NormSlot::x].count() == 0) {
    for (auto [slot, value] : outputs_of_empty_norm(arguments)) {
      const TensorView& output = arguments.tensors[slot];
      copy_on_host({{output.shape, Dims::filled(output.rank(), 0)}, &value, DType::f64}, output);
    }
  } else if (arguments.parameters<NormParameters>().backward != 0) {
    HostNorm(arguments).backward();
  } else {
    HostNorm(arguments).forward();
  }
}

}  // namespace

NormProblem NormProblem::of(const Arguments& arguments) {
  const auto parameters = arguments.parameters<NormParameters>();
  const Dims& x = arguments.tensors[NormSlot::x].shape;
  NormProblem problem{.spans_batch = parameters.spans_batch(),
                      .trailing = parameters.is_trailing(),
                      .centred = parameters.norm != Norm::rms,
                      .frozen = parameters.norm == Norm::frozen_batch,
                      .epsilon = parameters.epsilon,
                      .momentum = parameters.momentum};
  if (problem.trailing) {
    problem.samples = product(x.begin(), x.end() - parameters.axes);
    problem.depth = product(x.end() - parameters.axes, x.end());
    return problem;
  }
  const bool grouped = parameters.norm == Norm::group;
  problem.samples = x[0];
  problem.groups = grouped ? parameters.groups : x[1];
  problem.depth = grouped ? x[1] / parameters.groups : 1;
  problem.positions = product(x.begin() + 2, x.end());
  return problem;
}

std::vector<EmptyNormOutput> outputs_of_empty_norm(const Arguments& arguments) {
  std::vector<EmptyNormOutput> outputs{
      {NormSlot::mean, 0}, {NormSlot::inverse_deviation, std::numeric_limits<double>::quiet_NaN()}};
  if (arguments.parameters<NormParameters>().backward != 0) {
    outputs = {{NormSlot::dscale, 0}, {NormSlot::dbias, 0}};
  }
  std::erase_if(outputs, [&](const EmptyNormOutput& output) {
    const TensorView& tensor = arguments.tensors[output.slot];
    return !tensor.present || tensor.count() == 0;
  });
  return outputs;
}

const Kernel norm_kernel{.mock = {.build = build_on_host<norm_on_host>},
                         .cuda = {.build = CUACTOR_IF_CUDA(build_norm_on_cuda)},
                         .name = "norm"};

}  // namespace cuactor::detail
