#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/dtype_check.hpp>

namespace cuactor::detail {
namespace {

/// What a tensor with this rule holds, in a request whose dtype is `own`.
DType derived_dtype(DTypeRule rule, DType own) {
  if (rule == DTypeRule::statistic) {
    return own == DType::f64 ? DType::f64 : DType::f32;
  }
  return rule == DTypeRule::bias && !dtypes::floating.contains(own) ? DType::i32 : own;
}

Result<void> check_listed(const char* name, DType dtype, DTypeSet accepted) {
  if (!accepted.contains(dtype)) {
    return invalid("{} holds {}, but must hold {}", name, to_string(dtype), accepted.names());
  }
  return {};
}

}  // namespace

Result<void> check_dtypes(std::span<const Operand> operands, const Arguments& arguments,
                          DTypeSet accepted) {
  const auto first = std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.role.rule == DTypeRule::shared && operand.storage;
  });
  const bool has_own = first != operands.end();
  const DType own =
      has_own ? arguments.tensors[static_cast<std::size_t>(first - operands.begin())].dtype
              : DType::f32;
  if (has_own) {
    CUACTOR_TRY(check_listed(first->role.name, own, accepted));
  }
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const Role& role = operands[index].role;
    if (role.rule == DTypeRule::none || !operands[index].storage) {
      continue;
    }
    const DType dtype = arguments.tensors[index].dtype;
    if (role.rule == DTypeRule::listed) {
      CUACTOR_TRY(check_listed(role.name, dtype, role.dtypes));
    } else if (const DType wanted = derived_dtype(role.rule, own); has_own && dtype != wanted) {
      return invalid("{} holds {}, but must hold {}, since {} holds {}", role.name,
                     to_string(dtype), to_string(wanted), first->role.name, to_string(own));
    }
  }
  return {};
}

}  // namespace cuactor::detail
