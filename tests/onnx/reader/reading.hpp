#pragma once

// What the reader's tests share.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models/onnx/reader.hpp>

#include "onnx/onnx_writer.hpp"
#include "support/fixture.hpp"

namespace cuactor::test::reading {

namespace ir = detail::ir;
using namespace detail::ir;
using namespace detail::onnx;
using Strings = std::vector<std::string>;

inline Result<ModelFile> read_encoded(std::string_view file, const ReadLimits& limits = {}) {
  return read_onnx(bytes_of(file), "m.onnx", std::nullopt, limits);
}

/// Throws, and so fails the test, if the model is rejected.
inline ModelFile read_valid(const ModelWriter& model) {
  return read_encoded(model.encoded()).value();
}

inline void check_rejected(const ModelWriter& model, std::string_view cause,
                           const ReadLimits& limits = {}) {
  const Result<ModelFile> result = read_encoded(model.encoded(), limits);
  check_error(result, ErrorCode::invalid_argument, cause);
  CHECK((!result && result.error().message.starts_with("m.onnx: ")));
}

/// A value that is left out is "-".
inline Strings names_of(const ModelFile& model, const std::vector<ValueId>& values) {
  Strings names;
  for (const ValueId value : values) {
    names.push_back(value == no_value ? "-" : model.value_names.at(value));
  }
  return names;
}

/// Each node as in "Add a b > c".
inline Strings lines_of(const ModelFile& model, const ir::Graph& graph) {
  Strings lines;
  for (const Node& node : graph.nodes) {
    std::string& line = lines.emplace_back(node.type);
    for (const std::string& name : names_of(model, node.inputs)) {
      line += ' ' + name;
    }
    line += " >";
    for (const std::string& name : names_of(model, node.outputs)) {
      line += ' ' + name;
    }
  }
  return lines;
}

inline StoredTensor initializer_named(const ModelFile& model, const std::string& name) {
  const auto found = std::ranges::find(model.value_names, name);
  return model.initializers.at(static_cast<ValueId>(found - model.value_names.begin()));
}

inline std::vector<double> reals_of(const StoredTensor& tensor) {
  const auto bytes = tensor.bytes.view();
  return HostArray(tensor.dtype, tensor.shape, {bytes.begin(), bytes.end()}).to_reals();
}

template <class T>
std::string raw_bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// A tensor's message, but for its data.
inline std::string tensor_header(const std::string& name, std::int64_t data_type,
                                 const std::vector<std::int64_t>& dims) {
  std::string fields =
      bytes_field(TensorField::name, name) + integer_field(TensorField::data_type, data_type);
  for (const std::int64_t size : dims) {
    fields += integer_field(TensorField::dims, size);
  }
  return fields;
}

inline std::string tensor_header(const std::string& name, DType dtype,
                                 const std::vector<std::int64_t>& dims) {
  return tensor_header(name, onnx_number_of(dtype), dims);
}

/// The fields of a tensor whose data is in another file. An empty string leaves its key out.
inline std::string external_fields(const std::string& location, const std::string& offset = {},
                                   const std::string& length = {}) {
  const auto entry = [](const char* key, const std::string& value) {
    return value.empty()
               ? ""
               : bytes_field(TensorField::external_data, bytes_field(EntryField::key, key) +
                                                             bytes_field(EntryField::value, value));
  };
  return integer_field(TensorField::data_location, 1) + entry("location", location) +
         entry("offset", offset) + entry("length", length);
}

inline std::string sparse_message(const HostArray& values, const HostArray& indices,
                                  const Dims& shape) {
  std::string fields = bytes_field(SparseField::values, tensor_message(as_stored(values, "w"))) +
                       bytes_field(SparseField::indices, tensor_message(as_stored(indices)));
  for (const std::int64_t size : shape) {
    fields += integer_field(SparseField::dims, size);
  }
  return fields;
}

/// For `NodeExtras::fields`.
inline std::string attribute_field(const std::string& name, const std::string& fields) {
  return bytes_field(NodeField::attribute, bytes_field(AttributeField::name, name) + fields);
}

inline std::string kind_field(AttributeKind kind) {
  return integer_field(AttributeField::kind, static_cast<std::int64_t>(kind));
}

/// Integers as the content of one packed field.
inline std::string packed(const std::vector<std::int64_t>& values) {
  std::string varints;
  for (const std::int64_t value : values) {
    varints += integer_field(1, value).substr(1);
  }
  return varints;
}

/// A model with nothing but an initializer of this message.
inline ModelWriter holding(const std::string& tensor, GraphField field = GraphField::initializer) {
  ModelWriter model;
  model.append(bytes_field(field, tensor));
  return model;
}

}  // namespace cuactor::test::reading
