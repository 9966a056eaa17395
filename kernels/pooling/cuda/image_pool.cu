// Chooses the pools that the jobs of ../image_pool.hpp take, and launches those.

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/pooling/image_pool.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>

namespace cuactor::detail {
namespace {

/// A few large windows are better shared among threads.
bool suits_one_thread_each(const ImagePool& pool, std::int64_t windows) {
  const double taps = static_cast<double>(pool.deep.window) * pool.down.window * pool.across.window;
  return taps <= (windows < (1 << 16) ? 32 : 256);
}

}  // namespace

bool launch_image_pool(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const TensorView& indices = arguments.tensors[2];
  const auto given = arguments.parameters<PoolParameters>();
  const std::optional<ImagePool> pool = ImagePool::of(x, y, given);
  if (!pool || !dtypes::floating.contains(x.dtype) ||
      (indices.present
           ? given.indexing != PoolIndexing::within_channel || !ImageLayout::can_hold(indices)
           : !suits_one_thread_each(*pool, y.count()))) {
    return false;
  }
  visit_floating(x.dtype, [&]<class T>() {
    for_each_on_cuda(
        stream, y.count(),
        PoolImageWindow<T>{*pool, static_cast<const T*>(x.data), static_cast<T*>(y.data),
                           indices.present ? static_cast<std::int64_t*>(indices.data) : nullptr,
                           indices.present ? ImageLayout(indices) : ImageLayout()});
  });
  return true;
}

bool launch_image_pool_backward(DeviceStream& stream, const Arguments& arguments,
                                std::int64_t* winners) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& dy = arguments.tensors[1];
  const TensorView& dx = arguments.tensors[2];
  const auto given = arguments.parameters<PoolParameters>();
  const std::optional<ImagePool> gradient = ImagePool::of(dx, dy, given);
  if (!gradient) {
    return false;
  }
  const Layout noted =
      Layout::packed(dy.shape, dx.strides[1] == 1 ? Format::channels_last : Format::row_major);
  std::optional<ImagePool> search;
  if (!gradient->averages) {
    search = ImagePool::of(x, noted, given);
    if (!search || !suits_one_thread_each(*search, dy.count())) {
      return false;
    }
  }
  const ImageLayout winner_layout(noted);
  visit_floating(dx.dtype, [&]<class T>() {
    if (search) {
      for_each_on_cuda(stream, dy.count(),
                       PoolImageWindow<T>{*search, static_cast<const T*>(x.data), nullptr, winners,
                                          winner_layout});
    }
    for_each_on_cuda(
        stream, dx.count(),
        GatherImageGradient<T>{*gradient, static_cast<T*>(dx.data), static_cast<const T*>(dy.data),
                               winners, winner_layout});
  });
  return true;
}

}  // namespace cuactor::detail
