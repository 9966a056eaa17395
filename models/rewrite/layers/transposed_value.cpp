#include <cuactor/models/rewrite/layers/transposed_value.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {

TransposedValue::TransposedValue(Editor& editor, ValueId id) : editor_(&editor), source_(id) {
  if (const Node* transpose = editor.private_producer(id, "Transpose")) {
    source_ = transpose->inputs[0];
    order_ = permutation_of(editor, *transpose);
  }
}

ValueId TransposedValue::undo(ValueId other) const {
  std::vector<std::int64_t> inverse(order_.size());
  for (std::size_t axis = 0; axis < order_.size(); ++axis) {
    inverse[static_cast<std::size_t>(order_[axis])] = static_cast<std::int64_t>(axis);
  }
  const Dims padded = padded_to_rank(editor_->shape(other), order_.size());
  return add_transpose(*editor_, add_reshape(*editor_, other, padded), inverse);
}

ValueId TransposedValue::redo(ValueId fresh) const {
  return add_transpose(*editor_, fresh, order_);
}

}  // namespace cuactor::detail::ir
