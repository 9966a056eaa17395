#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/language/language_checks.hpp>

namespace cuactor::detail {

Result<std::int64_t> count_rotary_pairs(const char* name, const Dims& shape,
                                        std::int64_t rotated_size) {
  if (shape.size() != 4) {
    return invalid("{} has shape {}, but must be [batch, heads, tokens, head size]", name, shape);
  }
  if (rotated_size == 0 && shape[3] % 2 != 0) {
    return invalid("{} has shape {}, but the head size must be even if all of it is rotated", name,
                   shape);
  }
  if (rotated_size < 0 || rotated_size > shape[3] || rotated_size % 2 != 0) {
    return invalid("rotated_size is {}, but must be even and from 0 to the head size, {}",
                   rotated_size, shape[3]);
  }
  return (rotated_size == 0 ? shape[3] : rotated_size) / 2;
}

Result<void> check_rotary_tables(const TensorView& cos, const TensorView& sin, const char* name,
                                 DType own) {
  if (cos.dtype != own && cos.dtype != DType::f32) {
    return invalid("cos holds {}, but must hold f32 or what {} holds, which is {}",
                   to_string(cos.dtype), name, to_string(own));
  }
  if (sin.dtype != cos.dtype) {
    return invalid("sin holds {}, but cos holds {}", to_string(sin.dtype), to_string(cos.dtype));
  }
  if (sin.shape != cos.shape) {
    return invalid("sin has shape {}, but cos has {}", sin.shape, cos.shape);
  }
  return {};
}

Result<void> check_rotary_table_shape(const Dims& cos, std::int64_t pairs) {
  if (cos.size() != 2 || cos[1] != pairs) {
    return invalid("cos has shape {}, but must be [positions, {}], since {} elements are rotated",
                   cos, pairs, 2 * pairs);
  }
  return {};
}

Result<void> check_one_for_each_cache_row(const char* name, const TensorView& tensor,
                                          std::int64_t rows) {
  if (tensor.present && (tensor.rank() > 1 || (tensor.count() != 1 && tensor.count() != rows))) {
    return invalid("{} has shape {}, but must have [{}], or [1] for all rows", name, tensor.shape,
                   rows);
  }
  return {};
}

Result<void> check_alike_but_for(std::size_t axis, const char* name, const Dims& shape,
                                 const char* other, const Dims& like) {
  Dims wanted = like;
  wanted[axis] = axis < shape.size() ? shape[axis] : 0;
  if (shape != wanted) {
    return invalid("{} has shape {}, but {} has {}, and they may differ only in axis {}", name,
                   shape, other, like, axis);
  }
  return {};
}

}  // namespace cuactor::detail
