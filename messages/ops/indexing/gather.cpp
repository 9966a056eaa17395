#include <array>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/indexing/gather.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_gather(const Arguments& arguments) {
  const Result<Dims> y = selected_shape("x", arguments.tensors[0].shape, arguments.tensors[1].shape,
                                        arguments.parameters<IndexingParameters>());
  CUACTOR_TRY(y);
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[2].shape, *y));
  return check_index_status(arguments.tensors[3]);
}

constexpr RequestKind gather_kind_named(const char* name) {
  return {.name = name,
          .check = check_gather,
          .kernel = &gather_kernel,
          .linear = true,
          .accepts = dtypes::all};
}

}  // namespace

const RequestKind& gather_kind(IndexingForm form) {
  static constexpr std::array kinds{gather_kind_named("Gather"),
                                    gather_kind_named("GatherElements"),
                                    gather_kind_named("GatherND")};
  return kinds[static_cast<std::size_t>(form)];
}

Result<Dims> gathered_shape(const TensorRef& x, const TensorRef& indices,
                            const IndexingParameters& parameters) {
  return output_shape_of(gather_kind(parameters.form), {{"x", x}, {"indices", indices}}, [&] {
    return selected_shape("x", x.layout.shape, indices.layout.shape, parameters);
  });
}

}  // namespace cuactor::detail
