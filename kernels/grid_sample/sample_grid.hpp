#pragma once

// The job that samples x at one point of a grid, for the host and CUDA alike.

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/window.hpp>
#include <cuactor/kernels/grid_sample/grid_taps.hpp>

namespace cuactor::detail {

/// A point's taps are the same in all channels, so one job finds them for several. Job `j` of a
/// point takes channels j, j + `jobs_per_point` and so on. Neighbouring jobs then read neighbouring
/// elements in channels last too.
struct GridSampling {
  static constexpr int channels_together = 8;

  /// For the arguments of `grid_sample_kernel`.
  static GridSampling of(const Arguments& arguments);

  /// For each job: the offsets of its first channel in y and in x, that of its point in the grid,
  /// and the number of that channel.
  OffsetCalculator<4> jobs;
  /// In the order of a point's coordinates: the last axis of x comes first.
  std::array<GridAxis, max_spatial_rank> axes;
  int rank;
  std::int64_t coordinate_stride;
  std::int64_t channels;
  std::int64_t jobs_per_point;
  /// From one of a job's channels to the next.
  std::int64_t x_step;
  std::int64_t y_step;
  GridSampleParameters given;
};

template <Floating T>
struct SampleGrid {
  using Real = Accumulator<T>;
  static constexpr int together = GridSampling::channels_together;

  GridSampling sampling;
  const T* x;
  AnyElements grid;
  T* y;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    const auto at = sampling.jobs.at(job);
    const GridSampleParameters& given = sampling.given;
    GridTaps<Real> taps[max_spatial_rank];
    static_for<max_spatial_rank>([&](int axis) {
      if (axis < sampling.rank) {
        const auto coordinate = grid.load<Real>(at[2] + (axis * sampling.coordinate_stride));
        taps[axis] = sampling.axes[axis].taps(coordinate, given);
      }
    });
    int channels = 0;
    static_for<together>([&](int number) {
      channels += number * sampling.jobs_per_point < sampling.channels - at[3] ? 1 : 0;
    });

    Real sums[together] = {};
    const auto add = [&](std::int64_t offset, Real weight) {
      // All loads come first, so that a GPU has them in flight at once.
      T loaded[together] = {};
      static_for<together>([&](int number) {
        if (number < channels) {
          loaded[number] = x[at[1] + offset + (number * sampling.x_step)];
        }
      });
      static_for<together>([&](int number) { sums[number] += weight * widen(loaded[number]); });
    };
    sampling.axes[2].for_each_tap(taps[2], given, [&](std::int64_t plane, Real plane_weight) {
      sampling.axes[1].for_each_tap(taps[1], given, [&](std::int64_t row, Real row_weight) {
        sampling.axes[0].for_each_tap(taps[0], given, [&](std::int64_t column, Real weight) {
          add(plane + row + column, plane_weight * row_weight * weight);
        });
      });
    });
    static_for<together>([&](int number) {
      if (number < channels) {
        y[at[0] + (number * sampling.y_step)] = convert<T>(sums[number]);
      }
    });
  }
};

/// Calls `run(count, job)` once, for the arguments of `grid_sample_kernel`.
template <class Run>
void run_grid_sample(const Arguments& arguments, const Run& run) {
  const auto sampling = GridSampling::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    run(sampling.jobs.count(),
        SampleGrid<T>{sampling, static_cast<const T*>(arguments.tensors[0].data),
                      AnyElements(arguments.tensors[1]),
                      static_cast<T*>(arguments.tensors[2].data)});
  });
}

}  // namespace cuactor::detail
