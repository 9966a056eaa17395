#include <algorithm>
#include <array>
#include <vector>

#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/vision/conv_transpose.hpp>
#include <cuactor/models/operators/vision/choices.hpp>
#include <cuactor/models/operators/vision/convolution.hpp>
#include <cuactor/models/operators/vision/rows.hpp>

namespace cuactor::detail::ir {
namespace {

Dims kernel_shape_of(const OperatorCall& call, std::size_t filter) {
  const Dims size = spatial_sizes(call.shape(filter));
  const std::vector<std::int64_t> stated = call.attributes().integers("kernel_shape");
  if (!stated.empty() && !std::ranges::equal(stated, size)) {
    reject("kernel_shape is {}, but the filter has shape {}", to_dims(stated), call.shape(filter));
  }
  return size;
}

void lower_conv(OperatorCall& call) {
  call.set_output(0, call.compute(conv_request(call), {.format = conv_format(call)}));
}

/// The spatial sizes that a ConvTranspose node demands of y. Empty if they follow from `pads`.
Dims demanded_output(const OperatorCall& call, const Dims& input, const Window& window) {
  const std::vector<std::int64_t> stated = call.attributes().integers("output_shape");
  if (!stated.empty()) {
    // Some exporters put the batch and the channels first.
    const std::size_t skipped = stated.size() == input.size() + 2 ? 2 : 0;
    return spatial_figures("output_shape", std::span(stated).subspan(skipped), input.size(), 1);
  }
  Dims output;
  if (const AutoPad auto_pad = auto_pad_of(call.attributes());
      auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      output.push_back(input[axis] * window.stride[axis]);
    }
  }
  return output;
}

void lower_conv_transpose(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  const Dims input = spatial_sizes(call.shape(0));
  Window window = stated_window(attributes, kernel_shape_of(call, 1), input.size());
  Dims output_padding = spatial_attribute(attributes, "output_padding", input.size(), 0);
  const Dims output = demanded_output(call, input, window);
  for (std::size_t axis = 0; axis < output.size(); ++axis) {
    const std::int64_t excess = ((input[axis] - 1) * window.stride[axis]) +
                                extent_of(window, axis) + output_padding[axis] - output[axis];
    split_padding(window, axis, std::max<std::int64_t>(excess, 0), auto_pad_of(attributes));
    output_padding[axis] += std::max<std::int64_t>(-excess, 0);
  }
  call.set_output(0, call.compute(ConvTranspose<Any>{.x = conv_input(call),
                                                     .w = conv_filter(call, 1),
                                                     .bias = call.optional_input(2),
                                                     .padding = padding_of(window),
                                                     .stride = window.stride,
                                                     .dilation = window.dilation,
                                                     .output_padding = output_padding,
                                                     .groups = attributes.integer("group", 1)},
                                  {.format = conv_format(call)}));
}

Activation causal_conv_activation(const Attributes& attributes) {
  return meaning_of<Activation>(
      attributes, "activation",
      {{"none", Activation::identity}, {"silu", Activation::swish}, {"swish", Activation::swish}});
}

void check_causal_conv(const Node& node) {
  static_cast<void>(causal_conv_activation(node.attributes));
}

/// A depthwise convolution over the last samples of the call before, followed by the new ones.
void lower_causal_conv(OperatorCall& call) {
  const Dims& x = shape_with_rank(call, 0, 3, 3);
  const std::int64_t length = spatial_sizes(x)[0];
  const Window window{
      .size = spatial_figures("the kernel's shape", spatial_sizes(call.shape(1)), 1, 1),
      .dilation =
          spatial_figures("dilation", std::array{call.attributes().integer("dilation", 1)}, 1, 1)};
  const Dims state{x[0], x[1], extent_of(window, 0) - 1};
  if (call.has_input(3) && call.shape(3) != state) {
    reject("past_state has shape {}, but must have {}", call.shape(3), state);
  }
  if (call.shape(1) != Dims{x[1], 1, window.size[0]}) {
    reject("weight has shape {}, but must be [{}, 1, kernel size]", call.shape(1), x[1]);
  }
  const AnyTensor input = call.input(0);
  const AnyTensor past =
      call.has_input(3) ? call.input(3) : filled_with(call, input.dtype(), state, 0);
  const AnyTensor samples = call.compute(Concatenate<Any>{.inputs = {past, input}, .axis = 2});
  call.set_output(1, samples.slice(2, length, length + state[2]));
  if (input.size() == 0) {
    return call.set_output(0, input);
  }
  call.set_output(
      0, call.compute(ConvForward<Any>{.x = samples,
                                       .w = call.input(1),
                                       .dilation = window.dilation,
                                       .groups = x[1],
                                       .bias = call.optional_input(2),
                                       .activation = causal_conv_activation(call.attributes())}));
}

Operator causal_conv_row(std::int64_t since, std::string_view attributes) {
  return {.type = "CausalConvWithState",
          .since = since,
          .lower = lower_causal_conv,
          .inputs = 4,
          .attributes = attributes,
          .check = check_causal_conv};
}

}  // namespace

Format conv_format(const OperatorCall& call) {
  const bool has_16_bits = size_of(call.dtype(0)) == 2;
  return call.shape(0).size() > 3 || has_16_bits ? Format::channels_last : Format::row_major;
}

Window conv_window(const OperatorCall& call, std::size_t filter) {
  return window_over(call.shape(0), call.attributes(), kernel_shape_of(call, filter));
}

AnyTensor conv_input(OperatorCall& call) {
  return as_format(call, call.input(0), conv_format(call));
}

AnyTensor conv_filter(OperatorCall& call, std::size_t filter) {
  return call.once("filter", {filter},
                   [&] { return as_format(call, call.input(filter), conv_format(call)); });
}

ConvForward<Any> conv_request(OperatorCall& call) {
  const Window window = conv_window(call, 1);
  if (!dtypes::floating.contains(call.dtype(0))) {
    reject("x holds {}, but must hold {}", to_string(call.dtype(0)), dtypes::floating.names());
  }
  return {.x = conv_input(call),
          .w = conv_filter(call, 1),
          .padding = padding_of(window),
          .stride = window.stride,
          .dilation = window.dilation,
          .groups = call.attributes().integer("group", 1),
          .bias = call.optional_input(2)};
}

std::vector<Operator> convolution_rows() {
  return {
      causal_conv_row(27, "activation"),
      causal_conv_row(29, "activation dilation"),
      {.type = "Conv",
       .lower = lower_conv,
       .inputs = 3,
       .attributes = conv_attributes,
       .check = check_window_attributes,
       .limits = "At most 3 spatial axes."},
      {.type = "ConvTranspose",
       .lower = lower_conv_transpose,
       .inputs = 3,
       .attributes =
           "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       .check = check_window_attributes,
       .limits = "At most 3 spatial axes."},
  };
}

}  // namespace cuactor::detail::ir
