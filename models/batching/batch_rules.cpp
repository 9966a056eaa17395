#include <algorithm>
#include <utility>

#include <cuactor/models/batching/batch_rules.hpp>
#include <cuactor/service/batching/buckets.hpp>

namespace cuactor::detail::ir {
namespace {

/// Whether all have the same first size, and none is empty.
bool have_common_rows(const Shapes& shapes) {
  return !shapes.empty() && std::ranges::all_of(shapes, [&](const Dims& shape) {
    return !shape.empty() && shape[0] == shapes[0][0] && std::ranges::count(shape, 0) == 0;
  });
}

}  // namespace

BatchRules::BatchRules(std::shared_ptr<Session> session)
    : session_(std::move(session)),
      padding_(session_->file(), options()),
      buckets_(buckets_up_to(options().max_batch, options().buckets)),
      proofs_(session_->program()),
      fills_singles_(!options().buckets.empty()) {}

void BatchRules::start_padding(OutputCuts cuts) {
  std::call_once(cuts_are_set_, [&] {
    cuts_ = std::move(cuts);
    is_padding_ = true;
  });
}

std::optional<Placement> BatchRules::place(Shapes shapes) {
  if (!proofs_.has_rows() || !have_common_rows(shapes)) {
    return std::nullopt;
  }
  Placement placed{.rows = static_cast<std::size_t>(shapes[0][0])};
  const bool pads = is_padding();
  std::size_t budget = options().max_tokens > 0 ? options().max_tokens : SIZE_MAX;
  for (const PaddedAxis& axis : padding_.axes) {
    const std::optional<std::int64_t> own = axis.length_in(shapes);
    if (!own) {
      return std::nullopt;
    }
    const std::int64_t padded = pads ? axis.bucket_for(*own) : *own;
    axis.set_length(shapes, padded);
    placed.lengths.push_back({*own, padded});
    placed.cuts = padded != *own ? &cuts_ : placed.cuts;
    budget /= static_cast<std::size_t>(padded);
  }
  placed.kind = kind_of(shapes);
  placed.shapes = std::move(shapes);
  placed.most_rows = std::min({options().max_batch, budget, proofs_.most_rows(placed.kind)});
  return placed.rows <= placed.most_rows ? std::optional(std::move(placed)) : std::nullopt;
}

std::size_t BatchRules::size_for(const Placement& first, std::size_t rows, bool is_single) {
  if (is_single && !fills_singles_) {
    return rows;
  }
  const std::size_t bucket = *std::ranges::lower_bound(buckets_, rows);
  return std::max(rows, std::min({bucket, first.most_rows, proofs_.most_rows(first.kind)}));
}

std::vector<std::size_t> BatchRules::sizes_for(const Placement& first) const {
  return buckets_up_to(first.most_rows, buckets_);
}

Shapes BatchRules::shapes_of(const RunValues& inputs) const {
  Shapes shapes;
  shapes.reserve(inputs.size());
  for (const ValueId id : session_->file().graph.inputs) {
    shapes.push_back(inputs.at(id)->shape);
  }
  return shapes;
}

}  // namespace cuactor::detail::ir
