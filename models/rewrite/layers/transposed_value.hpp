#pragma once

#include <cstdint>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// Looks past a `Transpose`, so that a rewrite can move what follows it to before it. If the value
/// does not come from one, or has another user, it is its own source and nothing is transposed.
class TransposedValue {
 public:
  TransposedValue(Editor& editor, ValueId id);

  [[nodiscard]] ValueId source() const { return source_; }
  /// Takes what broadcasts to the value, and gives it with its axes in the source's order.
  [[nodiscard]] ValueId undo(ValueId other) const;
  /// Takes what has the source's shape, and transposes it as the source was.
  [[nodiscard]] ValueId redo(ValueId fresh) const;

 private:
  Editor* editor_;
  ValueId source_;
  /// Empty if nothing is transposed.
  std::vector<std::int64_t> order_;
};

}  // namespace cuactor::detail::ir
