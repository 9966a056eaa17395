#pragma once

#include "report.hpp"
#include "table.hpp"

namespace cuactor::bench::wide {

/// A row's entry in the report, from the answers of the two sides. PyTorch's is null if it did not
/// run.
Json entry_for(const Row& row, const Json& ours, const Json& pytorch);

void print_columns();
void print_entry(const Json& entry);
/// Adds the geometric mean to the report, and prints it after the failed and the worst rows.
void summarize(Json& report);

}  // namespace cuactor::bench::wide
