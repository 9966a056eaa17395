#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/lowering/operator_call.hpp>

namespace cuactor::detail::ir {

/// Every built-in row, sorted by domain, type and opset.
const std::vector<Operator>& operator_table();
/// Null if no row serves that opset.
const Operator* find_operator(std::string_view domain, std::string_view type, std::int64_t opset);

/// The rows of a model's own operators. It must outlive the nodes that are bound to them.
class CustomOperators {
 public:
  explicit CustomOperators(std::vector<CustomOperator> given);
  CustomOperators(const CustomOperators&) = delete;
  CustomOperators& operator=(const CustomOperators&) = delete;

  [[nodiscard]] const Operator* find(std::string_view domain, std::string_view type) const;

 private:
  std::vector<CustomOperator> given_;
  std::vector<Operator> rows_;
};

/// Gives each node of the file its row, and checks it against that. One `unsupported` error names
/// everything that cuactor cannot run.
Result<void> bind_operators(ModelFile& file, const CustomOperators& custom);

}  // namespace cuactor::detail::ir
