#include <atomic>
#include <fstream>
#include <optional>
#include <span>
#include <stdexcept>
#include <variant>

#include <protozero/pbf_writer.hpp>

#include <cuactor/models/onnx/reader.hpp>

#include "onnx/onnx_writer.hpp"

namespace cuactor::test {
namespace onnx_writing {

using namespace detail::onnx;

constexpr std::int64_t ir_version = 10;

std::string of_kind(AttributeKind kind) {
  return integer_field(AttributeField::kind, static_cast<std::int64_t>(kind));
}

/// The fields of an attribute, but for its name.
struct AttributeEncoder {
  std::string operator()(std::int64_t value) const {
    return of_kind(AttributeKind::integer) + integer_field(AttributeField::integer, value);
  }
  std::string operator()(double value) const {
    return of_kind(AttributeKind::real) +
           real_field(AttributeField::real, static_cast<float>(value));
  }
  std::string operator()(const std::string& value) const {
    return of_kind(AttributeKind::text) + bytes_field(AttributeField::text, value);
  }
  std::string operator()(const std::vector<std::int64_t>& values) const {
    std::string fields = of_kind(AttributeKind::integers);
    for (const std::int64_t value : values) {
      fields += integer_field(AttributeField::integers, value);
    }
    return fields;
  }
  std::string operator()(const std::vector<double>& values) const {
    std::string fields = of_kind(AttributeKind::reals);
    for (const double value : values) {
      fields += real_field(AttributeField::reals, static_cast<float>(value));
    }
    return fields;
  }
  std::string operator()(const std::vector<std::string>& values) const {
    std::string fields = of_kind(AttributeKind::texts);
    for (const std::string& value : values) {
      fields += bytes_field(AttributeField::texts, value);
    }
    return fields;
  }
  std::string operator()(const StoredTensor& value) const {
    return of_kind(AttributeKind::tensor) +
           bytes_field(AttributeField::tensor, tensor_message(value));
  }
  std::string operator()(const std::shared_ptr<const detail::ir::Graph>& /*graph*/) const {
    throw std::invalid_argument("give a subgraph in NodeExtras::graphs");
  }
};

std::string attribute(FieldNumber number, const std::string& name, const std::string& fields) {
  return bytes_field(number, bytes_field(AttributeField::name, name) + fields);
}

std::string attribute_list(FieldNumber number, const Attributes& attributes) {
  std::string fields;
  for (const auto& [name, value] : attributes.all()) {
    fields += attribute(number, name, std::visit(AttributeEncoder{}, value));
  }
  return fields;
}

std::string name_list(FieldNumber number, const ValueNames& names) {
  std::string fields;
  for (const std::string& name : names) {
    fields += bytes_field(number, name);
  }
  return fields;
}

/// An empty string is left out, as exporters do.
std::string text_if_any(FieldNumber number, const std::string& text) {
  return text.empty() ? "" : bytes_field(number, text);
}

std::string value_info(GraphField role, const std::string& name, std::optional<DType> dtype = {},
                       const std::vector<AxisSpec>* axes = nullptr) {
  std::string fields = bytes_field(ValueInfoField::name, name);
  if (dtype) {
    std::string type =
        integer_field(TensorTypeField::element_type, detail::ir::onnx_number_of(*dtype));
    if (axes != nullptr) {
      std::string shape;
      for (const Axis& axis : *axes) {
        shape += bytes_field(ShapeField::dim, axis.size ? integer_field(DimField::value, *axis.size)
                                                        : bytes_field(DimField::name, axis.name));
      }
      type += bytes_field(TensorTypeField::shape, shape);
    }
    fields += bytes_field(ValueInfoField::type, bytes_field(TypeField::tensor, type));
  }
  return bytes_field(role, fields);
}

std::string opset_import(FieldNumber number, const std::string& domain, std::int64_t version) {
  return bytes_field(number, bytes_field(OpsetField::domain, domain) +
                                 integer_field(OpsetField::version, version));
}

}  // namespace onnx_writing

std::string integer_field(FieldNumber number, std::int64_t value) {
  std::string field;
  protozero::pbf_writer(field).add_int64(number.value, value);
  return field;
}

std::string real_field(FieldNumber number, float value) {
  std::string field;
  protozero::pbf_writer(field).add_float(number.value, value);
  return field;
}

std::string bytes_field(FieldNumber number, std::string_view bytes) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(number.value, bytes.data(), bytes.size());
  return field;
}

std::string tensor_message(const StoredTensor& tensor) {
  using namespace onnx_writing;
  std::string fields;
  for (const std::int64_t size : tensor.shape) {
    fields += integer_field(TensorField::dims, size);
  }
  const auto* data = reinterpret_cast<const char*>(tensor.bytes.view().data());
  return fields + integer_field(TensorField::data_type, detail::ir::onnx_number_of(tensor.dtype)) +
         text_if_any(TensorField::name, tensor.name) +
         bytes_field(TensorField::raw_data, {data, tensor.bytes.size()});
}

StoredTensor as_stored(const HostArray& array, const std::string& name) {
  return {name, array.dtype(), array.shape(),
          SharedBytes(std::vector<std::byte>(array.bytes().begin(), array.bytes().end()))};
}

