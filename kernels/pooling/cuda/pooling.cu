#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/general_pooling/general_pooling.hpp>
#include <cuactor/kernels/pooling/gradient.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>

namespace cuactor::detail {
namespace {

template <class Combine, class T, int width>
__global__ void __launch_bounds__(max_block_threads)
    pool_windows(AlignedVector<T, width>* y, const AlignedVector<T, width>* x,
                 const __grid_constant__ PoolGeometry geometry, ThreadGrouping grouping) {
  // A maximum starts from minus infinity, and f32 holds every i8.
  using Value = std::conditional_t<Floating<T> || std::is_same_v<Combine, Sum>, SumOf<T>, float>;
  using Real = RealOf<T>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const auto output = geometry.outputs.at(job);
    const PoolBox box = geometry.box(output);
    Value reduced[width];
#pragma unroll
    for (int component = 0; component < width; ++component) {
      reduced[component] = Combine::template identity<Value>();
    }
    const auto take = [&](std::int64_t at) {
      const AlignedVector<T, width> pack = x[at];
#pragma unroll
      for (int component = 0; component < width; ++component) {
        reduced[component] =
            Combine{}(reduced[component], static_cast<Value>(widen(pack.values[component])));
      }
    };
    if (thread_group.size() == 1) {
      box.for_each(take);
    } else {
      thread_group.share(box.count(), [&](std::int64_t index) { take(box.at(index)); });
    }
    static_for<width>([&](int component) {
      reduced[component] = thread_group.reduce(reduced[component], Combine{});
    });
    if (thread_group.leads()) {
      const Real divisor = geometry.divisor<Real>(output);
      store_results<width>(y[output[0]].values, geometry.blend, [&](int component) {
        return static_cast<Real>(reduced[component]) / divisor;
      });
    }
  });
}

/// The index that one thread would have found, had it taken all of the thread group's elements in
/// order.
template <class Real>
__device__ std::int64_t agree(const ThreadGroup& thread_group, const Winner<Real>& own) {
  const Real best = thread_group.reduce(own.value, Maximum{});
  std::int64_t rank = INT64_MIN;
  if (std::isnan(own.value)) {
    rank = own.index;
  } else if (own.index >= 0 && own.value == best) {
    rank = -own.index;
  }
  rank = thread_group.reduce(
      rank, [](std::int64_t left, std::int64_t right) { return left > right ? left : right; });
  return std::isnan(best) || rank == INT64_MIN ? rank : -rank;
}

template <class T, int width>
__global__ void __launch_bounds__(max_block_threads)
    find_winners(std::int64_t* __restrict__ winners, const AlignedVector<T, width>* __restrict__ x,
                 const __grid_constant__ PoolGeometry geometry, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const auto output = geometry.outputs.at(job);
    const PoolBox box = geometry.box(output);
    Winner<Accumulator<T>> found[width];
    const auto take = [&](std::int64_t at, std::int64_t index) {
      const AlignedVector<T, width> pack = x[at];
      static_for<width>(
          [&](int component) { found[component].take(widen(pack.values[component]), index); });
    };
    if (thread_group.size() == 1) {
      std::int64_t index = 0;
      box.for_each([&](std::int64_t at) { take(at, index++); });
    } else {
      thread_group.share(box.count(), [&](std::int64_t index) { take(box.at(index), index); });
      static_for<width>(
          [&](int component) { found[component].index = agree(thread_group, found[component]); });
    }
    if (thread_group.leads()) {
      static_for<width>([&](int component) {
        winners[(output[0] * width) + component] = found[component].index;
      });
    }
  });
}

template <class T, int width>
__global__ void gather_gradients(T* dx, const T* dy, const std::int64_t* winners,
                                 const __grid_constant__ PoolGradient gradient) {
  for (std::int64_t index = grid_index(); index < gradient.inputs.count(); index += grid_step()) {
    gradient.gather<Accumulator<T>, width>(dx, dy, winners, gradient.inputs.at(index));
  }
}

/// Whether every tensor's channels can be taken in `AlignedVector` of full width.
bool comes_in_packs(const Arguments& arguments) {
  return std::ranges::all_of(arguments.tensors, [](const TensorView& tensor) {
    return !tensor.present || vector_axis(tensor) == 1U;
  });
}

