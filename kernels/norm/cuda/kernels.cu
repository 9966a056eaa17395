// Unless its sets can be kept on the chip, a norm is a sweep that takes
// partial sums, a gather of those, and a sweep that writes the result.

#include <algorithm>
#include <bit>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/norm/cuda/held.cuh>
#include <cuactor/kernels/norm/cuda/persistent.cuh>
#include <cuactor/kernels/norm/cuda/row_gradient.cuh>
#include <cuactor/kernels/norm/cuda/thread_slice.cuh>

namespace cuactor::detail {
namespace {

/// Each component follows Welford's method, so that an outlying pivot cancels in f64 only.
template <class T>
__global__ void __launch_bounds__(Sweep::most_block_threads, Sweep::resident_blocks)
    sum_moments(const __grid_constant__ NormOperands<T> operands,
                const __grid_constant__ Sweep sweep) {
  using Real = Accumulator<T>;
  const ThreadSlice<T> slice(operands.problem, sweep);
  follow_earlier_kernels();
  typename Pack<T>::Widened pivot, mean{}, squares{};
  slice.for_each_place([&](int component, std::int64_t sample, std::int64_t group, std::int64_t) {
    pivot[component] = operands.pivot(sample, group);
  });
  slice.for_each_step(
      [&](const auto& step) { return slice.load(operands.tensor(NormSlot::x), step); },
      [&](const auto& step, const Pack<T>& x) {
        const auto values =
            operands.input(x, slice.load(operands.tensor(NormSlot::residual), step));
        const Real weight = 1 / static_cast<Real>(step.number + 1);
        static_for<full_width<T>>([&](int component) {
          if (component < step.components) {
            const Real value = values[component] - pivot[component];
            const Real change = value - mean[component];
            mean[component] = operands.problem.centred ? mean[component] + (change * weight) : 0;
            squares[component] += change * (value - mean[component]);
          }
        });
      });
  slice.write_sums(operands.addresses.partials, [&](int component) {
    return PartialSums::of_moments(slice.count(component), mean[component], squares[component]);
  });
}

template <class T>
__global__ void __launch_bounds__(Sweep::most_block_threads, Sweep::resident_blocks)
    write_normalised(const __grid_constant__ NormOperands<T> operands,
                     const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const ThreadSlice<T> slice(problem, sweep);
  follow_earlier_kernels();
  typename Pack<T>::Widened centre, gain, shift;
  slice.for_each_place(
      [&](int component, std::int64_t sample, std::int64_t group, std::int64_t channel) {
        const std::int64_t set = problem.set_of(sample, group);
        const auto figures = problem.frozen
                                 ? SetFigures<Accumulator<T>>{operands.given_mean(set), 0,
                                                              operands.given_inverse_deviation(set)}
                                 : operands.figures(set);
        centre[component] = figures.centre;
        gain[component] = figures.slope * (problem.trailing ? 1 : operands.scale(channel));
        shift[component] = (problem.trailing ? 0 : operands.bias(channel)) -
                           (problem.frozen ? 0 : figures.level * gain[component]);
      });
  slice.for_each_step(
      [&](const auto& step) { return slice.load(operands.tensor(NormSlot::x), step); },
      [&](const auto& step, const Pack<T>& x) {
        auto values = operands.input(x, slice.load(operands.tensor(NormSlot::residual), step));
        if (T* sum = operands.tensor(NormSlot::sum)) {
          Pack<T>::store(sum + step.offset, values, sweep.vectors, step.components);
        }
        static_for<full_width<T>>([&](int component) {
          values[component] =
              ((values[component] - centre[component]) * gain[component]) + shift[component];
        });
        if (problem.trailing) {
          const std::int64_t first = slice.index(step) * Pack<T>::width;
          operands.scale_across(values, first, sweep.vectors, step.components);
          operands.bias_across(values, first, sweep.vectors, step.components);
        }
        Pack<T>::store(operands.tensor(NormSlot::y) + step.offset, values, sweep.vectors,
                       step.components);
      });
}

/// Along a layer norm's rows, dy is scaled here. Otherwise the gather scales each channel's sums.
template <class T>
__global__ void __launch_bounds__(Sweep::most_block_threads, Sweep::resident_blocks)
    sum_gradients(const __grid_constant__ NormOperands<T> operands,
                  const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const ThreadSlice<T> slice(problem, sweep);
  follow_earlier_kernels();
  struct Loaded {
    Pack<T> x;
    Pack<T> dy;
    /// The row's, if the slice crosses sets.
    Accumulator<T> mean = 0;
    Accumulator<T> inverse = 0;
  };
  const bool crosses_sets = problem.trailing && sweep.down;
  typename Pack<T>::Widened mean, inverse, plain{}, weighted{};
  slice.for_each_place([&](int component, std::int64_t sample, std::int64_t group, std::int64_t) {
    mean[component] = operands.given_mean(problem.set_of(sample, group));
    inverse[component] = operands.given_inverse_deviation(problem.set_of(sample, group));
  });
  slice.for_each_step(
      [&](const auto& step) {
        Loaded loaded{slice.load(operands.tensor(NormSlot::x), step),
                      slice.load(operands.tensor(NormSlot::dy), step)};
        if (crosses_sets) {
          loaded.mean = problem.centred ? operands.statistic(NormSlot::mean)[slice.index(step)] : 0;
          loaded.inverse = operands.statistic(NormSlot::inverse_deviation)[slice.index(step)];
        }
        return loaded;
      },
      [&](const auto& step, const Loaded& loaded) {
        const auto values = loaded.x.widened();
        auto gradient = loaded.dy.widened();
        if (crosses_sets) {
          static_for<full_width<T>>([&](int component) {
            mean[component] = loaded.mean;
            inverse[component] = loaded.inverse;
          });
        } else if (problem.trailing) {
          operands.scale_across(gradient, slice.index(step) * Pack<T>::width, sweep.vectors,
                                step.components);
        }
        static_for<full_width<T>>([&](int component) {
          if (component < step.components) {
            plain[component] += gradient[component];
            weighted[component] +=
                gradient[component] * ((values[component] - mean[component]) * inverse[component]);
          }
        });
      });
  slice.write_sums(operands.addresses.partials, [&](int component) {
    return PartialSums{plain[component], weighted[component]};
  });
}

template <class T>
__global__ void __launch_bounds__(Sweep::most_block_threads, Sweep::resident_blocks)
    write_dx(const __grid_constant__ NormOperands<T> operands,
             const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const ThreadSlice<T> slice(problem, sweep);
  follow_earlier_kernels();
  typename Pack<T>::Widened mean, inverse, scale, level, slope;
  slice.for_each_place(
      [&](int component, std::int64_t sample, std::int64_t group, std::int64_t channel) {
        const std::int64_t set = problem.set_of(sample, group);
        mean[component] = operands.given_mean(set);
        inverse[component] = operands.given_inverse_deviation(set);
        scale[component] = problem.trailing ? 1 : operands.scale(channel);
        level[component] = problem.frozen ? 0 : operands.figures(set).level;
        slope[component] = problem.frozen ? 0 : operands.figures(set).slope;
      });
  slice.for_each_step(
      [&](const auto& step) {
        return std::array{slice.load(problem.frozen ? nullptr : operands.tensor(NormSlot::x), step),
                          slice.load(operands.tensor(NormSlot::dy), step)};
      },
      [&](const auto& step, const std::array<Pack<T>, 2>& x_and_dy) {
        const auto values = x_and_dy[0].widened();
        auto gradient = x_and_dy[1].widened();
        if (problem.trailing) {
          operands.scale_across(gradient, slice.index(step) * Pack<T>::width, sweep.vectors,
                                step.components);
        }
        static_for<full_width<T>>([&](int component) {
          const auto normalised = (values[component] - mean[component]) * inverse[component];
          const auto absorbed =
              problem.frozen ? 0 : level[component] + (normalised * slope[component]);
          gradient[component] =
              ((gradient[component] * scale[component]) - absorbed) * inverse[component];
        });
        Pack<T>::store(operands.tensor(NormSlot::dx) + step.offset, gradient, sweep.vectors,
                       step.components);
      });
}

/// A batch norm's sets are its channels, so its `set_gradients` also give dscale and dbias.
enum class Totals : std::uint8_t { statistics, set_gradients, channel_gradients };

template <class T>
__global__ void __launch_bounds__(max_block_threads)
    gather_sums(const __grid_constant__ NormOperands<T> operands,
                const __grid_constant__ Gather gather, ThreadGrouping grouping, Totals totals) {
  using Real = Accumulator<T>;
  follow_earlier_kernels();
  const NormProblem& problem = operands.problem;
  const bool scaled = totals == Totals::set_gradients && !problem.trailing && !problem.spans_batch;
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const auto start = gather.jobs.at(job);
    PartialSums sums{0, 0};
    // One item at a time: unrolled, the offset calculator's divisions would be most of this file's
    // code.
    std::int64_t first = gather.items.count();
    thread_group.share(thread_group.size(), [&](std::int64_t member) { first = member; });
#pragma unroll 1
    for (std::int64_t item = first; item < gather.items.count(); item += thread_group.size()) {
      const auto at = gather.items.at(item);
      const PartialSums partial = operands.addresses.partials[start[0] + at[0]];
      const double weight = scaled ? operands.scale(start[1] + at[1]) : 1;
      sums = {sums.first + (weight * partial.first), sums.second + (weight * partial.second)};
    }
    sums.first = thread_group.reduce(sums.first, Sum{});
    sums.second = thread_group.reduce(sums.second, Sum{});
    if (!thread_group.leads()) {
      return;
    }
    const std::int64_t set = start[2];
    if (totals == Totals::statistics) {
      const Real pivot = operands.pivot(set / problem.groups, set % problem.groups);
      operands.figures(set) = operands.finish_statistics(set, pivot, sums, true);
    } else if (totals == Totals::set_gradients) {
      if (problem.spans_batch) {
        operands.save_gradients(set, sums);
        const double scale = operands.scale(set);
        sums = {scale * sums.first, scale * sums.second};
      }
      const auto size = static_cast<double>(problem.set_size());
      operands.figures(set) = {0, problem.centred ? static_cast<Real>(sums.first / size) : 0,
                               static_cast<Real>(sums.second / size)};
    } else {
      operands.save_gradients(start[1], sums);
    }
  });
}

