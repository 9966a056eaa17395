#include <algorithm>
#include <bit>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/register_tile.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/softmax/cuda/contiguous_row.cuh>
#include <cuactor/kernels/softmax/cuda/short_row.cuh>
#include <cuactor/kernels/softmax/rows.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>

namespace cuactor::detail {
namespace {

/// Reads a row once for each step of the pass. All but the first read come from the caches.
template <class Pass, class T, template <class, class, int, class> class Row>
__global__ void __launch_bounds__(max_block_threads)
    softmax_rows(const __grid_constant__ SoftmaxRows rows, ThreadGrouping grouping) {
  using Real = Accumulator<T>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const Row<T, Real, Pass::inputs, ThreadGroup> row(rows, rows.starts.at(job), thread_group);
    Pass::template run<T, Real>(row, thread_group, rows.log);
  });
}

/// The forward pass for rows that fit in a thread group's registers: x is read once.
template <class T, int turns>
__global__ void __launch_bounds__(most_register_tile_threads, 2)
    softmax_held(const __grid_constant__ SoftmaxRows rows, ThreadGrouping grouping, int ahead) {
  using Real = Accumulator<T>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t row, const ThreadGroup& thread_group) {
    const auto start = rows.starts.at(row);
    RegisterTile<T, turns> x(thread_group, static_cast<int>(rows.length));
    const T* from = static_cast<const T*>(rows.data[1]) + start[1];
    const auto packs = x.fetch(from);
    if (ahead > 0 && rows.starts.row_length() - row > ahead) {
      x.prefetch(from + (ahead * rows.starts.row_strides()[1]));
    }
    x.take(packs);

    Real largest = Maximum::identity<Real>();
    x.for_each([&](Real value) { largest = LargerNumber{}(largest, value); });
    largest = x.reduce(largest, LargerNumber{});

    if (rows.log) {
      LogSumExp<Real> log_sum;
      x.for_each([&](Real& value) {
        value -= largest;
        log_sum.add(value, softmax_exp<T>(value));
      });
      const Real shift = log_sum.over(x);
      x.for_each([&](Real& value) { value -= shift; });
    } else {
      Real sum = 0;
      x.for_each([&](Real& value) { sum += value = softmax_exp<T>(value - largest); });
      const Real gain = 1 / x.reduce(sum, Sum{});
      x.for_each([&](Real& value) { value *= gain; });
    }
    x.store(static_cast<T*>(rows.data[0]) + start[0]);
  });
}

/// Whether each row is contiguous, and starts equally far from a multiple of 16 bytes in all
/// tensors.
bool are_rows_cut_alike(const Arguments& arguments, const SoftmaxRows& rows, std::int64_t width) {
  const TensorView& first = arguments.tensors[0];
  return std::ranges::all_of(arguments.tensors, [&](const TensorView& tensor) {
    const auto apart = reinterpret_cast<std::uintptr_t>(tensor.data) -
                       reinterpret_cast<std::uintptr_t>(first.data);
    bool alike = tensor.strides[rows.axis] == 1 && apart % vector_bytes == 0;
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
      alike = alike && (tensor.shape[axis] == 1 ||
                        (tensor.strides[axis] - first.strides[axis]) % width == 0);
    }
    return alike;
  });
}

/// A thread gets up to four packs of a row, or only one while the GPU has threads to spare.
ThreadGrouping group_contiguous_rows(std::int64_t rows, std::int64_t packs, unsigned least_size) {
  constexpr unsigned least_block = 128;
  // With two blocks on a multiprocessor, one loads while the other computes.
  const unsigned most_size =
      max_block_threads / (rows * max_block_threads > 2 * threads_to_spare ? 2 : 1);
  unsigned size = least_size;
  while (size < most_size && packs > size * (rows * size < threads_to_spare ? 1 : 4)) {
    size *= 2;
  }
  return {rows, size, std::max(least_block / size, 1U), false};
}

template <class Pass, class T>
void launch_short_rows(DeviceStream& stream, const SoftmaxRows& rows) {
  const unsigned size =
      std::bit_ceil(static_cast<unsigned>(divide_up(rows.length, ShortSoftmaxRows::elements_each)));
  const std::int64_t count = rows.starts.count();
  launch_kernel(
      stream, softmax_short_rows<Pass, T>,
      {.blocks = static_cast<unsigned>(divide_up(count, block_threads / size)), .early = true},
      {.data = rows.data,
       .distances = rows.starts.row_strides(),
       .count = count,
       .length = static_cast<int>(rows.length),
       .group_bits = std::countr_zero(size),
       .log = rows.log});
}

template <class Pass, class T>
void launch_softmax(DeviceStream& stream, const Arguments& arguments) {
  constexpr int width = full_width<T>;
  const SoftmaxRows rows = SoftmaxRows::of(arguments);
  const std::int64_t count = rows.starts.count();
  const std::int64_t packs = rows.length / width;
  const auto launch = [&](auto kernel, const ThreadGrouping& grouping) {
    launch_kernel(stream, kernel,
                  {.blocks = grouping.blocks(), .threads = grouping.threads(), .early = true}, rows,
                  grouping);
  };
  const bool unblended = rows.blend.alpha == 1 && rows.blend.beta == 0;
  const bool whole_packs = std::ranges::all_of(arguments.tensors, [&](const TensorView& tensor) {
    return vector_axis(tensor) == rows.axis;
  });
  if (std::is_same_v<Pass, ForwardSoftmax> && unblended && whole_packs &&
      threads_for_tile(packs) != 0) {
    // Where there are threads to spare, each takes one pack, which shortens the latency.
    const unsigned many = threads_for_tile(packs, 1);
    if (many != 0 && count <= threads_to_spare / many) {
      launch_register_tiles(stream, softmax_held<T, 1>, rows, count, many);
    } else {
      launch_register_tiles(stream, softmax_held<T, most_held_packs>, rows, count,
                            threads_for_tile(packs));
    }
    return;
  }
  // Single elements of f64 are wide enough.
  if constexpr (!std::is_same_v<T, double>) {
    if (unblended && (!whole_packs || packs < 4) && rows.length <= ShortSoftmaxRows::most_length &&
        std::ranges::count(rows.strides, 1) == std::ssize(rows.strides) &&
        rows.starts.row_length() == count) {
      launch_short_rows<Pass, T>(stream, rows);
      return;
    }
    if (unblended && packs >= 4 && rows.length <= INT32_MAX / 2 &&
        are_rows_cut_alike(arguments, rows, width)) {
      launch(softmax_rows<Pass, T, ContiguousSoftmaxRow>,
             group_contiguous_rows(count, packs, whole_packs ? 4 : width));
      return;
    }
  }
  launch(softmax_rows<Pass, T, StridedSoftmaxRow>,
         ThreadGrouping::of({.jobs = count,
                             .job_distance = rows.starts.row_strides()[1],
                             .items = rows.length,
                             .item_distance = rows.strides[1]}));
}

template <class Pass>
Result<void> softmax_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  visit_floating(arguments.tensors[0].dtype,
                 [&]<class T>() { launch_softmax<Pass, T>(stream, arguments); });
  return check_launch("the softmax kernel");
}

}  // namespace

Result<void> softmax_forward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return softmax_on_cuda<ForwardSoftmax>(stream, arguments);
}

Result<void> softmax_backward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return softmax_on_cuda<BackwardSoftmax>(stream, arguments);
}

}  // namespace cuactor::detail
