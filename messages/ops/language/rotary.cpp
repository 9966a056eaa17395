#include <cuactor/base/status.hpp>
#include <cuactor/kernels/language/rotary.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/language/rotary.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

Result<std::int64_t> count_rotary_pairs(const Dims& x, std::int64_t rotated_size) {
  if (x.size() != 4) {
    return invalid("x has shape {}, but must be [batch, heads, tokens, head size]", x);
  }
  if (rotated_size == 0 && x[3] % 2 != 0) {
    return invalid("x has shape {}, but the head size must be even if all of it is rotated", x);
  }
  if (rotated_size < 0 || rotated_size > x[3] || rotated_size % 2 != 0) {
    return invalid("rotated_size is {}, but must be even and from 0 to the head size, {}",
                   rotated_size, x[3]);
  }
  return (rotated_size == 0 ? x[3] : rotated_size) / 2;
}

Result<void> check_rotary_tables(const TensorView& cos, const TensorView& sin, DType own) {
  if (cos.dtype != own && cos.dtype != DType::f32) {
    return invalid("cos holds {}, but must hold f32 or what x holds, which is {}",
                   to_string(cos.dtype), to_string(own));
  }
  if (sin.dtype != cos.dtype) {
    return invalid("sin holds {}, but cos holds {}", to_string(sin.dtype), to_string(cos.dtype));
  }
  if (sin.shape != cos.shape) {
    return invalid("sin has shape {}, but cos has {}", sin.shape, cos.shape);
  }
  return {};
}

Result<void> check_rotary_embedding(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& cos = arguments.tensors[1];
  const TensorView& positions = arguments.tensors[3];
  const TensorView& status = arguments.tensors[5];
  const Result<std::int64_t> pairs =
      count_rotary_pairs(x.shape, arguments.parameters<RotaryParameters>().rotated_size);
  CUACTOR_TRY(pairs);
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[4].shape, x.shape));
  CUACTOR_TRY(check_rotary_tables(cos, arguments.tensors[2], x.dtype));
  if (!positions.present) {
    if (const Dims wanted{x.shape[0], x.shape[2], *pairs}; !expanded(cos, wanted, DType::u8)) {
      return invalid(
          "cos has shape {}, but without positions it must broadcast to [batch, tokens, pairs], "
          "which is {}",
          cos.shape, wanted);
    }
    return status.present ? check_index_status(status) : Result<void>{};
  }
  if (cos.rank() != 2 || cos.shape[1] != *pairs) {
    return invalid("cos has shape {}, but must be [positions, {}], since {} elements are rotated",
                   cos.shape, *pairs, 2 * *pairs);
  }
  if (const Dims wanted{x.shape[0], x.shape[2]}; !expanded(positions, wanted, DType::u8)) {
    return invalid("positions has shape {}, but must broadcast to [batch, tokens], which is {}",
                   positions.shape, wanted);
  }
  return check_index_status(status);
}

}  // namespace

const RequestKind rotary_embedding_kind{.name = "RotaryEmbedding",
                                        .check = check_rotary_embedding,
                                        .kernel = &rotary_embedding_kernel,
                                        .linear = true};

}  // namespace cuactor::detail
