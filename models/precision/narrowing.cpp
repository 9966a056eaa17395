#include <cuactor/models/precision/precision.hpp>

namespace cuactor::detail::ir {

void narrow_precision(SegmentBuilder& /*builder*/, const PrecisionPlan& /*plan*/) {}

}  // namespace cuactor::detail::ir
