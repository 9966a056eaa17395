#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/lanes.hpp>
#include <cuactor/kernels/common/walk.hpp>
#include <cuactor/kernels/copy/copy.hpp>

namespace cuactor::detail {
namespace {

template <class To, class From>
__global__ void copy_elements(To* to, const From* from, const __grid_constant__ Walk<2> walk) {
  for (std::int64_t index = grid_index(); index < walk.count(); index += grid_step()) {
    const auto at = walk.at(index);
    to[at[0]] = convert<To>(from[at[1]]);
  }
}

__global__ void copy_packs(uint4* to, const uint4* from, const __grid_constant__ Walk<2> walk) {
  for (std::int64_t index = grid_index(); index < walk.count(); index += grid_step()) {
    const auto at = walk.at(index);
    to[at[0]] = from[at[1]];
  }
}

}  // namespace

Result<void> copy_on_cuda(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination) {
  if (const auto axis = lanes_axis(destination);
      axis && axis == lanes_axis(source) && source.dtype == destination.dtype) {
    const auto width = static_cast<std::int64_t>(lanes_bytes / size_of(source.dtype));
    const Layout to = in_packs(destination, *axis, width);
    const Layout from = in_packs(source, *axis, width);
    launch_kernel(stream, copy_packs, {blocks_for(to.count())},
                  static_cast<uint4*>(destination.data), static_cast<const uint4*>(source.data),
                  Walk<2>({&to, &from}));
    return check_launch("the copy kernel");
  }
  const Walk<2> walk({&destination, &source});
  visit_element(source.dtype, [&]<class From>() {
    visit_element(destination.dtype, [&]<class To>() {
      launch_kernel(stream, copy_elements<To, From>, {blocks_for(walk.count())},
                    static_cast<To*>(destination.data), static_cast<const From*>(source.data),
                    walk);
    });
  });
  return check_launch("the copy kernel");
}

}  // namespace cuactor::detail
