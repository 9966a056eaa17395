// Operators that add or remove elements at the ends of axes.

#include <string>

#include <cuactor/messages/ops/elementwise/where.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

PadMode pad_mode_of(const Attributes& attributes) {
  const std::string mode = attributes.text("mode", "constant");
  for (const auto& [name, value] :
       {std::pair{"constant", PadMode::constant}, std::pair{"edge", PadMode::edge},
        std::pair{"reflect", PadMode::reflect}, std::pair{"wrap", PadMode::wrap}}) {
    if (mode == name) {
      return value;
    }
  }
  decline("mode is {}", printable_name(mode));
}

void check_pad_node(const Node& node) {
  pad_mode_of(node.attributes);
  if (node.inputs.size() < 2 && !node.attributes.has("pads")) {
    reject("it has no pads");
  }
}

/// A request that adds nothing to input 0 yet.
Pad<Any> unpadded(OperatorCall& call) {
  const Dims zeros = Dims::filled(call.shape(0).size(), 0);
  return {.x = call.input(0), .before = zeros, .after = zeros};
}

AnyTensor padded_unless_same(OperatorCall& call, const Pad<Any>& request) {
  const Dims zeros = Dims::filled(request.x.rank(), 0);
  return request.before == zeros && request.after == zeros ? request.x : call.compute(request);
}

/// A request carries its value as a number. For one that only the device has, this pads a mask in
/// the same way, and puts the value wherever the mask got its padding.
AnyTensor padded_with_tensor(OperatorCall& call, Pad<Any> request, const AnyTensor& value) {
  const AnyTensor padded = padded_unless_same(call, request);
  request.x = filled_with(call, DType::boolean, request.x.shape(), true);
  const Tensor<Boolean> is_inside = padded_unless_same(call, request).as<Boolean>();
  return call.compute(Where<Any>{.condition = is_inside, .a = padded, .b = value.reshape({})});
}

void lower_pad(OperatorCall& call) {
  Pad<Any> request = unpadded(call);
  const std::size_t rank = request.x.rank();
  const std::vector<std::int64_t> pads = attribute_or_input(call, "pads", 1);
  const std::vector<std::size_t> axes =
      call.has_input(3) ? axes_listed_once(call.host_input(3).to_integers(), rank)
                        : axes_listed_or_first({}, rank, rank);
  if (pads.size() != 2 * axes.size()) {
    reject("pads has {} amounts, but must have two for each of {} axes", pads.size(), axes.size());
  }
  for (std::size_t index = 0; index < axes.size(); ++index) {
    request.before[axes[index]] = pads[index];
    request.after[axes[index]] = pads[axes.size() + index];
  }

  request.mode = pad_mode_of(call.attributes());
  if (request.mode != PadMode::constant || !call.has_input(2)) {
    request.value = call.attributes().real("value", 0);
  } else if (call.known(2) != nullptr) {
    request.value = scalar_input(call, 2);
  } else {
    return call.set_output(0, padded_with_tensor(call, request, call.input(2)));
  }
  call.set_output(0, padded_unless_same(call, request));
}

void lower_center_crop_pad(OperatorCall& call) {
  Pad<Any> request = unpadded(call);
  const std::size_t rank = request.x.rank();
  const Dims sizes = to_dims(call.host_input(1).to_integers());
  const std::vector<std::size_t> axes =
      axes_listed_or_first(call.attributes().integers("axes"), rank, rank);
  if (sizes.size() != axes.size()) {
    reject("shape is {}, but must have a size for each of {} axes", sizes, axes.size());
  }
  for (std::size_t index = 0; index < axes.size(); ++index) {
    if (sizes[index] < 0) {
      reject("shape {} has a negative size", sizes);
    }
    // An odd element is added or cropped at the end.
    const std::int64_t growth = sizes[index] - request.x.shape()[axes[index]];
    request.before[axes[index]] = growth / 2;
    request.after[axes[index]] = growth - (growth / 2);
  }
  call.set_output(0, padded_unless_same(call, request));
}

}  // namespace

std::vector<Operator> padding_operators() {
  return {
      {.type = "CenterCropPad",
       .since = 18,
       .lower = lower_center_crop_pad,
       .inputs = 2,
       .attributes = "axes",
       .host_inputs = {1}},
      {.type = "Pad",
       .since = 2,
       .lower = lower_pad,
       .attributes = "mode pads value",
       .check = check_pad_node},
      {.type = "Pad",
       .since = 11,
       .lower = lower_pad,
       .inputs = 3,
       .attributes = "mode",
       .host_inputs = {1},
       .check = check_pad_node},
      {.type = "Pad",
       .since = 18,
       .lower = lower_pad,
       .inputs = 4,
       .attributes = "mode",
       .host_inputs = {1, 3},
       .check = check_pad_node},
  };
}

}  // namespace cuactor::detail::ir
