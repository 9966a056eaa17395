#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/random/random_fill.hpp>

namespace cuactor::detail {
namespace {

template <class Real>
void launch_random_quads(DeviceStream& stream, const Arguments& arguments) {
  const TensorView& y = arguments.tensors[0];
  auto quads = RandomQuads<Real>::of(arguments);
  quads.vectorized = y.is_packed() && y.alignment() >= quads.width * size_of(y.dtype);
  for_each_on_cuda(stream, quads.count(), quads);
}

}  // namespace

Result<void> random_fill_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  if (arguments.tensors[0].dtype == DType::f64) {
    launch_random_quads<double>(stream, arguments);
  } else {
    launch_random_quads<float>(stream, arguments);
  }
  return check_launch("the random fill kernel");
}

}  // namespace cuactor::detail
