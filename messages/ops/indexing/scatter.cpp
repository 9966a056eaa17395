#include <array>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/indexing/scatter.hpp>
#include <cuactor/messages/ops/indexing/index_checks.hpp>
#include <cuactor/messages/ops/indexing/scatter.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_scatter(const Arguments& arguments) {
  const auto given = arguments.parameters<IndexingParameters>();
  const Dims& updates = arguments.tensors[0].shape;
  const Dims& indices = arguments.tensors[1].shape;
  const TensorView& destination = arguments.tensors[2];
  if (given.reduction < ScatterReduction::none || given.reduction > ScatterReduction::mean) {
    return invalid("reduction is {}, which is no ScatterReduction",
                   static_cast<std::int64_t>(given.reduction));
  }
  if (given.reduction == ScatterReduction::mean && destination.dtype == DType::boolean) {
    return invalid("reduction is mean, but destination holds bool");
  }
  const Result<Dims> selected = selected_shape("destination", destination.shape, indices, given);
  CUACTOR_TRY(selected);
  if (updates != *selected) {
    return invalid(
        "updates has shape {}, but must have {}, since destination has {} and indices {}", updates,
        *selected, destination.shape, indices);
  }
  return check_index_status(arguments.tensors[3]);
}

constexpr RequestKind scatter_kind_named(const char* name) {
  return {.name = name, .check = check_scatter, .kernel = &scatter_kernel, .accepts = dtypes::all};
}

}  // namespace

const RequestKind& scatter_kind(IndexingForm form) {
  static constexpr std::array kinds{scatter_kind_named("Scatter"),
                                    scatter_kind_named("ScatterElements"),
                                    scatter_kind_named("ScatterND")};
  return kinds[static_cast<std::size_t>(form)];
}

}  // namespace cuactor::detail
