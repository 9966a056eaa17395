#include <algorithm>

#include <cuactor/models/rows/two_runs.hpp>

namespace cuactor::detail::ir::proof {

TwoRuns::TwoRuns(const Sender& device, const ModelFile& file, const ValueMap& initializers,
                 std::int64_t count)
    : file_(&file),
      initializers_(&initializers),
      count_(count),
      builder_(device),
      constants_(device, file, builder_.segment()) {}

Fact& TwoRuns::fact(ValueId id) {
  const auto [entry, is_new] = facts_.try_emplace(id);
  if (is_new) {
    entry->second.batch = entry->second.single = builder_.add_value(initializers_->at(id));
  }
  return entry->second;
}

bool TwoRuns::compare_elements(Fact& fact) {
  const std::optional<HostArray> batch = constants_.elements_of(fact.batch);
  const std::optional<HostArray> single = batch ? constants_.elements_of(fact.single) : batch;
  if (!single) {
    return false;
  }
  if (batch->dtype() == single->dtype() && batch->shape() == single->shape() &&
      std::ranges::equal(batch->bytes(), single->bytes())) {
    fact.single = fact.batch;
  } else {
    fact.rows = rows_of_tiling(*batch, *single, count_);
  }
  return true;
}

}  // namespace cuactor::detail::ir::proof
