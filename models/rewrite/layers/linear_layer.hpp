#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// A convolution or a matrix product that ends with its bias, so that a scale and a shift for each
/// output channel can be folded into its weights. A product's channels are its columns.
///
/// The new weights are nodes on constants, so they are computed once. That is done in f32 at least.
class LinearLayer {
 public:
  /// Nothing unless the node is such a layer, and its bias is a constant.
  static std::optional<LinearLayer> of(Editor& editor, const Node& node);
  /// The same for the node that gives this value, if the value has one user.
  static std::optional<LinearLayer> private_producer(Editor& editor, ValueId output);

  [[nodiscard]] std::size_t channel_axis() const { return channel_axis_; }
  [[nodiscard]] std::int64_t channels() const { return output_shape_[channel_axis_]; }
  [[nodiscard]] ValueId input() const { return node_->inputs[0]; }
  [[nodiscard]] ValueId weights() const { return weights_; }
  [[nodiscard]] bool has_bias() const { return bias_ != no_value; }
  /// One element for each channel, in the layer's dtype.
  [[nodiscard]] ValueId bias_or_zeros() const;

  /// Whether it is a convolution or a Gemm with constant weights. `scale` needs this or `is_dense`.
  [[nodiscard]] bool has_constant_weights() const;
  /// Whether it is just `input()` times a constant `matrix()`, plus the bias.
  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] ValueId matrix() const;
  /// The device keeps changed weights beside the file's. For large ones, that costs more memory
  /// than one small step less is worth.
  [[nodiscard]] bool is_cheap_to_copy() const;

  /// For a constant that broadcasts against the output and differs only between channels: its
  /// element for each channel, as `widened` gives it. For any other value, `no_value`.
  [[nodiscard]] ValueId per_channel(ValueId constant) const;
  /// The constant in the dtype in which weights are folded.
  [[nodiscard]] ValueId widened(ValueId constant) const;

  /// These two take what `per_channel` gives, and change only this object.
  void scale(ValueId factors);
  void shift(ValueId amounts);
  /// Adds the layer as it now is, and gives its output.
  [[nodiscard]] ValueId add() const;

 private:
  LinearLayer(Editor& editor, const Node& node, std::size_t channel_axis);

  [[nodiscard]] ValueId cast(ValueId constant, DType dtype) const;
  [[nodiscard]] ValueId reshaped(ValueId constant, std::span<const std::int64_t> shape) const;

  Editor* editor_;
  const Node* node_;
  std::size_t channel_axis_;
  DType dtype_;
  Dims output_shape_;
  ValueId weights_;
  /// As `per_channel` gives it, or `no_value`.
  ValueId bias_ = no_value;
};

}  // namespace cuactor::detail::ir
