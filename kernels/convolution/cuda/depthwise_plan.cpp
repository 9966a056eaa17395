#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/depthwise.hpp>

namespace cuactor::detail {
namespace {

constexpr const char* depthwise_route = "own kernel, depthwise";

class DepthwisePlan final : public Plan {
 public:
  explicit DepthwisePlan(int multiprocessors) : multiprocessors_(multiprocessors) {}

  [[nodiscard]] std::string route() const override { return depthwise_route; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    Convolution conv = for_cudnn(arguments);
    if (CheapActivation::of(conv.activation)) {
      return convolve_depthwise(stream, conv, multiprocessors_);
    }
    const ActivationFunction activation = std::exchange(conv.activation, {});
    CUACTOR_TRY(convolve_depthwise(stream, conv, multiprocessors_));
    return activate_on_cuda(stream, conv.y, activation);
  }

 private:
  int multiprocessors_;
};

/// Whether each thread's channels are one aligned vector, at an offset that fits 32 bits.
bool has_channel_vectors(const TensorView& tensor) {
  for (const std::size_t axis : {0, 2, 3}) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] % depthwise_channels != 0) {
      return false;
    }
  }
  return tensor.strides[1] == 1 && tensor.shape[1] % depthwise_channels == 0 &&
         tensor.alignment() >= depthwise_channels * size_of(tensor.dtype) &&
         tensor.extent() <= INT32_MAX;
}

bool suits_depthwise_kernel(const Convolution& conv) {
  // cuDNN's limits on dtypes and sizes are this kernel's too. A strip's last window may lie
  // several strides past the row, and its position must still fit 32 bits.
  return conv.window.size.size() == 2 && conv.groups == conv.x.shape[1] &&
         conv.groups == conv.y.shape[1] && suits_cudnn_evened(conv) && conv.y.count() > 0 &&
         conv.window.stride[1] <= INT16_MAX && !conv.blends() && conv.w.is_packed() &&
         conv.w.count() / conv.groups <= depthwise_most_taps && has_channel_vectors(conv.x) &&
         has_channel_vectors(conv.y) &&
         (!conv.residual.present || has_channel_vectors(conv.residual));
}

}  // namespace

std::vector<Route> depthwise_routes(const Context& context, const Arguments& arguments) {
  if (!suits_depthwise_kernel(for_cudnn(arguments))) {
    return {};
  }
  return {{depthwise_route, [&context]() -> Result<std::unique_ptr<Plan>> {
             return std::make_unique<DepthwisePlan>(context.properties().multiprocessors);
           }}};
}

}  // namespace cuactor::detail
