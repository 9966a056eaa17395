#pragma once

// The numbers that ONNX gives to the fields of its protobuf messages. The reader skips all others.

#include <cstdint>

namespace cuactor::detail::onnx {

enum class ModelField : std::uint32_t {
  ir_version = 1,
  graph = 7,
  opset_import = 8,
  function = 25,
};

enum class OpsetField : std::uint32_t { domain = 1, version = 2 };

enum class FunctionField : std::uint32_t {
  name = 1,
  input = 4,
  output = 5,
  node = 7,
  opset_import = 9,
  domain = 10,
  attribute_default = 11,
  overload = 13,
};

enum class GraphField : std::uint32_t {
  node = 1,
  name = 2,
  initializer = 5,
  input = 11,
  output = 12,
  sparse_initializer = 15,
};

enum class NodeField : std::uint32_t {
  input = 1,
  output = 2,
  name = 3,
  type = 4,
  attribute = 5,
  domain = 7,
  overload = 8,
};

enum class AttributeField : std::uint32_t {
  name = 1,
  real = 2,
  integer = 3,
  text = 4,
  tensor = 5,
  graph = 6,
  reals = 7,
  integers = 8,
  texts = 9,
  tensors = 10,
  graphs = 11,
  type_proto = 14,
  type_protos = 15,
  kind = 20,
  reference = 21,
  sparse_tensor = 22,
  sparse_tensors = 23,
};

/// The values of `AttributeField::kind`, which says which field holds the attribute's value.
enum class AttributeKind : std::int64_t {
  undefined,
  real,
  integer,
  text,
  tensor,
  graph,
  reals,
  integers,
  texts,
  tensors,
  graphs,
  sparse_tensor,
  sparse_tensors,
  type_proto,
  type_protos,
};

enum class TensorField : std::uint32_t {
  dims = 1,
  data_type = 2,
  segment = 3,
  float_data = 4,
  int32_data = 5,
  int64_data = 7,
  name = 8,
  raw_data = 9,
  double_data = 10,
  uint64_data = 11,
  external_data = 13,
  data_location = 14,
};

enum class EntryField : std::uint32_t { key = 1, value = 2 };
enum class SparseField : std::uint32_t { values = 1, indices = 2, dims = 3 };
enum class ValueInfoField : std::uint32_t { name = 1, type = 2 };

enum class TypeField : std::uint32_t {
  tensor = 1,
  sequence = 4,
  map = 5,
  opaque = 7,
  sparse_tensor = 8,
  optional = 9,
};

enum class TensorTypeField : std::uint32_t { element_type = 1, shape = 2 };
enum class ShapeField : std::uint32_t { dim = 1 };
enum class DimField : std::uint32_t { value = 1, name = 2 };

}  // namespace cuactor::detail::onnx
