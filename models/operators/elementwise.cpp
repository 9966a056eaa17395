#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace {

Operator binary_row(std::string_view type, std::int64_t since, BinaryOp op) {
  const auto lower = [op](OperatorCall& call) {
    call.set_output(0, call.compute(Binary<Any>{op, call.input(0), call.input(1)}));
  };
  return {.type = type, .since = since, .lower = lower, .inputs = 2};
}

}  // namespace

std::vector<Operator> elementwise_operators() {
  return {
      binary_row("Add", 7, BinaryOp::add),
      binary_row("Mul", 7, BinaryOp::multiply),
  };
}

}  // namespace cuactor::detail::ir
