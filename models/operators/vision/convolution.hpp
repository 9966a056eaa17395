#pragma once

// What Conv shares with its fused and quantized relatives.

#include <cstddef>
#include <string_view>

#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/models/lowering/operator_call.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>

namespace cuactor::detail::ir {

/// For `Operator::attributes`. The row's `check` is `check_window_attributes`.
inline constexpr std::string_view conv_attributes =
    "auto_pad dilations group kernel_shape pads strides";

/// The layout of the x, w and y of a convolution whose x is input 0. Images and volumes are
/// channels-last, which tensor cores need and `compute` keeps through the operators that follow.
/// Sequences are so only in 16 bits, since fewer operators keep it for them: see
/// `layout_of_inputs`.
Format conv_format(const OperatorCall& call);

/// The request of a Conv node, with x, w and the bias from inputs 0 to 2, in `conv_format`. y is
/// not set. Give `compute` that format too, which it cannot tell from an x with one channel or
/// pixel.
ConvForward<Any> conv_request(OperatorCall& call);

/// The parts of that, for a node whose filter is the input `filter`.
Window conv_window(const OperatorCall& call, std::size_t filter);
AnyTensor conv_input(OperatorCall& call);
AnyTensor conv_filter(OperatorCall& call, std::size_t filter);

}  // namespace cuactor::detail::ir
