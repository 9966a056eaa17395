// Unless its sets can be kept on the chip, a norm is a sweep that takes
// partial sums, a gather of those, and a sweep that writes the result.

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/norm/cuda/held.cuh>
#include <cuactor/kernels/norm/cuda/persistent.cuh>
#include <cuactor/kernels/norm/cuda/strand.cuh>

namespace cuactor::detail {
namespace {

/// Each lane follows Welford's method, so that an outlying pivot cancels in f64 only.
template <class T>
__global__ void sum_moments(const __grid_constant__ NormOperands<T> operands,
                            const __grid_constant__ Sweep sweep) {
  using Real = Accumulator<T>;
  const Strand<T> strand(operands.problem, sweep);
  typename Pack<T>::Widened pivot, mean{}, squares{};
  strand.for_each_place([&](int lane, std::int64_t sample, std::int64_t group, std::int64_t) {
    pivot[lane] = operands.pivot(sample, group);
  });
  strand.for_each_step(operands.tensor(NormSlot::x), operands.tensor(NormSlot::residual),
                       [&](const auto& step, const Pack<T>& x, const Pack<T>& residual) {
                         const auto values = operands.input(x, residual);
                         const Real weight = 1 / static_cast<Real>(step.number + 1);
                         for_each_lane<full_width<T>>([&](int lane) {
                           if (lane < step.lanes) {
                             const Real value = values[lane] - pivot[lane];
                             const Real change = value - mean[lane];
                             mean[lane] =
                                 operands.problem.centred ? mean[lane] + (change * weight) : 0;
                             squares[lane] += change * (value - mean[lane]);
                           }
                         });
                       });
  strand.write_sums(operands.addresses.partials, [&](int lane) {
    return PartialSums::of_moments(strand.count(lane), mean[lane], squares[lane]);
  });
}

template <class T>
__global__ void write_normalised(const __grid_constant__ NormOperands<T> operands,
                                 const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const Strand<T> strand(problem, sweep);
  typename Pack<T>::Widened centre, gain, shift;
  strand.for_each_place(
      [&](int lane, std::int64_t sample, std::int64_t group, std::int64_t channel) {
        const std::int64_t set = problem.set_of(sample, group);
        const auto figures = problem.frozen
                                 ? SetFigures<Accumulator<T>>{operands.given_mean(set), 0,
                                                              operands.given_inverse_deviation(set)}
                                 : operands.figures(set);
        centre[lane] = figures.centre;
        gain[lane] = figures.slope * (problem.trailing ? 1 : operands.scale(channel));
        shift[lane] = (problem.trailing ? 0 : operands.bias(channel)) -
                      (problem.frozen ? 0 : figures.level * gain[lane]);
      });
  strand.for_each_step(operands.tensor(NormSlot::x), operands.tensor(NormSlot::residual),
                       [&](const auto& step, const Pack<T>& x, const Pack<T>& residual) {
                         auto values = operands.input(x, residual);
                         if (T* sum = operands.tensor(NormSlot::sum)) {
                           Pack<T>::store(sum + step.offset, values, sweep.vectors, step.lanes);
                         }
                         for_each_lane<full_width<T>>([&](int lane) {
                           values[lane] =
                               ((values[lane] - centre[lane]) * gain[lane]) + shift[lane];
                         });
                         if (problem.trailing) {
                           const std::int64_t first = strand.index(step) * Pack<T>::width;
                           operands.scale_across(values, first, sweep.vectors, step.lanes);
                           operands.bias_across(values, first, sweep.vectors, step.lanes);
                         }
                         Pack<T>::store(operands.tensor(NormSlot::y) + step.offset, values,
                                        sweep.vectors, step.lanes);
                       });
}

/// Along a layer norm's rows, dy is scaled here. Otherwise the gather scales each channel's sums.
template <class T>
__global__ void sum_gradients(const __grid_constant__ NormOperands<T> operands,
                              const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const Strand<T> strand(problem, sweep);
  typename Pack<T>::Widened mean, inverse, plain{}, weighted{};
  strand.for_each_place([&](int lane, std::int64_t sample, std::int64_t group, std::int64_t) {
    mean[lane] = operands.given_mean(problem.set_of(sample, group));
    inverse[lane] = operands.given_inverse_deviation(problem.set_of(sample, group));
  });
  strand.for_each_step(
      operands.tensor(NormSlot::x), operands.tensor(NormSlot::dy),
      [&](const auto& step, const Pack<T>& x, const Pack<T>& dy) {
        const auto values = x.widened();
        auto gradient = dy.widened();
        if (problem.trailing && sweep.down) {
          const auto row_mean = operands.given_mean(strand.index(step));
          const auto row_inverse = operands.given_inverse_deviation(strand.index(step));
          for_each_lane<full_width<T>>([&](int lane) {
            mean[lane] = row_mean;
            inverse[lane] = row_inverse;
          });
        } else if (problem.trailing) {
          operands.scale_across(gradient, strand.index(step) * Pack<T>::width, sweep.vectors,
                                step.lanes);
        }
        for_each_lane<full_width<T>>([&](int lane) {
          if (lane < step.lanes) {
            plain[lane] += gradient[lane];
            weighted[lane] += gradient[lane] * ((values[lane] - mean[lane]) * inverse[lane]);
          }
        });
      });
  strand.write_sums(operands.addresses.partials,
                    [&](int lane) { return PartialSums{plain[lane], weighted[lane]}; });
}

template <class T>
__global__ void write_dx(const __grid_constant__ NormOperands<T> operands,
                         const __grid_constant__ Sweep sweep) {
  const NormProblem& problem = operands.problem;
  const Strand<T> strand(problem, sweep);
  typename Pack<T>::Widened mean, inverse, scale, level, slope;
  strand.for_each_place(
      [&](int lane, std::int64_t sample, std::int64_t group, std::int64_t channel) {
        const std::int64_t set = problem.set_of(sample, group);
        mean[lane] = operands.given_mean(set);
        inverse[lane] = operands.given_inverse_deviation(set);
        scale[lane] = problem.trailing ? 1 : operands.scale(channel);
        level[lane] = problem.frozen ? 0 : operands.figures(set).level;
        slope[lane] = problem.frozen ? 0 : operands.figures(set).slope;
      });
  strand.for_each_step(
      operands.tensor(NormSlot::dy), problem.frozen ? nullptr : operands.tensor(NormSlot::x),
      [&](const auto& step, const Pack<T>& dy, const Pack<T>& x) {
        const auto values = x.widened();
        auto gradient = dy.widened();
        if (problem.trailing) {
          operands.scale_across(gradient, strand.index(step) * Pack<T>::width, sweep.vectors,
                                step.lanes);
        }
        for_each_lane<full_width<T>>([&](int lane) {
          const auto normalised = (values[lane] - mean[lane]) * inverse[lane];
          const auto absorbed = problem.frozen ? 0 : level[lane] + (normalised * slope[lane]);
          gradient[lane] = ((gradient[lane] * scale[lane]) - absorbed) * inverse[lane];
        });
        Pack<T>::store(operands.tensor(NormSlot::dx) + step.offset, gradient, sweep.vectors,
                       step.lanes);
      });
}

enum class Totals : std::uint8_t { statistics, set_gradients, channel_gradients };

template <class T>
__global__ void __launch_bounds__(max_block_threads)
    gather_sums(const __grid_constant__ NormOperands<T> operands,
                const __grid_constant__ Gather gather, Teams teams, Totals totals) {
  using Real = Accumulator<T>;
  const NormProblem& problem = operands.problem;
  const bool scaled = totals == Totals::set_gradients && !problem.trailing;
  Team::for_each_job(teams, [&](std::int64_t job, const Team& team) {
    const auto start = gather.jobs.at(job);
    PartialSums sums{0, 0};
    // One item at a time: unrolled, the walk's divisions would be most of this file's code.
    std::int64_t first = gather.items.count();
    team.share(team.size(), [&](std::int64_t member) { first = member; });
#pragma unroll 1
    for (std::int64_t item = first; item < gather.items.count(); item += team.size()) {
      const auto at = gather.items.at(item);
      const PartialSums partial = operands.addresses.partials[start[0] + at[0]];
      const double weight = scaled ? operands.scale(start[1] + at[1]) : 1;
      sums = {sums.first + (weight * partial.first), sums.second + (weight * partial.second)};
    }
    sums.first = team.reduce(sums.first, Sum{});
    sums.second = team.reduce(sums.second, Sum{});
    if (!team.leads()) {
      return;
    }
    const std::int64_t set = start[2];
    if (totals == Totals::statistics) {
      const Real pivot = operands.pivot(set / problem.groups, set % problem.groups);
      operands.figures(set) = operands.finish_statistics(set, pivot, sums, true);
    } else if (totals == Totals::set_gradients) {
      const auto size = static_cast<double>(problem.set_size());
      operands.figures(set) = {0, problem.centred ? static_cast<Real>(sums.first / size) : 0,
                               static_cast<Real>(sums.second / size)};
    } else {
      operands.save_gradients(start[1], sums);
    }
  });
}

template <class T>
void launch_passes(DeviceStream& stream, const NormPasses& passes, const NormAddresses& addresses) {
  const NormOperands<T> operands{passes.problem, passes.group_distance, addresses};
  const auto sweep = [&](void (*kernel)(NormOperands<T>, Sweep), const Sweep& shape) {
    const auto blocks = static_cast<unsigned>(((shape.threads() - 1) / block_threads) + 1);
    launch_kernel(stream, kernel, {blocks}, operands, shape);
  };
  const auto gather = [&](const Gather& walks, Totals totals) {
    const Teams teams = Teams::of({.jobs = walks.jobs.count(),
                                   .job_distance = walks.jobs.row_strides()[0],
                                   .items = walks.items.count(),
                                   .item_distance = walks.items.row_strides()[0]});
    launch_kernel(stream, gather_sums<T>, {teams.blocks(), teams.threads()}, operands, walks, teams,
                  totals);
  };
  const bool measured = !passes.problem.frozen;

  if (passes.holders != 0) {
    // Where there are threads to spare, each takes one pack, which halves the latency.
    constexpr std::int64_t threads_to_spare = 1 << 16;
    const std::int64_t sets = passes.problem.sets();
    const unsigned many = holders_for(passes.problem.set_size() / full_width<T>, 1);
    if (many != 0 && sets <= threads_to_spare / many) {
      launch_holders(stream, normalise_held<T, 1>, operands, sets, many);
    } else {
      launch_holders(stream, normalise_held<T, most_held_packs>, operands, sets, passes.holders);
    }
  } else if (!passes.backward) {
    if (measured) {
      sweep(sum_moments<T>, passes.sweep);
      gather(passes.by_set, Totals::statistics);
    }
    sweep(write_normalised<T>, passes.sweep);
  } else {
    const bool by_channel = addresses.tensors[NormSlot::dscale] != nullptr ||
                            addresses.tensors[NormSlot::dbias] != nullptr;
    if (measured || by_channel) {
      sweep(sum_gradients<T>, passes.sweep);
    }
    if (measured) {
      gather(passes.by_set, Totals::set_gradients);
    }
    if (by_channel) {
      if (passes.channel_sweep) {
        sweep(sum_gradients<T>, *passes.channel_sweep);
      }
      gather(passes.by_channel, Totals::channel_gradients);
    }
    sweep(write_dx<T>, passes.sweep);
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
  } else {
    visit_floating(dtype, [&]<class T>() { launch_passes<T>(stream, passes, addresses); });
  }
  return check_launch("the norm kernels");
}

}  // namespace cuactor::detail
