#include <cuactor/base/status.hpp>
#include <cuactor/kernels/language/cache.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/language/cache.hpp>
#include <cuactor/messages/ops/language/language_checks.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_append_to_cache(const Arguments& arguments) {
  const std::int64_t given = arguments.parameters<AppendToCacheParameters>().axis;
  const Dims& x = arguments.tensors[0].shape;
  const Dims& cache = arguments.tensors[1].shape;
  const Result<std::size_t> axis = checked_axis(given, "x", x);
  CUACTOR_TRY(axis);
  if (*axis == 0) {
    return invalid("axis is {}, which is the batch axis of x, whose shape is {}", given, x);
  }
  CUACTOR_TRY(check_alike_but_for(*axis, "cache", cache, "x", x));
  CUACTOR_TRY(check_one_for_each_cache_row("positions", arguments.tensors[2], x[0]));
  CUACTOR_TRY(check_one_for_each_cache_row("lengths", arguments.tensors[3], x[0]));
  return check_index_status(arguments.tensors[4]);
}

}  // namespace

const RequestKind append_to_cache_kind{.name = "AppendToCache",
                                       .check = check_append_to_cache,
                                       .kernel = &append_to_cache_kernel,
                                       .linear = true,
                                       .accepts = dtypes::all};

}  // namespace cuactor::detail
