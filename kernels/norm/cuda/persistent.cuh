#pragma once

// Batch norm training in one kernel, which keeps what it has read on the chip until the statistics
// are known. The arithmetic is that of the sweeps.

#include <cuactor/kernels/norm/cuda/tile.cuh>

namespace cuactor::detail {

template <class T>
__global__ void __launch_bounds__(most_tile_threads, 1)
    normalise_persistent(const __grid_constant__ NormOperands<T> operands,
                         const __grid_constant__ Tiling tiling) {
  using Real = Accumulator<T>;
  __shared__ SetFigures<Real> figures[most_tile_channels];
  TileShare<T, 1> share(operands.problem, tiling);

  // Pivots are read before the barrier, after which y may overwrite them.
  const std::int64_t led = share.channel(static_cast<int>(threadIdx.x));
  const Real led_pivot = share.leads() ? operands.pivot(0, led) : 0;
  typename Pack<T>::Widened pivot, mean{}, squares{};
  for_each_lane<Pack<T>::width>(
      [&](int lane) { pivot[lane] = operands.pivot(0, share.channel(share.slot(lane))); });
  int packs = 0;
  int whole_packs = 0;
  share.read({operands.tensor(NormSlot::x)}, [&](int lanes, const Pack<T>* held) {
    ++packs;
    whole_packs += lanes == Pack<T>::width ? 1 : 0;
    const Real weight = 1 / static_cast<Real>(packs);
    const Real whole_weight = 1 / static_cast<Real>(std::max(whole_packs, 1));
    const auto x = held[0].widened();
    for_each_lane<Pack<T>::width>([&](int lane) {
      if (lane < lanes) {
        const Real value = x[lane] - pivot[lane];
        const Real change = value - mean[lane];
        mean[lane] += change * (share.in_short_packs(lane) ? weight : whole_weight);
        squares[lane] += change * (value - mean[lane]);
      }
    });
  });
  const PartialSums sums = share.total(operands.addresses.partials, [&](int lane) {
    return PartialSums::of_moments(share.in_short_packs(lane) ? packs : whole_packs, mean[lane],
                                   squares[lane]);
  });
  if (share.leads()) {
    figures[threadIdx.x] = operands.finish_statistics(led, led_pivot, sums, share.records());
  }
  __syncthreads();

  typename Pack<T>::Widened centre, gain, shift;
  for_each_lane<Pack<T>::width>([&](int lane) {
    const int slot = share.slot(lane);
    centre[lane] = figures[slot].centre;
    gain[lane] = figures[slot].slope * operands.scale(share.channel(slot));
    shift[lane] = operands.bias(share.channel(slot)) - (figures[slot].level * gain[lane]);
  });
  share.write(operands.tensor(NormSlot::y), [&](const Pack<T>* held) {
    auto y = held[0].widened();
    for_each_lane<Pack<T>::width>(
        [&](int lane) { y[lane] = ((y[lane] - centre[lane]) * gain[lane]) + shift[lane]; });
    return y;
  });
}

template <class T>
__global__ void __launch_bounds__(most_tile_threads, 1)
    differentiate_persistent(const __grid_constant__ NormOperands<T> operands,
                             const __grid_constant__ Tiling tiling) {
  using Real = Accumulator<T>;
  __shared__ SetFigures<Real> figures[most_tile_channels];
  TileShare<T, 2> share(operands.problem, tiling);

  typename Pack<T>::Widened mean, inverse, plain{}, weighted{};
  for_each_lane<Pack<T>::width>([&](int lane) {
    const std::int64_t channel = share.channel(share.slot(lane));
    mean[lane] = operands.statistic(NormSlot::mean)[channel];
    inverse[lane] = operands.statistic(NormSlot::inverse_deviation)[channel];
  });
  const auto normalised = [&](const Pack<T>& x) {
    auto values = x.widened();
    for_each_lane<Pack<T>::width>(
        [&](int lane) { values[lane] = (values[lane] - mean[lane]) * inverse[lane]; });
    return values;
  };
  share.read({operands.tensor(NormSlot::x), operands.tensor(NormSlot::dy)},
             [&](int lanes, const Pack<T>* held) {
               const auto x = normalised(held[0]);
               const auto dy = held[1].widened();
               for_each_lane<Pack<T>::width>([&](int lane) {
                 if (lane < lanes) {
                   plain[lane] += dy[lane];
                   weighted[lane] += dy[lane] * x[lane];
                 }
               });
             });
  const PartialSums sums = share.total(operands.addresses.partials, [&](int lane) {
    return PartialSums{plain[lane], weighted[lane]};
  });
  if (share.leads()) {
    const std::int64_t led = share.channel(static_cast<int>(threadIdx.x));
    const double weight = operands.scale(led) / static_cast<double>(operands.problem.set_size());
    figures[threadIdx.x] = {0, static_cast<Real>(weight * sums.first),
                            static_cast<Real>(weight * sums.second)};
    if (share.records()) {
      operands.save_gradients(led, sums);
    }
  }
  __syncthreads();

  typename Pack<T>::Widened scale, level, slope;
  for_each_lane<Pack<T>::width>([&](int lane) {
    const int slot = share.slot(lane);
    scale[lane] = operands.scale(share.channel(slot));
    level[lane] = figures[slot].level;
    slope[lane] = figures[slot].slope;
  });
  share.write(operands.tensor(NormSlot::dx), [&](const Pack<T>* held) {
    const auto x = normalised(held[0]);
    auto dx = held[1].widened();
    for_each_lane<Pack<T>::width>([&](int lane) {
      const Real absorbed = level[lane] + (x[lane] * slope[lane]);
      dx[lane] = ((dx[lane] * scale[lane]) - absorbed) * inverse[lane];
    });
    return dx;
  });
}

}  // namespace cuactor::detail