Workload workload_of(const PoolGeometry& geometry) {
  const auto step = geometry.outputs.row_strides();
  Workload work{
      .jobs = geometry.outputs.count(), .job_distance = step[1], .items = 1, .item_distance = 0};
  for (std::size_t index = 0; index < max_spatial_rank; ++index) {
    const PoolGeometry::Axis& axis = geometry.axes[index];
    if (axis.input > 1) {
      work.job_distance += step[2 + index] * axis.x_stride;
      work.items *= std::min(axis.window, axis.input);
      work.item_distance = axis.window > 1 ? axis.x_stride : work.item_distance;
    }
  }
  return work;
}

template <class T, int width>
void launch(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const auto geometry = PoolGeometry::of(in_packs(x, 1, width), in_packs(y, 1, width),
                                         arguments.parameters<PoolParameters>());
  const ThreadGrouping grouping = ThreadGrouping::of(workload_of(geometry));
  const auto kernel = geometry.mode == PoolMode::max ? pool_windows<Maximum, T, width>
                                                     : pool_windows<Sum, T, width>;
  launch_kernel(stream, kernel,
                {.blocks = grouping.blocks(), .threads = grouping.threads(), .early = true},
                static_cast<AlignedVector<T, width>*>(y.data),
                static_cast<const AlignedVector<T, width>*>(x.data), geometry, grouping);
}

template <class T, int width>
Result<void> launch_backward(DeviceStream& stream, const Arguments& arguments,
                             std::int64_t* winners) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& dy = arguments.tensors[1];
  const TensorView& dx = arguments.tensors[2];
  const auto gradient =
      PoolGradient::of(in_packs(x.present ? x : dx, 1, width), in_packs(dy, 1, width),
                       in_packs(dx, 1, width), arguments.parameters<PoolParameters>());
  if (gradient.geometry.mode == PoolMode::max) {
    const ThreadGrouping grouping = ThreadGrouping::of(workload_of(gradient.geometry));
    launch_kernel(stream, find_winners<T, width>, {grouping.blocks(), grouping.threads()}, winners,
                  static_cast<const AlignedVector<T, width>*>(x.data), gradient.geometry, grouping);
  }
  launch_kernel(stream, gather_gradients<T, width>, {blocks_for(gradient.inputs.count())},
                static_cast<T*>(dx.data), static_cast<const T*>(dy.data), winners, gradient);
  return check_launch("pooling's backward kernels");
}

class BackwardPlan final : public Plan {
 public:
  explicit BackwardPlan(std::int64_t winners) : winners_(static_cast<std::size_t>(winners)) {}

  [[nodiscard]] std::string route() const override { return "own kernel"; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return winners_ * sizeof(std::int64_t);
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    if (is_dilated(arguments.parameters<PoolParameters>())) {
      return general_pool_backward_on_cuda(stream, arguments,
                                           static_cast<std::int64_t*>(workspace));
    }
    if (!comes_in_packs(arguments) &&
        launch_image_pool_backward(stream, arguments, static_cast<std::int64_t*>(workspace))) {
      return check_launch("image pooling's backward kernels");
    }
    return visit_floating(arguments.tensors[2].dtype, [&]<class T>() {
      const auto enqueue =
          comes_in_packs(arguments) ? launch_backward<T, full_width<T>> : launch_backward<T, 1>;
      return enqueue(stream, arguments, static_cast<std::int64_t*>(workspace));
    });
  }

 private:
  std::size_t winners_;
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_pool_backward_on_cuda(Context& /*context*/,
                                                         const Arguments& arguments) {
  const bool has_winners = arguments.parameters<PoolParameters>().mode == PoolMode::max;
  return std::unique_ptr<Plan>(
      std::make_unique<BackwardPlan>(has_winners ? arguments.tensors[1].count() : 0));
}

Result<void> pool_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  if ((arguments.tensors[2].present || !comes_in_packs(arguments)) &&
      launch_image_pool(stream, arguments)) {
    return check_launch("the image pooling kernel");
  }
  if (needs_general_pool(arguments)) {
    return general_pool_on_cuda(stream, arguments);
  }
  if (launch_small_maxima(stream, arguments)) {
    return check_launch("the max pooling kernel");
  }
  visit_floating_or_int8(arguments.tensors[0].dtype, [&]<class T>() {
    if (comes_in_packs(arguments)) {
      launch<T, full_width<T>>(stream, arguments);
    } else {
      launch<T, 1>(stream, arguments);
    }
  });
  return check_launch("the pooling kernel");
}

}  // namespace cuactor::detail
