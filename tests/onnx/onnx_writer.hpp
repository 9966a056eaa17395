#pragma once

// Writes ONNX models for tests. It checks nothing, so it writes bad ones too.
//
//   ModelWriter model(17);
//   model.input("x", DType::f32, {"batch", 3});
//   model.initializer("w", HostArray({3}, std::vector<float>{1, 2, 3}));
//   model.node("Softmax", {model.apply("Mul", {"x", "w"})}, {"y"}, {{"axis", 1}});
//   model.output("y", DType::f32);
//   model.save(folder.path() + "/model.onnx");

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models/ir/attributes.hpp>
#include <cuactor/models/ir/host_array.hpp>
#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/onnx/fields.hpp>

namespace cuactor::test {

/// The number of a field, from one of the enums in models/onnx/fields.hpp.
struct FieldNumber {
  template <class Name>
  FieldNumber(Name name) : value(static_cast<std::uint32_t>(name)) {}
  std::uint32_t value;
};

/// Single encoded fields, for what the writers below cannot say. A message is its fields, joined.
std::string integer_field(FieldNumber number, std::int64_t value);
std::string real_field(FieldNumber number, float value);
std::string bytes_field(FieldNumber number, std::string_view bytes);

/// A tensor's message, with raw_data.
std::string tensor_message(const StoredTensor& tensor);
/// For an attribute that is a tensor.
StoredTensor as_stored(const HostArray& array, const std::string& name = {});

/// An axis of an input or output: its size, or a name if it varies.
struct AxisSpec : Axis {
  AxisSpec(int count) : Axis{.size = count} {}
  AxisSpec(std::int64_t count) : Axis{.size = count} {}
  AxisSpec(const char* symbol) : Axis{.name = symbol} {}
};
std::vector<AxisSpec> fixed_axes(const Dims& shape);

class GraphWriter;
using ValueNames = std::vector<std::string>;

/// What few nodes have.
struct NodeExtras {
  std::string name{};
  std::string domain{};
  std::string overload{};
  /// Subgraphs, by the attribute's name. They are encoded at once, so pointers to locals will do.
  std::map<std::string, const GraphWriter*> graphs{};
  /// In a function: the node's attribute, and the function's that it refers to.
  std::map<std::string, std::string> references{};
  /// More encoded fields.
  std::string fields{};
};

/// The nodes of a graph or of a function.
class NodeWriter {
 public:
  /// An empty name leaves an input or output out.
  void node(const std::string& type, const ValueNames& inputs, const ValueNames& outputs,
            const Attributes& attributes = {}, const NodeExtras& extras = {});
  /// A node with one output, which gets a new name. Returns that.
  std::string apply(const std::string& type, const ValueNames& inputs,
                    const Attributes& attributes = {}, const NodeExtras& extras = {});
  /// The same for a `Constant` node.
  std::string constant(const HostArray& value);
  /// A constant list of i64, such as axes or a shape.
  std::string integers(const std::vector<std::int64_t>& values);
  /// Appends encoded fields to the graph's or function's message.
  void append(std::string_view fields) { fields_ += fields; }

  [[nodiscard]] const std::string& message() const { return fields_; }

 protected:
  explicit NodeWriter(FieldNumber node_field) : node_field_(node_field) {}

 private:
  FieldNumber node_field_;
  std::string fields_;
};

/// By itself, a branch of an `If` or the body of a loop.
class GraphWriter : public NodeWriter {
 public:
  GraphWriter();

  /// Without axes the rank is unknown, and `{}` is a scalar. Only a subgraph may leave out the
  /// dtype.
  void input(const std::string& name);
  void input(const std::string& name, DType dtype);
  void input(const std::string& name, DType dtype, const std::vector<AxisSpec>& axes);
  void output(const std::string& name);
  void output(const std::string& name, DType dtype);
  void output(const std::string& name, DType dtype, const std::vector<AxisSpec>& axes);
  void initializer(const std::string& name, const HostArray& value);
};

/// A local function, which a node calls by its name and domain.
class FunctionWriter : public NodeWriter {
 public:
  FunctionWriter(const std::string& domain, const std::string& name, const ValueNames& inputs,
                 const ValueNames& outputs, const Attributes& defaults = {});

  void import_opset(const std::string& domain, std::int64_t version);
};

/// A model, and its main graph.
class ModelWriter : public GraphWriter {
 public:
  /// The version of the standard operators.
  explicit ModelWriter(std::int64_t opset = 20);

  void import_opset(const std::string& domain, std::int64_t version);
  void function(const FunctionWriter& function);

  [[nodiscard]] std::string encoded() const;
  [[nodiscard]] SharedBytes bytes() const;
  /// Returns `path`.
  std::filesystem::path save(const std::filesystem::path& path) const;

 private:
  /// Those of the model's fields that follow the graph.
  std::string model_fields_;
};

SharedBytes bytes_of(std::string_view text);

}  // namespace cuactor::test
