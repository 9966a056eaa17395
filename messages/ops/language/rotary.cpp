#include <cuactor/base/status.hpp>
#include <cuactor/kernels/language/rotary.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/language/language_checks.hpp>
#include <cuactor/messages/ops/language/rotary.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_rotary_embedding(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& cos = arguments.tensors[1];
  const TensorView& positions = arguments.tensors[3];
  const TensorView& status = arguments.tensors[5];
  const Result<std::int64_t> pairs =
      count_rotary_pairs("x", x.shape, arguments.parameters<RotaryParameters>().rotated_size);
  CUACTOR_TRY(pairs);
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[4].shape, x.shape));
  CUACTOR_TRY(check_rotary_tables(cos, arguments.tensors[2], "x", x.dtype));
  if (!positions.present) {
    if (const Dims wanted{x.shape[0], x.shape[2], *pairs}; !expanded(cos, wanted, DType::u8)) {
      return invalid(
          "cos has shape {}, but without positions it must broadcast to [batch, tokens, pairs], "
          "which is {}",
          cos.shape, wanted);
    }
    return status.present ? check_index_status(status) : Result<void>{};
  }
  CUACTOR_TRY(check_rotary_table_shape(cos.shape, *pairs));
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
