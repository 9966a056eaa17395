#include <limits>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/gather.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>

namespace cuactor::detail {
namespace {

void gather_on_host(const Arguments& arguments) {
  run_gather(arguments, [](const auto& job) { run_job_on_host(job); });
}

}  // namespace

Addressing GatherJob::addressing_of(const Arguments& arguments) {
  const auto& tensors = arguments.tensors;
  return Addressing::of({tensors[2], tensors[0], tensors[1], tensors[3]},
                        arguments.parameters<IndexingParameters>(), true);
}

GatherJob GatherJob::of(const Arguments& arguments, const Addressing& addressing) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[2];
  const double missing =
      dtypes::floating.contains(y.dtype) ? std::numeric_limits<double>::quiet_NaN() : 0;
  return {OffsetCalculator<3>({&addressing.dense, &addressing.indexed, &addressing.indices}),
          addressing.lookups, ChunkMover(y, x, missing), addressing.chunks};
}

const Kernel gather_kernel{.mock = {.launch = launch_on_host<gather_on_host>},
                           .cuda = {.launch = CUACTOR_IF_CUDA(gather_on_cuda)},
                           .name = "gather"};

}  // namespace cuactor::detail