/// A thread of `gather_sums` loads one item at a time, so it gets as few as can be.
ThreadGrouping grouping_of(const Gather& gather) {
  constexpr unsigned least_block = 128;
  const std::int64_t jobs = gather.jobs.count();
  const std::int64_t items = gather.items.count();
  // Few items are better spread over many blocks than loaded side by side.
  const unsigned size =
      std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(items, max_block_threads)));
  if (jobs <= threads_to_spare / size) {
    return {jobs, size, std::max(least_block / size, 1U), false};
  }
  return ThreadGrouping::of({.jobs = jobs,
                             .job_distance = gather.jobs.row_strides()[0],
                             .items = ThreadGrouping::least_items_each * items,
                             .item_distance = gather.items.row_strides()[0]});
}

template <class T>
void launch_passes(DeviceStream& stream, const NormPasses& passes, const NormAddresses& addresses) {
  const NormOperands<T> operands{passes.problem, passes.group_distance, addresses};
  const auto sweep = [&](void (*kernel)(NormOperands<T>, Sweep), const Sweep& shape) {
    const std::int64_t threads = shape.threads_per_block();
    launch_kernel(stream, kernel,
                  {.blocks = static_cast<unsigned>(divide_up(shape.threads(), threads)),
                   .threads = static_cast<unsigned>(threads),
                   .early = true},
                  operands, shape);
  };
  const auto gather = [&](const Gather& offset_calcs, Totals totals) {
    const ThreadGrouping grouping = grouping_of(offset_calcs);
    launch_kernel(stream, gather_sums<T>,
                  {.blocks = grouping.blocks(), .threads = grouping.threads(), .early = true},
                  operands, offset_calcs, grouping, totals);
  };
  const bool measured = !passes.problem.frozen;
  Sweep last_sweep = passes.sweep;
  last_sweep.reversed = true;

  if (passes.tile_threads != 0) {
    // Where there are threads to spare, each takes one pack, which halves the latency.
    const std::int64_t sets = passes.problem.sets();
    const unsigned many = threads_for_tile(passes.problem.set_size() / full_width<T>, 1);
    if (many != 0 && sets <= threads_to_spare / many) {
      launch_register_tiles(stream, normalise_held<T, 1>, operands, sets, many);
    } else {
      launch_register_tiles(stream, normalise_held<T, most_held_packs>, operands, sets,
                            passes.tile_threads);
    }
  } else if (!passes.backward) {
    if (measured) {
      sweep(sum_moments<T>, passes.sweep);
      gather(passes.by_set, Totals::statistics);
    }
    sweep(write_normalised<T>, last_sweep);
  } else {
    const bool by_channel = addresses.tensors[NormSlot::dscale] != nullptr ||
                            addresses.tensors[NormSlot::dbias] != nullptr;
    const bool in_one_kernel = passes.row_threads != 0;
    if (!in_one_kernel && (measured || by_channel)) {
      sweep(sum_gradients<T>, passes.sweep);
    }
    if (!in_one_kernel && measured) {
      gather(passes.by_set, Totals::set_gradients);
    }
    if (by_channel && !(measured && passes.problem.spans_batch)) {
      if (passes.channel_sweep) {
        sweep(sum_gradients<T>, *passes.channel_sweep);
      }
      gather(passes.by_channel, Totals::channel_gradients);
    }
    if (in_one_kernel) {
      launch_register_tiles(stream, differentiate_rows<T>, operands, passes.problem.sets(),
                            passes.row_threads);
    } else {
      sweep(write_dx<T>, last_sweep);
    }
  }
}

