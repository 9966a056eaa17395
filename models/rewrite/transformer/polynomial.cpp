#include <algorithm>
#include <utility>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>
#include <cuactor/models/rewrite/transformer/polynomial.hpp>

namespace cuactor::detail::ir {
namespace {

/// These bound the work for each node of the file. The longest formula, GELU's cubic, is within
/// both.
constexpr int deepest_formula = 6;
constexpr std::size_t most_formula_terms = 4;

Polynomial product_of_polynomials(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      std::vector<ValueId> term(left.size() + right.size());
      std::ranges::merge(left, right, term.begin());
      product[term] += left_coefficient * right_coefficient;
    }
  }
  return product;
}

Polynomial multiplied_out(const Editor& editor, ValueId id, int depth);

/// Empty if the node is not arithmetic.
Polynomial output_polynomial(const Editor& editor, const Node& node, int depth) {
  if (node.inputs.size() != 2 || node.outputs[0] == no_value ||
      !dtypes::floating.contains(editor.dtype(node.outputs[0]))) {
    return {};
  }
  const auto input = [&](std::size_t index) {
    return multiplied_out(editor, node.inputs[index], depth + 1);
  };
  const std::optional<double> number = editor.scalar(node.inputs[1]);
  if (is_builtin(node, "Add")) {
    Polynomial sum = input(0);
    for (const auto& [term, coefficient] : input(1)) {
      sum[term] += coefficient;
    }
    return sum;
  }
  if (is_builtin(node, "Mul")) {
    return product_of_polynomials(input(0), input(1));
  }
  if (is_builtin(node, "Div") && number && *number != 0) {
    return product_of_polynomials(input(0), {{{}, 1 / *number}});
  }
  if (is_builtin(node, "Pow") && (number == 2 || number == 3)) {
    const Polynomial base = input(0);
    const Polynomial square = product_of_polynomials(base, base);
    return number == 2 ? square : product_of_polynomials(square, base);
  }
  return {};
}

Polynomial multiplied_out(const Editor& editor, ValueId id, int depth) {
  if (const std::optional<double> number = editor.scalar(id)) {
    return {{{}, *number}};
  }
  const Node* node = editor.producer(id);
  if (node != nullptr && depth < deepest_formula && editor.use_count(id) == 1) {
    Polynomial terms = output_polynomial(editor, *node, depth);
    if (!terms.empty() && terms.size() <= most_formula_terms) {
      return terms;
    }
  }
  return {{{id}, 1}};
}

}  // namespace

Polynomial polynomial_of(const Editor& editor, ValueId id) {
  return multiplied_out(editor, id, 0);
}

ValueId variable_of(const Polynomial& polynomial) {
  const std::vector<ValueId>& last = polynomial.rbegin()->first;
  return last.empty() ? no_value : last[0];
}

bool is_about(const Polynomial& found, const Polynomial& wanted, DType dtype) {
  return std::ranges::equal(found, wanted, [&](const auto& a, const auto& b) {
    return a.first == b.first && is_about(a.second, b.second, dtype);
  });
}

ValueId gated_product(const Editor& editor, ValueId x, ValueId gate, double slope, double offset) {
  Polynomial wanted{{{std::min(x, gate), std::max(x, gate)}, slope}};
  if (offset != 0) {
    wanted[{x}] = offset;
  }
  ValueId y = gate;
  for (int depth = 0; depth < deepest_formula && editor.use_count(y) == 1; ++depth) {
    const Node* user = editor.only_user(y);
    const Polynomial found = user == nullptr ? Polynomial() : output_polynomial(editor, *user, 0);
    if (found.empty()) {
      break;
    }
    y = user->outputs[0];
    if (is_about(found, wanted, editor.dtype(y))) {
      return y;
    }
  }
  return no_value;
}

}  // namespace cuactor::detail::ir
