#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include <cuactor/kernels/fusion/chain_limits.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/fused/chain.hpp>
#include <cuactor/models/rewrite/elementwise_chain.hpp>
#include <cuactor/models/rewrite/layers/activation.hpp>

namespace cuactor::detail::ir {
namespace {

std::optional<Node> binary_link_for(const Editor& editor, const Node& node, BinaryOp op) {
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  const Dims& shape = editor.shape(node.outputs[0]);
  const std::optional<double> last = editor.shape(a) == shape ? editor.scalar(b) : std::nullopt;
  // The operator has cases of its own for other exponents.
  if (op == BinaryOp::power && last != 2 && last != 3) {
    return std::nullopt;
  }
  if (last) {
    return binary_link(op, a, no_value, *last);
  }
  const std::optional<double> first = editor.shape(b) == shape ? editor.scalar(a) : std::nullopt;
  return binary_link(op, first ? no_value : a, b, first.value_or(0));
}

/// The node as a link whose inputs are still values of the segment.
std::optional<Node> link_for(const Editor& editor, const Node& node) {
  using elementwise::Signature;
  if (const auto activation = activation_in(editor, node)) {
    return activation_link(activation->kind, activation->options, node.inputs[0]);
  }
  const std::optional<elementwise::Op> op = node.op->formula;
  if (op && op->signature == Signature::unary) {
    return unary_link(static_cast<UnaryOp>(op->code), node.inputs[0]);
  }
  if (op && node.inputs.size() == 2) {
    return binary_link_for(editor, node, static_cast<BinaryOp>(op->code));
  }
  return std::nullopt;
}

/// Grows backwards from a result. A value's node joins once all that read the value have joined.
class GrowingChain {
 public:
  GrowingChain(const Editor& editor, ValueId result) : editor_(&editor), result_(result) {
    try_to_join(result);
    for (std::size_t next = 0; next < links_.size(); ++next) {
      for (const ValueId input : std::vector(links_[next].inputs)) {
        if (inputs_.contains(input) && uses_[input] == editor.use_count(input)) {
          try_to_join(input);
        }
      }
    }
  }

  [[nodiscard]] std::size_t length() const { return links_.size(); }
  [[nodiscard]] std::vector<ValueId> inputs() const { return {inputs_.begin(), inputs_.end()}; }

  /// As cuactor.Chain wants it.
  [[nodiscard]] std::shared_ptr<const Graph> graph() const {
    std::vector<ValueId> numbered = inputs();
    auto made = std::make_shared<Graph>();
    made->nodes.assign(links_.rbegin(), links_.rend());
    for (Node& link : made->nodes) {
      for (ValueId& input : link.inputs) {
        if (input != no_value) {
          input = static_cast<ValueId>(std::ranges::find(numbered, input) - numbered.begin());
        }
      }
      numbered.push_back(link.outputs[0]);
    }
    return made;
  }

 private:
  void try_to_join(ValueId id) {
    const Node* node = editor_->producer(id);
    if (node == nullptr || editor_->shape(id) != editor_->shape(result_) ||
        std::ssize(links_) == chain::most_links) {
      return;
    }
    std::optional<Node> link = link_for(*editor_, *node);
    if (!link) {
      return;
    }
    std::set<ValueId> inputs = inputs_;
    inputs.insert(link->inputs.begin(), link->inputs.end());
    inputs.erase(id);
    inputs.erase(no_value);
    const auto has_dtype = [&](ValueId input) {
      return editor_->dtype(input) == editor_->dtype(result_);
    };
    if (std::ssize(inputs) > chain::most_inputs || !std::ranges::all_of(inputs, has_dtype)) {
      return;
    }
    inputs_ = std::move(inputs);
    for (const ValueId input : link->inputs) {
      ++uses_[input];
    }
    link->outputs = {id};
    links_.push_back(std::move(*link));
  }

  const Editor* editor_;
  ValueId result_;
  /// Each comes before those whose results it reads.
  std::vector<Node> links_;
  std::set<ValueId> inputs_;
  /// How often the links read each value.
  std::map<ValueId, std::size_t> uses_;
};

/// Others would run node by node all the same.
bool suits_chain_kernel(const Value& value) {
  return dtypes::floating.contains(value.dtype) && value.dtype != DType::f64 &&
         count_of(value.shape) % chain::width == 0;
}

}  // namespace

void join_elementwise_chain(Editor& editor, const Node& node) {
  const ValueId result = node.outputs[0];
  if (result == no_value || !suits_chain_kernel(editor.value(result))) {
    return;
  }
  if (const GrowingChain grown(editor, result); grown.length() > 1) {
    editor.replace(result, editor.add("cuactor.Chain", grown.inputs(), {{"links", grown.graph()}}));
  }
}

}  // namespace cuactor::detail::ir
