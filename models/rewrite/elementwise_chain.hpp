#pragma once

#include <cuactor/models/rewrite/context.hpp>
#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {

/// Makes one step of elementwise steps of one shape and floating dtype, where only the last one's
/// result is needed elsewhere. It schedules the segment again.
void join_elementwise_chains(SegmentBuilder& builder, const RewriteContext& context);

}  // namespace cuactor::detail::ir
