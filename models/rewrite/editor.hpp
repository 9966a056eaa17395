#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/models/rewrite/context.hpp>
#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {

/// A rewrite that compares a node with the other users of its input gives up beyond this many,
/// which keeps its time linear.
inline constexpr std::size_t most_users_compared = 256;

/// Lets a rewrite look for a pattern of nodes in a scheduled segment, and put others in its place.
///
/// It sees only the live nodes, which are those that each run sends. To it a constant has no
/// producer. Nodes that are added stay dead until `replace`, so a rewrite can give up at any point,
/// by returning or throwing, and the segment still does what it did.
class Editor {
 public:
  /// The context must outlive it.
  Editor(SegmentBuilder& builder, const RewriteContext& context);

  [[nodiscard]] const RewriteContext& context() const { return *context_; }
  [[nodiscard]] const Value& value(ValueId id) const { return segment_->values[id]; }
  [[nodiscard]] const Dims& shape(ValueId id) const { return value(id).shape; }
  [[nodiscard]] DType dtype(ValueId id) const { return value(id).dtype; }
  /// The dtype that it gets if its step runs in the model's narrow dtype.
  [[nodiscard]] DType narrow_dtype(ValueId id) const {
    return dtype(id) == DType::f32 ? context_->dtype : dtype(id);
  }
  /// The element of a known value that has just one, whatever its rank.
  [[nodiscard]] std::optional<double> scalar(ValueId id) const;

  // Each of these takes `no_value`, and gives null or nothing if there is no such node. A type is
  // matched as by `is_builtin`.
  [[nodiscard]] const Node* producer(ValueId id) const;
  [[nodiscard]] const Node* producer(ValueId id, std::string_view type) const;
  /// The producer of a value that has one user, and so is not needed once that user is replaced.
  [[nodiscard]] const Node* private_producer(ValueId id, std::string_view type) const;
  /// As `producer`, but also for a constant that is not known.
  [[nodiscard]] const Node* origin(ValueId id) const;
  /// The nodes that read its elements, each once.
  [[nodiscard]] std::vector<const Node*> users(ValueId id) const;
  /// How often it is read. To be an output of the segment counts too.
  [[nodiscard]] std::size_t use_count(ValueId id) const;
  /// Null also if the value is an output of the segment. The node may read it more than once.
  [[nodiscard]] const Node* only_user(ValueId id) const;
  [[nodiscard]] const Node* only_user(ValueId id, std::string_view type) const;
  [[nodiscard]] bool has_one_user(ValueId id) const { return only_user(id) != nullptr; }

  /// Adds a node with one output, and gives that. The type is one of the standard, as the newest
  /// opset has it, or one of the library's own domain, as in "cuactor.Prefix". A node of constants
  /// gives a constant. Throws `Exception` if the operator refuses the node.
  ValueId add(std::string_view type, std::vector<ValueId> inputs, Attributes attributes = {});
  ValueId constant(const HostArray& values);
  /// A list of i64, such as axes or a shape.
  ValueId integers(std::span<const std::int64_t> figures);

  /// Makes all users of `old` read `fresh`. The nodes that this brings to life get the names of
  /// those that it leaves dead. Throws `Exception`, with nothing changed, unless the two have the
  /// same dtype and shape.
  void replace(ValueId old, ValueId fresh);
  struct Replacement {
    ValueId old = no_value;
    ValueId fresh = no_value;
  };
  /// Several at once, so that a node which serves them all gets all their names.
  void replace(std::span<const Replacement> replacements);

  [[nodiscard]] bool is_live(std::size_t step) const;

 private:
  /// A step and one of its inputs, or `no_step` and one of the segment's outputs.
  using Use = std::pair<std::size_t, std::size_t>;

  [[nodiscard]] std::size_t step_of(ValueId id) const;
  /// Brings to life, or ends, the steps that lead to a value. Gives those that it changed.
  std::vector<std::size_t> set_live(ValueId id, bool is_needed);

  SegmentBuilder* builder_;
  Segment* segment_;
  const RewriteContext* context_;
  /// By value. Only live steps have uses.
  std::vector<std::set<Use>> uses_;
  /// By step.
  std::vector<bool> is_live_;
};

/// Whether the node has this type, written as for `Editor::add`, and is not a custom operator that
/// has taken the name.
bool is_builtin(const Node& node, std::string_view type);
/// `no_value` if it is left out.
ValueId input_of(const Node& node, std::size_t index);
/// Of a node with two inputs: the one beside `id`, or `no_value` if it does not read `id`.
ValueId other_input(const Node& node, ValueId id);

}  // namespace cuactor::detail::ir
