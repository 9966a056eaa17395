#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

/// One call of `Graph::rebind`.
struct Replacement {
  TensorRef recorded;
  TensorRef other;
};

/// The latest replacement for each recorded tensor.
///
/// Every `rebind` in a chain gives a graph of its own, and copying all earlier replacements for
/// each would take quadratic time. So this is a persistent hash trie: `with` copies one path, and
/// shares the rest.
class Replacements {
 public:
  /// These and one more, in place of any for the same recorded tensor.
  [[nodiscard]] Replacements with(Replacement replacement) const;
  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  /// The oldest first.
  [[nodiscard]] std::vector<const Replacement*> in_order() const;

 private:
  struct Node;

  std::shared_ptr<const Node> root_;
  std::size_t calls_ = 0;
};

}  // namespace cuactor::detail
