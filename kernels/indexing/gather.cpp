#include <limits>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/gather.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>

namespace cuactor::detail {

GatherJob GatherJob::of(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[2];
  const Addressing addressing = Addressing::of({y, x, arguments.tensors[1], arguments.tensors[3]},
                                               arguments.parameters<IndexingParameters>(), true);
  const double missing =
      dtypes::floating.contains(y.dtype) ? std::numeric_limits<double>::quiet_NaN() : 0;
  return {OffsetCalculator<3>({&addressing.dense, &addressing.indexed, &addressing.indices}),
          addressing.lookups, ChunkMover(y, x, missing), addressing.chunks};
}

const Kernel gather_kernel{.mock = {.launch = launch_on_host<job_on_host<GatherJob>>},
                           .cuda = {.launch = CUACTOR_IF_CUDA(gather_on_cuda)},
                           .name = "gather"};

}  // namespace cuactor::detail
