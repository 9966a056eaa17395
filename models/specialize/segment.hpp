#pragma once

// A stretch of a model's graph, specialized to the shapes of its inputs. Most models are one
// segment. A new one starts where a shape or a branch depends on data, since the host must see that
// data first.

#include <cstddef>
#include <deque>
#include <vector>

#include <cuactor/models/lowering/value.hpp>

namespace cuactor::detail::ir {

/// A node whose inputs and outputs are numbers of its segment's `values`.
struct Step {
  Node node{};
  /// For each input, whether the step needs its elements, and not only its shape or known values.
  std::vector<bool> reads{};
  /// Whether its outputs are constants. It then runs once, when another step first needs them.
  bool is_constant = false;
  /// Whether it takes an index status.
  bool checks_indices = false;
  /// Whether it draws random numbers.
  bool draws = false;
  /// Steps run in this order, as far as their inputs allow. It is the node's place in the file.
  std::size_t position = 0;
  /// The values that no later step reads, whose memory can go after this one.
  std::vector<ValueId> last_reads{};
};

/// A value that enters or leaves a segment.
struct Port {
  ValueId in_file = no_value;
  ValueId in_segment = no_value;
};

struct Segment {
  /// Both keep what rewrites have replaced. Their elements never move.
  std::deque<Value> values{};
  std::deque<Step> steps{};
  /// The steps that each run sends.
  std::vector<std::size_t> order{};

  /// The values from before it whose elements it needs on the device.
  std::vector<Port> inputs{};
  /// Those of its own that later nodes read, or that the graph gives.
  std::vector<Port> outputs{};

  /// The first node of the graph that it leaves undone, or the number of nodes.
  std::size_t end = 0;
  /// The values of the file that the host must have before that node can be specialized. With none,
  /// the node is one that runs subgraphs.
  std::vector<ValueId> awaited{};
};

/// Works out `order` and `last_reads` from `outputs`. It drops the steps and inputs that no output
/// needs.
void schedule(Segment& segment);

}  // namespace cuactor::detail::ir
