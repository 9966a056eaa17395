#include <algorithm>
#include <string_view>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/products/einsum_equation.hpp>

namespace cuactor::detail::ir::layers {
namespace {

/// In the order of an implicit output.
constexpr std::string_view einsum_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

std::string parse_einsum_term(std::string_view text) {
  std::string term;
  while (!text.empty()) {
    const bool is_ellipsis = text.starts_with("...") && !has_label(term, '.');
    if (!is_ellipsis && einsum_letters.find(text[0]) == std::string_view::npos) {
      reject("a term of the equation must consist of letters and at most one ellipsis");
    }
    term += text[0];
    text.remove_prefix(is_ellipsis ? 3 : 1);
  }
  if (term.size() > max_rank + (has_label(term, '.') ? 1 : 0)) {
    decline("a term of the equation has more than {} axes", max_rank);
  }
  return term;
}

std::string implicit_einsum_output(const std::string& all_labels) {
  std::string output = ".";
  for (const char letter : einsum_letters) {
    if (std::ranges::count(all_labels, letter) == 1) {
      output += letter;
    }
  }
  return output;
}

void expand_ellipsis(std::string& term, std::size_t axes) {
  constexpr std::string_view digits = "76543210";
  static_assert(digits.size() == max_rank);
  if (const std::size_t place = term.find('.'); place != std::string::npos) {
    term.replace(place, 1, digits.substr(max_rank - axes));
  }
}

}  // namespace

EinsumEquation parse_einsum(std::string text, std::size_t input_count) {
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view left = std::string_view(text).substr(0, arrow);
  if (const auto terms = static_cast<std::size_t>(std::ranges::count(left, ',')) + 1;
      terms != input_count) {
    reject("the equation has {} operands, but the node has {}", terms, input_count);
  }
  EinsumEquation equation;
  std::string all_labels;
  for (std::size_t index = 0; index < input_count; ++index) {
    const std::string_view term = left.substr(0, left.find(','));
    equation.inputs.push_back(parse_einsum_term(term));
    all_labels += equation.inputs.back();
    left.remove_prefix(std::min(term.size() + 1, left.size()));
  }
  equation.output = arrow == std::string::npos ? implicit_einsum_output(all_labels)
                                               : parse_einsum_term(text.substr(arrow + 2));
  for (const char label : equation.output) {
    if (label != '.' &&
        (!has_label(all_labels, label) || std::ranges::count(equation.output, label) > 1)) {
      reject("the equation's output must have {} only once, and only if an operand has it", label);
    }
  }
  return equation;
}

EinsumEquation expand_ellipses(EinsumEquation equation, const std::vector<std::size_t>& ranks) {
  std::size_t most_axes = 0;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    std::string& term = equation.inputs[index];
    const bool has_ellipsis = has_label(term, '.');
    const std::size_t letters = term.size() - (has_ellipsis ? 1 : 0);
    if (has_ellipsis ? ranks[index] < letters : ranks[index] != letters) {
      reject("input {} has {} axes, but the equation names {}", index, ranks[index], letters);
    }
    most_axes = std::max(most_axes, ranks[index] - letters);
    expand_ellipsis(term, ranks[index] - letters);
  }
  expand_ellipsis(equation.output, most_axes);
  return equation;
}

}  // namespace cuactor::detail::ir::layers
