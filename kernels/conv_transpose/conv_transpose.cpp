// A transposed convolution is the data gradient of a convolution that makes x from y. So its plan,
// on both backends, is that of `ConvBackwardData`, followed by the bias and the activation.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/conv_transpose/conv_transpose.hpp>
#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/fill/fill.hpp>

#if CUACTOR_WITH_CUDA
#include <cuactor/kernels/epilogue/cuda/epilogue.hpp>
#endif

namespace cuactor::detail {
namespace {

/// The arguments of the `ConvBackwardData` that computes the sums.
///
/// An output padding that reaches the stride makes y long enough for one more window, for which x
/// has no element. The excess is taken from the padding after y, and what is left from y itself:
/// no window reaches those last elements. That may leave nothing of y.
Arguments as_data_gradient(const Arguments& arguments) {
  const auto given = arguments.parameters<ConvTransposeParameters>();
  Window window = given.conv.window;
  TensorView reached = arguments.tensors[2];
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t excess =
        std::max<std::int64_t>(given.output_padding[axis] - window.stride[axis] + 1, 0);
    const std::int64_t from_padding = std::min(excess, window.after[axis]);
    window.after[axis] -= from_padding;
    reached.shape[axis + 2] -= std::min(excess - from_padding, reached.shape[axis + 2]);
  }
  return {{reached, arguments.tensors[1], arguments.tensors[0]},
          bytes_of(ConvParameters{.window = window, .groups = given.conv.groups})};
}

ActivationFunction transposed_activation(const Arguments& arguments) {
  return arguments.parameters<ConvTransposeParameters>().conv.activation;
}

void finish_transposed_on_host(const Arguments& arguments) {
  const TensorView& y = arguments.tensors[2];
  const TensorView& bias = arguments.tensors[3];
  const ActivationFunction activation = transposed_activation(arguments);
  Layout by_channel{y.shape, Dims::filled(y.rank(), 0)};
  by_channel.strides[1] = bias.present ? bias.strides[0] : 0;
  visit_floating(y.dtype, [&]<class T>() {
    OffsetCalculator<2>({&y, &by_channel}).for_each([&](const OffsetCalculator<2>::Offsets& at) {
      T* element = static_cast<T*>(y.data) + at[0];
      const SumOf<T> shift = bias.present ? widen(static_cast<const T*>(bias.data)[at[1]]) : 0;
      finish_sum(element, widen(*element) + shift, activation, {});
    });
  });
}

/// Enqueues y = activation(y + bias).
Result<void> finish_transposed(DeviceStream& stream, const Arguments& arguments) {
#if CUACTOR_WITH_CUDA
  if (stream.backend() == Backend::cuda) {
    const TensorView& y = arguments.tensors[2];
    return enqueue_epilogue(stream, Epilogue{.y = y,
                                             .sums = y,
                                             .bias = arguments.tensors[3],
                                             .bias_axis = 1,
                                             .residual = {{}, nullptr, y.dtype, false},
                                             .activation = transposed_activation(arguments),
                                             .blend = {}});
  }
#endif
  return enqueue_on_host(stream, finish_transposed_on_host, arguments);
}

class ConvTransposePlan final : public Plan {
 public:
  /// `sums` is null if no window reaches y.
  explicit ConvTransposePlan(std::unique_ptr<Plan> sums) : sums_(std::move(sums)) {
    if (sums_) {
      passed_over = sums_->passed_over;
    }
  }

  [[nodiscard]] std::string route() const override { return sums_ ? sums_->route() : "own kernel"; }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return sums_ ? sums_->workspace_bytes() : 0;
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const TensorView& y = arguments.tensors[2];
    const Arguments gradient = as_data_gradient(arguments);
    if (gradient.tensors[0].shape != y.shape) {
      CUACTOR_TRY(
          fill_kernel.on(stream.backend()).launch(stream, {{y}, bytes_of(FillParameters{})}));
    }
    if (sums_) {
      CUACTOR_TRY(sums_->run(stream, gradient, workspace));
    }
    const bool finished =
        !arguments.tensors[3].present && transposed_activation(arguments).is_identity();
    return finished ? Result<void>{} : finish_transposed(stream, arguments);
  }

 private:
  std::unique_ptr<Plan> sums_;
};

Result<std::unique_ptr<Plan>> build_conv_transpose(Context& context, const Arguments& arguments) {
  const Arguments gradient = as_data_gradient(arguments);
  if (gradient.tensors[0].count() == 0) {
    return std::make_unique<ConvTransposePlan>(nullptr);
  }
  Result<std::unique_ptr<Plan>> sums =
      conv_backward_data_kernel.on(context.properties().backend).build(context, gradient);
  CUACTOR_TRY(sums);
  return std::make_unique<ConvTransposePlan>(std::move(*sums));
}

}  // namespace

const Kernel conv_transpose_kernel{.mock = {.build = build_conv_transpose},
                                   .cuda = {.build = CUACTOR_IF_CUDA(build_conv_transpose)},
                                   .name = "conv_transpose"};

}  // namespace cuactor::detail
