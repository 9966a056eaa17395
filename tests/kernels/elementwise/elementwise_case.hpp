#pragma once

// An elementwise request as an `OperationCase`, whose operation is the name of a row of the table.
// An input that is a number is a parameter of the input's name.

#include <optional>
#include <vector>

#include <cuactor/kernels/elementwise/row.hpp>

#include "kernels/activation_options.hpp"
#include "support/family.hpp"

namespace cuactor::test {

/// Every row that has a request, under each name once.
std::vector<detail::elementwise::RowInfo> requested_rows();
detail::elementwise::RowInfo elementwise_row_of(const Call& call);
Future<void> send_elementwise(const Sender& sender, const Call& call);

/// The row's operation on inputs of these shapes. One without a shape is a number.
OperationCase elementwise_case(Draws& draws, const detail::elementwise::RowInfo& row, DType dtype,
                               const std::vector<std::optional<Dims>>& inputs, const Dims& y);
/// Any row, dtype and broadcast.
OperationCase draw_elementwise(Draws& draws);
/// In the placements of `check_against_mock`, these reach each of the GPU's vectorized kernels,
/// each way to load a vector, and the tail.
std::vector<OperationCase> vectorized_elementwise_cases();

}  // namespace cuactor::test