std::vector<AxisSpec> fixed_axes(const Dims& shape) {
  return {shape.begin(), shape.end()};
}

SharedBytes bytes_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return SharedBytes(std::vector<std::byte>(bytes.begin(), bytes.end()));
}

void NodeWriter::node(const std::string& type, const ValueNames& inputs, const ValueNames& outputs,
                      const Attributes& attributes, const NodeExtras& extras) {
  using namespace onnx_writing;
  std::string fields = name_list(NodeField::input, inputs) + name_list(NodeField::output, outputs) +
                       text_if_any(NodeField::name, extras.name) +
                       bytes_field(NodeField::type, type) +
                       attribute_list(NodeField::attribute, attributes);
  for (const auto& [name, graph] : extras.graphs) {
    fields += attribute(
        NodeField::attribute, name,
        of_kind(AttributeKind::graph) + bytes_field(AttributeField::graph, graph->message()));
  }
  for (const auto& [name, reference] : extras.references) {
    fields +=
        attribute(NodeField::attribute, name, bytes_field(AttributeField::reference, reference));
  }
  append(bytes_field(node_field_, fields + text_if_any(NodeField::domain, extras.domain) +
                                      text_if_any(NodeField::overload, extras.overload) +
                                      extras.fields));
}

std::string NodeWriter::apply(const std::string& type, const ValueNames& inputs,
                              const Attributes& attributes, const NodeExtras& extras) {
  // One count for all writers, so that no subgraph's name hides one of the graph around it.
  static std::atomic<std::size_t> count = 0;
  std::string output = type + '_' + std::to_string(count++);
  node(type, inputs, {output}, attributes, extras);
  return output;
}

std::string NodeWriter::constant(const HostArray& value) {
  return apply("Constant", {}, {{"value", as_stored(value)}});
}

std::string NodeWriter::integers(const std::vector<std::int64_t>& values) {
  return constant(HostArray({std::ssize(values)}, values));
}

GraphWriter::GraphWriter() : NodeWriter(onnx_writing::GraphField::node) {
  append(bytes_field(onnx_writing::GraphField::name, "graph"));
}

void GraphWriter::input(const std::string& name) {
  append(onnx_writing::value_info(onnx_writing::GraphField::input, name));
}

void GraphWriter::input(const std::string& name, DType dtype) {
  append(onnx_writing::value_info(onnx_writing::GraphField::input, name, dtype));
}

void GraphWriter::input(const std::string& name, DType dtype, const std::vector<AxisSpec>& axes) {
  append(onnx_writing::value_info(onnx_writing::GraphField::input, name, dtype, &axes));
}

void GraphWriter::output(const std::string& name) {
  append(onnx_writing::value_info(onnx_writing::GraphField::output, name));
}

void GraphWriter::output(const std::string& name, DType dtype) {
  append(onnx_writing::value_info(onnx_writing::GraphField::output, name, dtype));
}

void GraphWriter::output(const std::string& name, DType dtype, const std::vector<AxisSpec>& axes) {
  append(onnx_writing::value_info(onnx_writing::GraphField::output, name, dtype, &axes));
}

void GraphWriter::initializer(const std::string& name, const HostArray& value) {
  append(
      bytes_field(onnx_writing::GraphField::initializer, tensor_message(as_stored(value, name))));
}

FunctionWriter::FunctionWriter(const std::string& domain, const std::string& name,
                               const ValueNames& inputs, const ValueNames& outputs,
                               const Attributes& defaults)
    : NodeWriter(onnx_writing::FunctionField::node) {
  using namespace onnx_writing;
  append(bytes_field(FunctionField::name, name) + bytes_field(FunctionField::domain, domain) +
         name_list(FunctionField::input, inputs) + name_list(FunctionField::output, outputs) +
         attribute_list(FunctionField::attribute_default, defaults));
}

void FunctionWriter::import_opset(const std::string& domain, std::int64_t version) {
  append(onnx_writing::opset_import(onnx_writing::FunctionField::opset_import, domain, version));
}

ModelWriter::ModelWriter(std::int64_t opset) {
  import_opset("", opset);
}

void ModelWriter::import_opset(const std::string& domain, std::int64_t version) {
  model_fields_ +=
      onnx_writing::opset_import(onnx_writing::ModelField::opset_import, domain, version);
}

void ModelWriter::function(const FunctionWriter& function) {
  model_fields_ += bytes_field(onnx_writing::ModelField::function, function.message());
}

std::string ModelWriter::encoded() const {
  using namespace onnx_writing;
  return integer_field(ModelField::ir_version, ir_version) +
         bytes_field(ModelField::graph, message()) + model_fields_;
}

SharedBytes ModelWriter::bytes() const {
  return bytes_of(encoded());
}

std::filesystem::path ModelWriter::save(const std::filesystem::path& path) const {
  std::ofstream file(path, std::ios::binary);
  if (!(file << encoded()).flush()) {
    throw std::runtime_error("cannot write " + path.string());
  }
  return path;
}

}  // namespace cuactor::test
