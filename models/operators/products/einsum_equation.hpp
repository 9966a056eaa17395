#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cuactor::detail::ir::layers {

/// An Einsum's equation, with one character for each axis.
struct EinsumEquation {
  std::vector<std::string> inputs;
  std::string output;
};

/// Makes an implicit output explicit, and leaves each ellipsis as one '.'. Throws `Exception` for
/// an equation that no shapes could make valid.
EinsumEquation parse_einsum(std::string text, std::size_t input_count);

/// Labels the axes that the ellipses stand for with digits. They are lined up from the right, so
/// '0' is the last such axis of every operand.
EinsumEquation expand_ellipses(EinsumEquation equation, const std::vector<std::size_t>& ranks);

inline bool has_label(const std::string& labels, char label) {
  return labels.find(label) != std::string::npos;
}

}  // namespace cuactor::detail::ir::layers
