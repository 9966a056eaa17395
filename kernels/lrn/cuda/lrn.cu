#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/lrn/lrn.hpp>
#include <cuactor/kernels/lrn/response.hpp>

namespace cuactor::detail {
namespace {

template <class T, int width>
__global__ void respond(const __grid_constant__ LocalResponse<T, Accumulator<T>> response,
                        LrnPass pass) {
  for (std::int64_t index = grid_index(); index < response.offset_calc.count();
       index += grid_step()) {
    response.template apply<width>(pass, response.offset_calc.at(index));
  }
}

Result<void> enqueue(DeviceStream& stream, LrnPass pass, const Arguments& arguments, void* ratios) {
  // Windows along the channels start anywhere, so components along that axis would be misaligned.
  const std::size_t axis = vector_axis(arguments.tensors[0]).value_or(1);
  const bool wide =
      axis != 1 && std::ranges::all_of(arguments.tensors, [&](const TensorView& tensor) {
        return vector_axis(tensor) == axis;
      });
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const auto response = LocalResponse<T, Accumulator<T>>::of(arguments, ratios, wide ? axis : 0,
                                                               wide ? full_width<T> : 1);
    const auto kernel = wide ? respond<T, full_width<T>> : respond<T, 1>;
    launch_kernel(stream, kernel, {blocks_for(response.offset_calc.count())}, response, pass);
  });
  return check_launch("the local response norm's kernel");
}

class RatioPlan final : public Plan {
 public:
  explicit RatioPlan(const TensorView& x)
      : bytes_(static_cast<std::size_t>(x.count()) * std::max(size_of(x.dtype), sizeof(float))) {}

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Result<void> noted = enqueue(stream, LrnPass::ratios, arguments, workspace);
    return noted ? enqueue(stream, LrnPass::gradient, arguments, workspace) : noted;
  }
  [[nodiscard]] std::string route() const override { return "own kernel"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_; }

 private:
  std::size_t bytes_;
};

}  // namespace

Result<void> lrn_forward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return enqueue(stream, LrnPass::forward, arguments, nullptr);
}

Result<std::unique_ptr<Plan>> plan_lrn_backward_on_cuda(Context& /*context*/,
                                                        const Arguments& arguments) {
  return std::unique_ptr<Plan>(std::make_unique<RatioPlan>(arguments.tensors[0]));
}

}  // namespace cuactor::detail
