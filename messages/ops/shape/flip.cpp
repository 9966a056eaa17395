#include <array>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/shape/shape.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/ops/shape/flip.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_flip_request(const Arguments& arguments) {
  const Dims axes = arguments.parameters<FlipParameters>().axes;
  std::array<bool, max_rank> flipped{};
  for (const std::int64_t named : axes) {
    const Result<std::size_t> axis = checked_axis(named, "x", arguments.tensors[0].shape);
    if (!axis) {
      return within(fmt::format("axes is {}", axes), axis.error());
    }
    if (std::exchange(flipped[*axis], true)) {
      return invalid("axes is {}, which names axis {} twice", axes, *axis);
    }
  }
  return check_same_shape(arguments, {"x", "y"});
}

}  // namespace

const RequestKind flip_kind{.name = "Flip",
                            .check = check_flip_request,
                            .kernel = &flip_kernel,
                            .linear = true,
                            .accepts = dtypes::all};

}  // namespace cuactor::detail
