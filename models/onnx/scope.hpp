#pragma once

// What names mean at one place in a model. A file names its values with strings, which a subgraph
// or a function may use again for values of its own.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/onnx/messages.hpp>

namespace cuactor::detail::onnx {

struct Scope;

/// An attribute that is still encoded. If it holds a graph, that sees the names of `scope`, even
/// after it was passed to a function.
struct BoundAttribute {
  std::string_view message{};
  const Scope* scope = nullptr;
};
using BoundAttributes = std::map<std::string_view, BoundAttribute>;

/// A call of one of the model's functions, while it is inlined.
struct Call {
  /// The function's message, which identifies it.
  std::string_view function{};
  /// The call that this one is inside, if any.
  const Call* outer = nullptr;
  /// That of the calling node.
  std::string name{};
  Opsets opsets{};
  /// The caller's, and the function's defaults.
  BoundAttributes attributes{};
};

/// A graph, or the body of a function.
struct Scope {
  /// The scope around a subgraph. A function sees nothing of its caller's.
  const Scope* outer = nullptr;
  /// Null outside functions.
  const Call* call = nullptr;
  /// Ordered, since a hostile file could choose names whose hashes collide. A function's input that
  /// the caller leaves out is `no_value`.
  std::map<std::string_view, ir::ValueId> values{};

  /// Rejects a name that is empty, or that this scope has already.
  void define(std::string_view name, ir::ValueId value);
  /// From the innermost scope that has the name.
  [[nodiscard]] std::optional<ir::ValueId> find(std::string_view name) const;
  /// The name for messages. Inside a function, it starts with that of the calling node.
  [[nodiscard]] std::string full_name(std::string_view name) const;
  /// The attributes of a node in this scope, by name. A reference to an attribute of the function
  /// gives the call's, or is dropped if the call has none. `place` describes the node.
  [[nodiscard]] BoundAttributes bind(const Views& attributes, const std::string& place,
                                     Reading& reading) const;
};

}  // namespace cuactor::detail::onnx
