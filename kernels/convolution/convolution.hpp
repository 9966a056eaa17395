#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <cuactor/kernels/convolution/parameters.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: x, w, y, bias, residual.
extern const Kernel conv_forward_kernel;
/// Tensors: dx, w, dy.
extern const Kernel conv_backward_data_kernel;
/// Tensors: x, dw, dy, dbias.
extern const Kernel conv_backward_filter_kernel;

/// The arguments of a convolution, by name. In a backward pass, a gradient stands in the place of
/// the tensor that it belongs to.
struct Convolution : ConvParameters {
  explicit Convolution(const Arguments& arguments);

  /// Whether the output becomes anything but the result.
  [[nodiscard]] bool blends() const { return blend.alpha != 1 || blend.beta != 0; }
  /// The arguments of the `ReduceSum` that makes dbias from dy.
  [[nodiscard]] Arguments bias_sum() const;
  /// The parameters that a choice of route is saved under. Files of timings depend on these bytes,
  /// so they must stay as they are when `ConvParameters` changes.
  [[nodiscard]] std::vector<std::byte> timing_key() const;
  /// Puts spatial axes of size one before the others, until there are at least `spatial_rank`.
  void raise_rank(std::size_t spatial_rank);
  /// Where windows lie side by side in an image of few channels, views each row of a window as one
  /// pixel with enough channels for tensor cores.
  void merge_patch_rows();

  /// Whether each pixel of y depends on just the pixel of x in the same place.
  [[nodiscard]] bool is_pointwise() const;
  /// The multiplications in all sums.
  [[nodiscard]] double products() const;
  /// For the arguments of a data gradient: the forward pass that makes dx from dy. There is none
  /// with a stride, with more padding than a window covers, or with groups of several channels.
  [[nodiscard]] std::optional<Convolution> gradient_as_forward() const;

  /// Whether the padding differs between the two ends of an axis.
  [[nodiscard]] bool is_lopsided() const { return window.before != window.after; }
  /// The same convolution with equal padding at both ends, and an x that has grown to hold the
  /// rest. If it has grown, only its shape counts.
  [[nodiscard]] Convolution evened() const;
  /// Where x lies in `grown`, a tensor that has the shape of `evened().x`.
  [[nodiscard]] TensorView x_within(TensorView grown) const;

  TensorView x;
  TensorView w;
  TensorView y;
  TensorView bias;
  TensorView residual;
  /// Whether w's taps apply in reverse order. Only `gradient_as_forward` sets it.
  bool flipped = false;
};

/// The ways in which a GPU runs a convolution that has no better one, best first.
enum class ConvRoute : std::uint8_t {
  fused,           ///< cuDNN does it all.
  own_activation,  ///< cuDNN does all but the activation.
  wide_epilogue,   ///< cuDNN convolves 16-bit inputs into f32, and our epilogue does the rest.
  own_epilogue,    ///< Likewise, through y's dtype.
  own_kernel,
};

void convolve_on_host(const Arguments& arguments);
void data_gradient_on_host(const Arguments& arguments);
void filter_gradient_on_host(const Arguments& arguments);

/// A plan for the first route, from `best` on, that can run these arguments.
Result<std::unique_ptr<Plan>> build_conv_from(ConvRoute best, Context& context,
                                              const Arguments& arguments);
inline constexpr const char* lowered_route = "cuBLASLt, own epilogue";
/// For i8. Gives `unsupported` where our own kernel does better, or i32 may not hold a sum.
Result<std::unique_ptr<Plan>> build_lowered_conv(Context& context, const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_conv_on_cuda(Context& context, const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_data_gradient_on_cuda(Context& context,
                                                          const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_filter_gradient_on_cuda(Context& context,
                                                            const Arguments& arguments);

}  // namespace cuactor::detail
