#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/models/ir/graph.hpp>

namespace cuactor {
class OperatorCall;
}

namespace cuactor::detail::ir {

/// The newest version of ONNX's standard domain whose operators the table follows.
inline constexpr std::int64_t newest_opset = 29;
/// That of the operators which only the library puts into a graph, such as fused ones.
inline constexpr std::string_view own_domain = "cuactor";

/// A row of the table of operators. A row serves from its opset until the next row of its type.
struct Operator {
  std::string_view type{};
  std::int64_t since = 1;
  /// Sends its requests. Null for an operator that runs subgraphs, which the runner does itself.
  std::function<void(OperatorCall&)> lower{};
  /// The most inputs that it knows.
  std::size_t inputs = 1;
  /// The names of all attributes that it knows, with spaces between.
  std::string_view attributes{};
  /// The inputs whose values it needs on the host. Where one depends on the model's data, the run
  /// stops before this node until that value is downloaded.
  std::vector<std::size_t> host_inputs{};
  /// Called at load. It throws for a node that `lower` could not take with any shapes.
  void (*check)(const Node& node) = nullptr;
  /// For an operator with one output whose size along this axis depends on data. `lower` gives an
  /// output with room to spare, and as a second one the true size, in one i64.
  std::optional<std::int64_t> counted_axis{};
  /// Whether it gives the same outputs for the same inputs, and so can be computed ahead.
  bool is_pure = true;
  /// As in `CustomOperator`. The built-in operators have rules instead, in models/rows/.
  bool has_independent_rows = false;
  /// What it lacks of the standard, for the table in the docs.
  std::string_view limits{};
  std::string_view domain{};
  /// For an operator that is one `Unary` or `Binary` of floating inputs, and so can join a chain.
  std::optional<elementwise::Op> formula{};
};

/// For `Operator::inputs`.
inline constexpr std::size_t any_number = SIZE_MAX;

}  // namespace cuactor::detail::ir
