#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/cudnn/cuda/graph.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>

namespace cuactor::detail {

/// Whether cuDNN may be asked for this convolution or its gradients.
bool suits_cudnn(const Convolution& conv);
/// The same for `conv.evened()`, if its x has not grown too much.
bool suits_cudnn_evened(const Convolution& conv);
/// The arguments with at least two spatial axes: cuDNN has no one-dimensional convolution.
Convolution for_cudnn(const Arguments& arguments);
/// The same for a forward pass, with `merge_patch_rows`.
Convolution for_engines(const Arguments& arguments);
/// Whether cuDNN's and cuBLASLt's precompiled kernels can apply the activation.
constexpr bool libraries_fuse(const ActivationFunction& activation) {
  return activation.is_identity() || activation.kind == Activation::relu;
}
/// The format in which cuDNN gets the tensors.
Format format_for_cudnn(const Convolution& conv);
/// `CudnnOperand::load` for an operand that has the shape of `conv.evened().x`.
Result<void> load_evened_x(DeviceStream& stream, CudnnOperand& x, const Convolution& conv,
                           void* workspace);
/// How the plan of a route describes itself.
const char* name_of(ConvRoute route);

/// A convolution along one of the routes through cuDNN.
class CudnnConvPlan final : public Plan {
 public:
  CudnnConvPlan(const Arguments& arguments, ConvRoute route);

  /// Gives `unsupported` if cuDNN has no engine for the route.
  Result<void> build(Context& context, const std::vector<std::string>& barred_engines);
  /// Tries the fused operations on scratch memory, and gives `unsupported` if they go wrong.
  Result<void> verify(Context& context);

  [[nodiscard]] const std::string& engine() const { return graph_.engine(); }
  [[nodiscard]] std::string route() const override;
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacking_.bytes() + graph_.workspace_bytes();
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override;

 private:
  Result<void> run_graph(CudaStream& stream, void* x, void* w, void* residual, void* bias, void* y,
                         void* workspace);

  ConvRoute route_;
  Window window_;
  /// The part of the activation that cuDNN applies.
  ActivationFunction activation_;
  CudnnOperand x_;
  CudnnOperand w_;
  CudnnOperand residual_;
  CudnnOperand bias_;
  CudnnOperand y_;
  Repacking repacking_;
  CudnnGraph graph_;
};

}  // namespace cuactor::detail
