#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/convolution/problem.hpp>
#include <cuactor/kernels/epilogue/cuda/epilogue.hpp>

namespace cuactor::detail {
namespace {

template <class T>
__global__ void convolve(const __grid_constant__ ConvProblem<T> problem, std::int64_t all_filters,
                         bool channels_last) {
  const std::int64_t sites = problem.sites();
  for (std::int64_t index = grid_index(); index < sites * all_filters; index += grid_step()) {
    const std::int64_t filter = channels_last ? index % all_filters : index / sites;
    const auto site = problem.site(channels_last ? index / all_filters : index % sites);
    const std::int64_t group = filter / problem.filters();
    SumOf<T> sum = 0;
    typename ConvProblem<T>::Point tap{};
    for (std::int64_t left = problem.taps(); left > 0; --left, problem.advance(tap)) {
      const T* inputs = problem.inputs(site, tap, group);
      const T* weights = problem.weights(filter, tap);
      for (std::int64_t channel = 0; channel < problem.channels(); ++channel) {
        // Padding is multiplied too: under an infinite weight it gives NaN, as on the host.
        const auto input = inputs == nullptr ? 0 : widen(inputs[channel * problem.input_step()]);
        sum += input * widen(weights[channel * problem.weight_step()]);
      }
    }
    problem.finish(site, filter, 1, &sum);
  }
}

template <class T>
__global__ void data_gradient(const __grid_constant__ ConvProblem<T> problem, std::int64_t sites,
                              std::int64_t all_channels, bool channels_last) {
  for (std::int64_t index = grid_index(); index < sites * all_channels; index += grid_step()) {
    const std::int64_t channel = channels_last ? index % all_channels : index / sites;
    const auto site = problem.input_site(channels_last ? index / all_channels : index % sites);
    const std::int64_t group = channel / problem.channels();
    const std::int64_t offset = (channel - (group * problem.channels())) * problem.weight_step();
    Accumulator<T> sum = 0;
    typename ConvProblem<T>::Point tap{};
    for (std::int64_t left = problem.taps(); left > 0; --left, problem.advance(tap)) {
      const T* dy = problem.readers(site, tap, group);
      if (dy == nullptr) {
        continue;
      }
      const T* weights = problem.weights(group * problem.filters(), tap) + offset;
      for (std::int64_t filter = 0; filter < problem.filters(); ++filter) {
        sum += widen(dy[filter * problem.output_step()]) *
               widen(weights[filter * problem.filter_step()]);
      }
    }
    problem.finish_input(site, channel, sum);
  }
}

/// Jobs run through dw's channels first, then its taps, then its filters.
template <class T>
__global__ void __launch_bounds__(max_block_threads)
    filter_gradient(const __grid_constant__ ConvProblem<T> problem, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const std::int64_t channel = job % problem.channels();
    const auto tap = problem.tap_at(job / problem.channels());
    const std::int64_t filter = job / problem.channels() / problem.taps();
    const std::int64_t group = filter / problem.filters();
    Accumulator<T> sum = 0;
    thread_group.share(problem.sites(), [&](std::int64_t index) {
      const auto site = problem.site(index);
      const T* inputs = problem.inputs(site, tap, group);
      const Accumulator<T> input =
          inputs == nullptr ? 0 : widen(inputs[channel * problem.input_step()]);
      sum += input * widen(*problem.output(site, filter));
    });
    sum = thread_group.reduce(sum, Sum{});
    if (thread_group.leads()) {
      problem.finish_weight(filter, channel, tap, sum);
    }
  });
}

}  // namespace

Result<void> convolve_directly(DeviceStream& stream, const Convolution& conv) {
  const TensorView& y = conv.y;
  visit_floating_or_int8(y.dtype, [&]<class T>() {
    launch_kernel(stream, convolve<T>, {blocks_for(y.count())}, ConvProblem<T>(conv), y.shape[1],
                  y.strides[1] < y.strides[y.rank() - 1]);
  });
  return check_launch("the convolution kernel");
}

Result<void> data_gradient_directly(DeviceStream& stream, const Convolution& conv) {
  const TensorView& dx = conv.x;
  visit_floating(dx.dtype, [&]<class T>() {
    launch_kernel(stream, data_gradient<T>, {blocks_for(dx.count())}, ConvProblem<T>(conv),
                  dx.count() / dx.shape[1], dx.shape[1], dx.strides[1] < dx.strides[dx.rank() - 1]);
  });
  return check_launch("the convolution's data gradient kernel");
}

Result<void> filter_gradient_directly(DeviceStream& stream, const Convolution& conv) {
  const TensorView& x = conv.x;
  const ThreadGrouping grouping =
      ThreadGrouping::of({.jobs = conv.w.count(),
                          .job_distance = conv.w.shape[1] > 1 ? x.strides[1] : INT64_MAX,
                          .items = conv.y.count() / conv.y.shape[1],
                          .item_distance = x.strides[x.rank() - 1]});
  visit_floating(x.dtype, [&]<class T>() {
    launch_kernel(stream, filter_gradient<T>, {grouping.blocks(), grouping.threads()},
                  ConvProblem<T>(conv), grouping);
  });
  return check_launch("the convolution's filter gradient kernel");
}

Result<void> enqueue_epilogue(DeviceStream& stream, const TensorView& sums,
                              const Convolution& conv) {
  return enqueue_epilogue(stream, {.y = conv.y,
                                   .sums = sums,
                                   .bias = conv.bias,
                                   .bias_axis = 1,
                                   .residual = conv.residual,
                                   .activation = conv.activation,
                                   .blend = conv.blend});
}

}  // namespace cuactor::detail
