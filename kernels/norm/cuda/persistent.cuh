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
  static_for<Pack<T>::width>([&](int component) {
    pivot[component] = operands.pivot(0, share.channel(share.slot(component)));
  });
  int packs = 0;
  int whole_packs = 0;
  share.read({operands.tensor(NormSlot::x)}, [&](int components, const Pack<T>* held) {
    ++packs;
    whole_packs += components == Pack<T>::width ? 1 : 0;
    const Real weight = 1 / static_cast<Real>(packs);
    const Real whole_weight = 1 / static_cast<Real>(std::max(whole_packs, 1));
    const auto x = held[0].widened();
    static_for<Pack<T>::width>([&](int component) {
      if (component < components) {
        const Real value = x[component] - pivot[component];
        const Real change = value - mean[component];
        mean[component] += change * (share.in_short_packs(component) ? weight : whole_weight);
        squares[component] += change * (value - mean[component]);
      }
    });
  });
  const PartialSums sums = share.total(operands.addresses.partials, [&](int component) {
    return PartialSums::of_moments(share.in_short_packs(component) ? packs : whole_packs,
                                   mean[component], squares[component]);
  });
  if (share.leads()) {
    figures[threadIdx.x] = operands.finish_statistics(led, led_pivot, sums, share.records());
  }
  __syncthreads();

  typename Pack<T>::Widened centre, gain, shift;
  static_for<Pack<T>::width>([&](int component) {
    const int slot = share.slot(component);
    centre[component] = figures[slot].centre;
    gain[component] = figures[slot].slope * operands.scale(share.channel(slot));
    shift[component] = operands.bias(share.channel(slot)) - (figures[slot].level * gain[component]);
  });
  share.write(operands.tensor(NormSlot::y), [&](const Pack<T>* held) {
    auto y = held[0].widened();
    static_for<Pack<T>::width>([&](int component) {
      y[component] = ((y[component] - centre[component]) * gain[component]) + shift[component];
    });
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
  static_for<Pack<T>::width>([&](int component) {
    const std::int64_t channel = share.channel(share.slot(component));
    mean[component] = operands.statistic(NormSlot::mean)[channel];
    inverse[component] = operands.statistic(NormSlot::inverse_deviation)[channel];
  });
  const auto normalised = [&](const Pack<T>& x) {
    auto values = x.widened();
    static_for<Pack<T>::width>([&](int component) {
      values[component] = (values[component] - mean[component]) * inverse[component];
    });
    return values;
  };
  share.read({operands.tensor(NormSlot::x), operands.tensor(NormSlot::dy)},
             [&](int components, const Pack<T>* held) {
               const auto x = normalised(held[0]);
               const auto dy = held[1].widened();
               static_for<Pack<T>::width>([&](int component) {
                 if (component < components) {
                   plain[component] += dy[component];
                   weighted[component] += dy[component] * x[component];
                 }
               });
             });
  const PartialSums sums = share.total(operands.addresses.partials, [&](int component) {
    return PartialSums{plain[component], weighted[component]};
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
  static_for<Pack<T>::width>([&](int component) {
    const int slot = share.slot(component);
    scale[component] = operands.scale(share.channel(slot));
    level[component] = figures[slot].level;
    slope[component] = figures[slot].slope;
  });
  share.write(operands.tensor(NormSlot::dx), [&](const Pack<T>* held) {
    const auto x = normalised(held[0]);
    auto dx = held[1].widened();
    static_for<Pack<T>::width>([&](int component) {
      const Real absorbed = level[component] + (x[component] * slope[component]);
      dx[component] = ((dx[component] * scale[component]) - absorbed) * inverse[component];
    });
    return dx;
  });
}

}  // namespace cuactor::detail
