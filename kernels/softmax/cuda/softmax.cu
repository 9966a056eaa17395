#include <algorithm>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/register_tile.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/softmax/rows.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>

namespace cuactor::detail {
namespace {

template <class Pass, class T, int width>
__global__ void __launch_bounds__(max_block_threads)
    softmax_rows(const __grid_constant__ SoftmaxRows rows, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t row, const ThreadGroup& thread_group) {
    Pass::template run<Accumulator<T>>(SoftmaxRow<T, width>(rows, rows.starts.at(row)),
                                       thread_group);
  });
}

/// The hardware's own is exact to the rounding of f16 and bf16.
template <class T>
__device__ Accumulator<T> exp_for(Accumulator<T> x) {
  if constexpr (sizeof(T) == sizeof(Half)) {
    return __expf(x);
  } else {
    return std::exp(x);
  }
}

/// The forward pass for rows that fit in a thread group's registers: x is read once.
template <class T>
__global__ void __launch_bounds__(most_register_tile_threads, 2)
    softmax_held(const __grid_constant__ SoftmaxRows rows, ThreadGrouping grouping, int ahead) {
  using Real = Accumulator<T>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t row, const ThreadGroup& thread_group) {
    const auto start = rows.starts.at(row);
    RegisterTile<T> x(thread_group, static_cast<int>(rows.length));
    const T* from = static_cast<const T*>(rows.data[1]) + start[1];
    const auto packs = x.fetch(from);
    if (ahead > 0 && rows.starts.row_length() - row > ahead) {
      x.prefetch(from + (ahead * rows.starts.row_strides()[1]));
    }
    x.take(packs);

    // A NaN that this passes over spoils the sum.
    const auto larger = [](Real left, Real right) { return std::fmax(left, right); };
    Real largest = Maximum::identity<Real>();
    x.for_each([&](Real value) { largest = larger(largest, value); });
    largest = x.reduce(largest, larger);

    if (rows.log) {
      LogSumExp<Real> log_sum;
      x.for_each([&](Real& value) {
        value -= largest;
        log_sum.add(value, exp_for<T>(value));
      });
      const Real shift = log_sum.over(x);
      x.for_each([&](Real& value) { value -= shift; });
    } else {
      Real sum = 0;
      x.for_each([&](Real& value) { sum += value = exp_for<T>(value - largest); });
      const Real gain = 1 / x.reduce(sum, Sum{});
      x.for_each([&](Real& value) { value *= gain; });
    }
    x.store(static_cast<T*>(rows.data[0]) + start[0]);
  });
}

template <class Pass>
Result<void> softmax_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const SoftmaxRows rows = SoftmaxRows::of(arguments);
  const bool vectorized = std::ranges::all_of(arguments.tensors, [&](const TensorView& tensor) {
    return vector_axis(tensor) == rows.axis;
  });
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const int width = vectorized ? full_width<T> : 1;
    if (const unsigned tile_threads = threads_for_tile(rows.length / width);
        std::is_same_v<Pass, ForwardSoftmax> && vectorized && tile_threads != 0 &&
        rows.blend.alpha == 1 && rows.blend.beta == 0) {
      launch_register_tiles(stream, softmax_held<T>, rows, rows.starts.count(), tile_threads);
      return;
    }
    const ThreadGrouping grouping =
        ThreadGrouping::of({.jobs = rows.starts.count(),
                            .job_distance = rows.starts.row_strides()[1],
                            .items = rows.length / width,
                            .item_distance = rows.strides[1] * width});
    const auto kernel =
        vectorized ? softmax_rows<Pass, T, full_width<T>> : softmax_rows<Pass, T, 1>;
    launch_kernel(stream, kernel, {grouping.blocks(), grouping.threads()}, rows, grouping);
  });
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
