#pragma once

// A run copies its inputs into a graph's tensors, and its outputs out of them. A narrowed model
// also casts those values, just inside the graph. So the graph leaves such a cast out, and the copy
// does its work: one pass over the value instead of two.

#include <cstddef>
#include <map>
#include <set>

#include <cuactor/messages/sender.hpp>
#include <cuactor/models/specialize/segment.hpp>

namespace cuactor::detail::ir {

/// The casts of a segment that a copy can stand for.
class BorderCasts {
 public:
  explicit BorderCasts(const Segment& segment);

  /// Their numbers among the segment's steps.
  [[nodiscard]] const std::set<std::size_t>& steps() const { return steps_; }
  /// Allocates what a graph holds for an input: the result of its cast, if that is left out.
  [[nodiscard]] AnyTensor tensor_for(const Sender& recorder, ValueId input) const;

 private:
  const Segment* segment_;
  std::set<std::size_t> steps_;
  /// By the input that they read.
  std::map<ValueId, const Node*> of_inputs_;
};

}  // namespace cuactor::detail::ir
