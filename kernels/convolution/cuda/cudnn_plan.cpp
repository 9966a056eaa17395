#include <algorithm>
#include <array>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/fused_trial.hpp>
#include <cuactor/kernels/convolution/cuda/own_kernels.hpp>
#include <cuactor/kernels/cudnn/cuda/fusion.hpp>

namespace cuactor::detail {
namespace {

/// The bias as [1, K, 1, ...].
TensorView across_channels(TensorView bias, const TensorView& y) {
  const std::int64_t stride = bias.present ? bias.strides[0] : 0;
  bias.shape = Dims::filled(y.rank(), 1);
  bias.shape[1] = y.shape[1];
  bias.strides = Dims::filled(y.rank(), stride);
  return bias;
}

}  // namespace

Convolution for_cudnn(const Arguments& arguments) {
  Convolution conv(arguments);
  conv.raise_rank(2);
  return conv;
}

Convolution for_engines(const Arguments& arguments) {
  Convolution conv = for_cudnn(arguments);
  conv.merge_patch_rows();
  return conv;
}

Format format_for_cudnn(const Convolution& conv) {
  // Its engines for f64 are all channels first.
  return conv.y.dtype == DType::f64 ? Format::row_major
                                    : choose_format({&conv.x, &conv.w, &conv.y, &conv.residual});
}

Result<void> load_evened_x(DeviceStream& stream, CudnnOperand& x, const Convolution& conv,
                           void* workspace) {
  if (!conv.is_lopsided()) {
    return x.load(stream, conv.x, workspace);
  }
  x.locate(conv.x, workspace);
  CUACTOR_TRY(stream.zero(x.data, x.bytes()));
  return enqueue_copy(stream, conv.x, conv.x_within(x.view()));
}

const char* name_of(ConvRoute route) {
  constexpr std::array names{"cuDNN, fused", "cuDNN, own activation", "cuDNN, own f32 epilogue",
                             "cuDNN, own epilogue", "own kernel"};
  return names[static_cast<std::size_t>(route)];
}

CudnnConvPlan::CudnnConvPlan(const Arguments& arguments, ConvRoute route)
    : route_(route), graph_(Convolution(arguments).y.dtype) {
  const Convolution conv = for_engines(arguments);
  const Format format = format_for_cudnn(conv);
  const DType dtype = conv.y.dtype;
  const Convolution even = conv.evened();
  window_ = even.window;
  x_ = repacking_.admit(even.x, format, dtype, conv.is_lopsided());
  w_ = repacking_.admit(conv.w, format, dtype);
  residual_.present = false;
  bias_.present = false;
  if (route > ConvRoute::own_activation) {
    // The residual may be y, and must then outlast the convolution.
    y_ = repacking_.admit(conv.y, format, route == ConvRoute::wide_epilogue ? DType::f32 : dtype,
                          conv.residual.present || conv.blend.beta != 0);
    return;
  }
  y_ = repacking_.admit(conv.y, format, dtype, conv.blend.beta != 0);
  if (route == ConvRoute::fused) {
    activation_ = conv.activation;
  }
  if (conv.residual.present) {
    residual_ = repacking_.admit(conv.residual, format, dtype);
  }
  // cuDNN's ready-made fusions all have a bias. One of zeros saves compiling for a second or so.
  if (conv.bias.present || conv.residual.present || !activation_.is_identity()) {
    bias_ = repacking_.admit(across_channels(conv.bias, conv.y), format, dtype, !conv.bias.present);
  }
}

Result<void> CudnnConvPlan::build(Context& context,
                                  const std::vector<std::string>& barred_engines) {
  const CudnnGraph::Value x = graph_.input(x_);
  CudnnGraph::Value value = graph_.convolve(x, graph_.input(w_), window_);
  graph_.lay_out(value, y_);
  // The ready-made fusions match this order only.
  for (const CudnnOperand* term : {&residual_, &bias_}) {
    if (term->present) {
      value = graph_.add(value, graph_.input(*term));
    }
  }
  if (!libraries_fuse(activation_)) {
    graph_.lay_out(value, y_);
    value = fused::activate(graph_, value, activation_, fused::Spelling::selecting);
  } else if (!activation_.is_identity()) {
    value = graph_.activate(value, activation_.kind);
  }
  graph_.output(value, y_);
  // Splitting the fusion is better than fusing slowly.
  CUACTOR_TRY(graph_.build(context, {.last_resorts = !bias_.present, .barred = barred_engines}));
  passed_over = graph_.timing_notes();
  return {};
}

Result<void> CudnnConvPlan::verify(Context& context) {
  const FusedTrial trial{
      .engine = graph_.engine(),
      .dtype = y_.dtype,
      .activation = activation_,
      .has_residual = residual_.present,
      .input_bytes = std::max(x_.bytes(), w_.bytes()),
      .bias_bytes = bias_.bytes(),
      .y_bytes = y_.bytes(),
      .workspace_bytes = graph_.workspace_bytes(),
      .enqueue = [&](CudaStream& stream, void* zeros, void* bias, void* y, void* workspace) {
        return run_graph(stream, zeros, zeros, y, bias, y, workspace);
      }};
  return bias_.present ? trial.run(context) : Result<void>{};
}

std::string CudnnConvPlan::route() const {
  const bool repacks = x_.place || w_.place || residual_.place || y_.place;
  return fmt::format("{}{}; {}", name_of(route_), repacks ? ", repacked" : "", graph_.engine());
}

Result<void> CudnnConvPlan::run_graph(CudaStream& stream, void* x, void* w, void* residual,
                                      void* bias, void* y, void* workspace) {
  std::array<void*, 5> addresses{x, w};
  std::size_t count = 2;
  if (residual_.present) {
    addresses[count++] = residual;
  }
  if (bias_.present) {
    addresses[count++] = bias;
  }
  addresses[count++] = y;
  return graph_.run(stream, std::span(addresses).first(count), workspace);
}

Result<void> CudnnConvPlan::run(DeviceStream& stream, const Arguments& arguments, void* workspace) {
  Convolution conv = for_engines(arguments);
  CUACTOR_TRY(load_evened_x(stream, x_, conv, workspace));
  CUACTOR_TRY(w_.load(stream, conv.w, workspace));
  CUACTOR_TRY(residual_.load(stream, conv.residual, workspace));
  CUACTOR_TRY(bias_.load(stream, across_channels(conv.bias, conv.y), workspace));
  y_.locate(conv.y, workspace);
  CUACTOR_TRY(run_graph(as_cuda(stream), x_.data, w_.data, residual_.data, bias_.data, y_.data,
                        after(workspace, repacking_.bytes())));

  conv.bias.present = conv.bias.present && !bias_.present;
  conv.residual.present = conv.residual.present && !residual_.present;
  if (route_ == ConvRoute::fused) {
    conv.activation = Activation::identity;
  }
  const bool finished =
      !y_.place && !conv.bias.present && conv.activation.is_identity() && !conv.blends();
  return finished ? Result<void>{} : enqueue_epilogue(stream, y_, conv);
}

}  // namespace cuactor::detail