template <class T>
const void* persistent_kernel(bool backward) {
  return reinterpret_cast<const void*>(backward ? differentiate_persistent<T>
                                                : normalise_persistent<T>);
}

template <class T>
cudaError_t launch_persistent(cudaStream_t stream, const NormPasses& passes,
                              const NormAddresses& addresses) {
  NormOperands<T> operands{passes.problem, passes.group_distance, addresses};
  Tiling tiling = *passes.tiling;
  void* arguments[]{&operands, &tiling};
  const void* kernel = persistent_kernel<T>(passes.backward);
  const dim3 threads(static_cast<unsigned>(tiling.threads));
  return tiling.parts == 1 ? cudaLaunchKernel(kernel, tiling.blocks, threads, arguments,
                                              tiling.shared_bytes, stream)
                           : cudaLaunchCooperativeKernel(kernel, tiling.blocks, threads, arguments,
                                                         tiling.shared_bytes, stream);
}

}  // namespace

Result<void> prepare_persistent_norm(const DeviceProperties& device, DType dtype, bool backward) {
  int cooperative = 0;
  const cudaError_t asked =
      cudaDeviceGetAttribute(&cooperative, cudaDevAttrCooperativeLaunch, device.ordinal);
  if (asked != cudaSuccess) {
    return check(asked, "cudaDeviceGetAttribute");
  }
  if (cooperative == 0) {
    return Error{ErrorCode::unsupported, "the device has no cooperative launch"};
  }
  // All plans set the same limit, so that none lowers it for another.
  return check(cudaFuncSetAttribute(
                   visit_floating(dtype, [&]<class T>() { return persistent_kernel<T>(backward); }),
                   cudaFuncAttributeMaxDynamicSharedMemorySize,
                   static_cast<int>(device.shared_memory_per_block - tile_sums_bytes)),
               "cudaFuncSetAttribute");
}

Result<void> launch_norm(DeviceStream& stream, DType dtype, const NormPasses& passes,
                         const NormAddresses& addresses) {
  if (passes.tiling) {
    const cudaError_t status = visit_floating(dtype, [&]<class T>() {
      return launch_persistent<T>(as_cuda(stream).handle(), passes, addresses);
    });
    return check(status, "the persistent batch norm kernel");
  }
  if (passes.staging) {
    launch_staged_norm(stream, dtype, passes, addresses);
  } else if (passes.tile_threads != 0 && passes.problem.trailing) {
    launch_norm_rows(stream, dtype, passes.problem, addresses);
  } else {
    visit_floating(dtype, [&]<class T>() { launch_passes<T>(stream, passes, addresses); });
  }
  return check_launch("the norm kernels");
}

}  // namespace cuactor::detail
