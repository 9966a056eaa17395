#pragma once

// The jobs that sample x at one point of a grid, for the host and CUDA alike.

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

  /// How many channels the job has whose first is number `first`.
  [[nodiscard]] CUACTOR_HOST_DEVICE int channels_from(std::int64_t first) const {
    int count = 0;
    static_for<channels_together>(
        [&](int number) { count += number * jobs_per_point < channels - first ? 1 : 0; });
    return count;
  }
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
    const int channels = sampling.channels_from(at[3]);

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

/// Linear sampling of images. `SampleGrid` waits for one tap before it loads the next, by when the
/// cache may have dropped the line that they share. This loads a channel's four corners together.
template <Floating T>
struct SampleBilinear : SampleGrid<T> {
  using Real = Accumulator<T>;
  static constexpr int corners = 4;

  struct Corner {
    std::int64_t offset = 0;
    Real weight = 1;
    bool is_inside = true;
  };

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    constexpr int most_channels = GridSampling::channels_together;
    const GridSampling& plan = this->sampling;
    const auto at = plan.jobs.at(job);
    Corner around[corners];
    find_corners(at[2], around);
    const int channels = plan.channels_from(at[3]);
    T loaded[most_channels][corners] = {};
    static_for<most_channels>([&](int number) {
      static_for<corners>([&](int corner) {
        if (number < channels && around[corner].is_inside) {
          loaded[number][corner] = this->x[at[1] + (number * plan.x_step) + around[corner].offset];
        }
      });
    });
    static_for<most_channels>([&](int number) {
      Real sum = 0;
      static_for<corners>(
          [&](int corner) { sum += around[corner].weight * widen(loaded[number][corner]); });
      if (number < channels) {
        this->y[at[0] + (number * plan.y_step)] = convert<T>(sum);
      }
    });
  }

  /// `point` is an offset in the grid. Bit `axis` of a corner's number chooses its tap on that
  /// axis.
  CUACTOR_HOST_DEVICE void find_corners(std::int64_t point, Corner (&around)[corners]) const {
    const GridSampling& plan = this->sampling;
    const InterpolationFilter<Real> filter{Interpolation::linear, 0};
    static_for<2>([&](int axis) {
      const GridAxis& along = plan.axes[axis];
      const GridTaps<Real> taps = along.taps(
          this->grid.template load<Real>(point + (axis * plan.coordinate_stride)), plan.given);
      static_for<corners>([&](int number) {
        const int tap = (number >> axis) & 1;
        const std::int64_t index = taps.first + tap;
        Corner& corner = around[number];
        corner.offset += index * along.stride;
        corner.weight *= filter.weight(taps.lead + static_cast<Real>(tap));
        corner.is_inside = corner.is_inside && index >= 0 && index < along.size;
      });
    });
  }
};

/// Calls `run(count, job)` once, for the arguments of `grid_sample_kernel`.
template <class Run>
void run_grid_sample(const Arguments& arguments, const Run& run) {
  const auto sampling = GridSampling::of(arguments);
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const SampleGrid<T> job{sampling, static_cast<const T*>(arguments.tensors[0].data),
                            AnyElements(arguments.tensors[1]),
                            static_cast<T*>(arguments.tensors[2].data)};
    if (sampling.rank == 2 && sampling.given.interpolation == Interpolation::linear) {
      run(sampling.jobs.count(), SampleBilinear<T>{job});
    } else {
      run(sampling.jobs.count(), job);
    }
  });
}

}  // namespace cuactor::detail
