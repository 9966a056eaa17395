// DepthToSpace and SpaceToDepth move square blocks of pixels between the two forms of an image:
// the deep one, [N, C * block * block, H, W], and the wide one, [N, C, H * block, W * block].
// Both can be viewed as [N, C, H, block, W, block], so either operator is one copy.

#include <string>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

void check_pixel_blocks(const Node& node) {
  if (const std::int64_t block = node.attributes.integer("blocksize"); block < 1) {
    reject("blocksize is {}, but must be at least 1", block);
  }
  if (const std::string mode = node.attributes.text("mode", "DCR");
      mode != "DCR" && mode != "CRD") {
    decline("mode is {}", printable_name(mode));
  }
}

AnyTensor wide_as_blocks(const AnyTensor& wide, std::int64_t block) {
  const Dims& shape = wide.shape();
  return wide.reshape({shape[0], shape[1], shape[2] / block, block, shape[3] / block, block});
}

AnyTensor deep_as_blocks(const OperatorCall& call, const AnyTensor& deep, std::int64_t block) {
  const Dims& shape = deep.shape();
  const std::int64_t channels = shape[1] / block / block;
  if (call.attributes().text("mode", "DCR") == "DCR") {
    return deep.reshape({shape[0], block, block, channels, shape[2], shape[3]})
        .permute({0, 3, 4, 1, 5, 2});
  }
  return deep.reshape({shape[0], channels, block, block, shape[2], shape[3]})
      .permute({0, 1, 4, 2, 5, 3});
}

/// A new image in x's format, so that convolutions around it need no copies.
AnyTensor new_image_like(const OperatorCall& call, const AnyTensor& x, const Dims& shape) {
  const bool is_channels_last = x.is_contiguous(Format::channels_last) && !x.is_contiguous();
  const Format format = is_channels_last ? Format::channels_last : Format::row_major;
  return sound_tensor(call.sender().uninitialized(x.dtype(), shape, format));
}

void lower_depth_to_space(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 4, 4);
  const std::int64_t block = call.attributes().integer("blocksize");
  const std::int64_t pixels = count_of({block, block});
  if (shape[1] % pixels != 0) {
    reject("the input has {} channels, which is no multiple of {} squared", shape[1], block);
  }
  const AnyTensor deep = call.input(0);
  const AnyTensor wide = new_image_like(
      call, deep,
      {shape[0], shape[1] / pixels, count_of({shape[2], block}), count_of({shape[3], block})});
  call.send(Copy<Any>{deep_as_blocks(call, deep, block), wide_as_blocks(wide, block)});
  call.set_output(0, wide);
}

void lower_space_to_depth(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 4, 4);
  const std::int64_t block = call.attributes().integer("blocksize");
  if (shape[2] % block != 0 || shape[3] % block != 0) {
    reject("the input has shape {}, but its height and width must be multiples of {}", shape,
           block);
  }
  const AnyTensor wide = call.input(0);
  const AnyTensor deep = new_image_like(
      call, wide,
      {shape[0], count_of({shape[1], block, block}), shape[2] / block, shape[3] / block});
  call.send(Copy<Any>{wide_as_blocks(wide, block), deep_as_blocks(call, deep, block)});
  call.set_output(0, deep);
}

}  // namespace

std::vector<Operator> block_operators() {
  return {
      {.type = "DepthToSpace",
       .lower = lower_depth_to_space,
       .attributes = "blocksize",
       .check = check_pixel_blocks},
      {.type = "DepthToSpace",
       .since = 11,
       .lower = lower_depth_to_space,
       .attributes = "blocksize mode",
       .check = check_pixel_blocks},
      {.type = "SpaceToDepth",
       .lower = lower_space_to_depth,
       .attributes = "blocksize",
       .check = check_pixel_blocks},
      {.type = "SpaceToDepth",
       .since = 28,
       .lower = lower_space_to_depth,
       .attributes = "blocksize mode",
       .check = check_pixel_blocks},
  };
}

}  // namespace cuactor::detail::ir
