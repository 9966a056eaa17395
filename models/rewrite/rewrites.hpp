#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models/rewrite/context.hpp>
#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {

/// In the order in which they run.
std::vector<std::string_view> rewrite_names();
bool is_rewrite_enabled(std::string_view name, const std::vector<std::string>& disabled);

/// Replaces steps of a specialized segment by fewer or cheaper ones that compute the same, and
/// schedules it again.
void rewrite(SegmentBuilder& builder, const RewriteContext& context,
             const std::vector<std::string>& disabled);
/// The same for the rewrites that must know the dtype in which each step finally computes.
void rewrite_narrowed(SegmentBuilder& builder, const RewriteContext& context,
                      const std::vector<std::string>& disabled);

}  // namespace cuactor::detail::ir
