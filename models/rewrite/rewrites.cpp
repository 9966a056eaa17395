#include <algorithm>
#include <array>
#include <iterator>
#include <span>

#include <cuactor/models/rewrite/editor.hpp>
#include <cuactor/models/rewrite/elementwise_chain.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/redundancy/fusions.hpp>
#include <cuactor/models/rewrite/rewrites.hpp>
#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

struct Rewrite {
  std::string_view name;
  /// It is tried on each live node, in the order in which they run. Nodes that it adds are left to
  /// the rewrites after it.
  void (*apply)(Editor& editor, const Node& node) = nullptr;
  /// In its place, for a rewrite that adds a node with several outputs.
  void (*apply_with_builder)(Editor& editor, SegmentBuilder& builder, const Node& node) = nullptr;
  /// Whether it is tried from the last node to the first instead.
  bool goes_backwards = false;
};

/// A pattern comes before those that would take a part of it.
constexpr std::array rewrites_before_narrowing{
    Rewrite{"layer_norm", fuse_layer_norm},
    Rewrite{"rms_norm", fuse_rms_norm},
    Rewrite{"group_norm", fuse_group_norm},
    Rewrite{"gelu", fuse_gelu},
    Rewrite{"swish", fuse_swish},
    Rewrite{"hard_swish", fuse_hard_swish},
    Rewrite{"gated_activation", fuse_gated_activation},
    Rewrite{"rotary_embedding", fuse_rotary_embedding},
    Rewrite{"attention", fuse_attention},
    Rewrite{"broadcast", defer_broadcast},
    Rewrite{"padding", fold_padding},
    Rewrite{"bias", fold_bias},
    Rewrite{"batch_norm", fold_batch_norm},
    Rewrite{"constant_sums", fold_constant_sums},
    Rewrite{"product_scale", fold_product_scale},
    Rewrite{"conv_residual", fuse_conv_residual},
    Rewrite{"conv_activation", fuse_conv_activation},
    Rewrite{"product_activation", fuse_product_activation},
    Rewrite{.name = "norm_residual", .apply_with_builder = fuse_norm_residual},
    Rewrite{"duplicates", merge_duplicates},
    Rewrite{"joined_products", join_products},
};

/// These join only steps of one dtype, and so never round what narrowing has kept in f32.
constexpr std::array rewrites_after_narrowing{
    Rewrite{"product_residual", fuse_product_residual},
    Rewrite{.name = "elementwise_chain", .apply = join_elementwise_chain, .goes_backwards = true},
};

void try_on_each_node(const Rewrite& one, Editor& editor, SegmentBuilder& builder) {
  Segment& segment = builder.segment();
  std::vector<std::size_t> steps = segment.order;
  if (one.goes_backwards) {
    std::ranges::reverse(steps);
  }
  for (const std::size_t step : steps) {
    if (!editor.is_live(step)) {
      continue;
    }
    try {
      if (one.apply != nullptr) {
        one.apply(editor, segment.steps[step].node);
      } else {
        one.apply_with_builder(editor, builder, segment.steps[step].node);
      }
    } catch (const Exception&) {
      // A fused operator may refuse what its parts accept. Then the parts stay.
      continue;
    }
  }
  schedule(segment);
}

void apply_enabled(std::span<const Rewrite> rewrites, SegmentBuilder& builder,
                   const RewriteContext& context, const std::vector<std::string>& disabled) {
  Editor editor(builder, context);
  for (const Rewrite& one : rewrites) {
    if (is_rewrite_enabled(one.name, disabled)) {
      try_on_each_node(one, editor, builder);
    }
  }
}

}  // namespace

std::vector<std::string_view> rewrite_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(rewrites_before_narrowing, std::back_inserter(names), &Rewrite::name);
  std::ranges::transform(rewrites_after_narrowing, std::back_inserter(names), &Rewrite::name);
  return names;
}

bool is_rewrite_enabled(std::string_view name, const std::vector<std::string>& disabled) {
  return std::ranges::none_of(disabled,
                              [&](const std::string& one) { return one == "all" || one == name; });
}

void rewrite(SegmentBuilder& builder, const RewriteContext& context,
             const std::vector<std::string>& disabled) {
  apply_enabled(rewrites_before_narrowing, builder, context, disabled);
}

void rewrite_narrowed(SegmentBuilder& builder, const RewriteContext& context,
                      const std::vector<std::string>& disabled) {
  apply_enabled(rewrites_after_narrowing, builder, context, disabled);
}

}  // namespace cuactor::detail::ir
