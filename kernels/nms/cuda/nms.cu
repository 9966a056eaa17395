#include <algorithm>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/nms/nms.hpp>
#include <cuactor/kernels/nms/rows.hpp>
#include <cuactor/kernels/nms/selection.hpp>

namespace cuactor::detail {
namespace {

/// The block that problem.hpp describes.
struct NmsCudaBlock {
  template <class Index, class Function>
  __device__ void for_each(Index count, const Function& function) const {
    for (auto index = static_cast<Index>(threadIdx.x); index < count;
         index += static_cast<Index>(blockDim.x)) {
      function(index);
    }
    __syncthreads();
  }
  __device__ std::int32_t increment(std::int32_t& counter) const { return atomicAdd(&counter, 1); }
  __device__ void set_bits(std::uint32_t& word, std::uint32_t bits) const { atomicOr(&word, bits); }
};

template <class Real>
__global__ void __launch_bounds__(max_block_threads, 1)
    select_boxes(const __grid_constant__ NmsSelection<Real> selection, std::int64_t lists) {
  __shared__ typename NmsSelection<Real>::Shared shared;
  for (std::int64_t list = blockIdx.x; list < lists; list += gridDim.x) {
    selection.select(NmsCudaBlock{}, shared, list);
  }
}

__global__ void accumulate_selections(const __grid_constant__ NmsRows rows) {
  __shared__ NmsRows::Shared shared;
  rows.accumulate(NmsCudaBlock{}, shared);
}

class NmsCudaPlan final : public Plan {
 public:
  explicit NmsCudaPlan(const Arguments& arguments) : problem_(NmsProblem::of(arguments)) {}

  [[nodiscard]] std::string route() const override { return "own kernel"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return problem_.workspace_bytes; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    if (arguments.tensors[0].dtype == DType::f64) {
      select(stream, NmsSelection<double>(arguments, problem_, workspace));
    } else {
      select(stream, NmsSelection<float>(arguments, problem_, workspace));
    }
    const NmsRows rows(arguments, problem_, workspace);
    launch_kernel(stream, accumulate_selections, {.blocks = 1, .threads = NmsRows::stretches},
                  rows);
    for_each_on_cuda(stream, arguments.tensors[2].shape[0], rows);
    return check_launch("the non-maximum suppression kernels");
  }

 private:
  template <class Real>
  void select(DeviceStream& stream, const NmsSelection<Real>& selection) const {
    // Few lists each get all the threads that a block can have. Many fill a GPU with small blocks.
    constexpr std::int64_t few_lists = 256;
    const Grid grid{
        .blocks = static_cast<unsigned>(std::clamp<std::int64_t>(problem_.lists, 1, 1 << 12)),
        .threads = problem_.lists <= few_lists ? max_block_threads : block_threads};
    launch_kernel(stream, select_boxes<Real>, grid, selection, problem_.lists);
  }

  NmsProblem problem_;
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_nms_on_cuda(Context& /*context*/, const Arguments& arguments) {
  return std::unique_ptr<Plan>(std::make_unique<NmsCudaPlan>(arguments));
}

}  // namespace cuactor::detail
