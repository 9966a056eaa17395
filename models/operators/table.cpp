#include <algorithm>
#include <tuple>
#include <utility>

#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/table.hpp>

namespace cuactor::detail::ir {
namespace {

auto key_of_row(const Operator& row) {
  return std::tuple(row.domain, row.type, row.since);
}

std::vector<Operator> gather_rows() {
  std::vector<Operator> rows;
  for (const auto family :
       {attention_operators, control_operators, elementwise_operators, fused_operators,
        indexing_operators, losses_operators, norms_operators, products_operators,
        quantization_operators, random_operators, recurrent_operators, reductions_operators,
        shapes_operators, signal_operators, vision_operators}) {
    std::ranges::move(family(), std::back_inserter(rows));
  }
  std::ranges::sort(rows, {}, key_of_row);
  return rows;
}

}  // namespace

const std::vector<Operator>& operator_table() {
  // Never destroyed, since a model may still run while the process exits.
  static const auto* const table = new std::vector<Operator>(gather_rows());
  return *table;
}

const Operator* find_operator(std::string_view domain, std::string_view type, std::int64_t opset) {
  const std::vector<Operator>& table = operator_table();
  const auto after =
      std::ranges::upper_bound(table, std::tuple(domain, type, opset), {}, key_of_row);
  if (after == table.begin()) {
    return nullptr;
  }
  const Operator& row = *std::prev(after);
  return row.domain == domain && row.type == type ? &row : nullptr;
}

CustomOperators::CustomOperators(std::vector<CustomOperator> given) : given_(std::move(given)) {
  for (const CustomOperator& custom : given_) {
    rows_.push_back({.type = custom.type,
                     .lower = [&custom](OperatorCall& call) { custom.lower(call); },
                     .inputs = any_number,
                     .host_inputs = custom.host_inputs,
                     .is_pure = false,
                     .has_independent_rows = custom.has_independent_rows,
                     .domain = custom.domain});
  }
}

const Operator* CustomOperators::find(std::string_view domain, std::string_view type) const {
  const auto found = std::ranges::find_if(
      rows_, [&](const Operator& row) { return row.domain == domain && row.type == type; });
  return found == rows_.end() ? nullptr : &*found;
}

}  // namespace cuactor::detail::ir
