#include <cstdint>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/language/rotate_and_cache.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/language/language_checks.hpp>
#include <cuactor/messages/ops/language/rotate_and_cache.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_rotate_and_cache(const Arguments& arguments) {
  const TensorView& q = arguments.tensors[0];
  const TensorView& k = arguments.tensors[1];
  const Dims& keys = arguments.tensors[4].shape;
  const TensorView& cos = arguments.tensors[6];
  const Result<std::int64_t> pairs =
      count_rotary_pairs("q", q.shape, arguments.parameters<RotaryParameters>().rotated_size);
  CUACTOR_TRY(pairs);
  CUACTOR_TRY(check_alike_but_for(1, "k", k.shape, "q", q.shape));
  CUACTOR_TRY(check_shape_is("v", arguments.tensors[2].shape, k.shape));
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[3].shape, q.shape));
  CUACTOR_TRY(check_alike_but_for(2, "keys", keys, "k", k.shape));
  CUACTOR_TRY(check_shape_is("values", arguments.tensors[5].shape, keys));
  if (q.count() > INT32_MAX || k.count() > (INT32_MAX - q.count()) / 2) {
    return invalid("q has shape {} and k has {}, but with v they must have under 2^31 elements",
                   q.shape, k.shape);
  }
  CUACTOR_TRY(check_rotary_tables(cos, arguments.tensors[7], "q", q.dtype));
  CUACTOR_TRY(check_rotary_table_shape(cos.shape, *pairs));
  CUACTOR_TRY(check_one_for_each_cache_row("positions", arguments.tensors[8], q.shape[0]));
  return check_index_status(arguments.tensors[9]);
}

}  // namespace

const RequestKind rotate_and_cache_kind{.name = "RotateAndCache",
                                        .check = check_rotate_and_cache,
                                        .kernel = &rotate_and_cache_kernel,
                                        .linear = true};

}  // namespace cuactor::detail
