#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/attribute_values.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/tensors.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

struct KindRow {
  AttributeKind kind;
  AttributeField field;
  /// Set for the kinds that `Attributes` cannot hold.
  const char* reason = nullptr;
};

constexpr std::array<KindRow, 14> attribute_kinds{{
    {AttributeKind::real, AttributeField::real},
    {AttributeKind::integer, AttributeField::integer},
    {AttributeKind::text, AttributeField::text},
    {AttributeKind::tensor, AttributeField::tensor},
    {AttributeKind::graph, AttributeField::graph},
    {AttributeKind::reals, AttributeField::reals},
    {AttributeKind::integers, AttributeField::integers},
    {AttributeKind::texts, AttributeField::texts},
    {AttributeKind::sparse_tensor, AttributeField::sparse_tensor},
    {AttributeKind::tensors, AttributeField::tensors, "is a list of tensors"},
    {AttributeKind::graphs, AttributeField::graphs, "is a list of graphs"},
    {AttributeKind::sparse_tensors, AttributeField::sparse_tensors, "is a list of sparse tensors"},
    {AttributeKind::type_proto, AttributeField::type_proto, "is a type"},
    {AttributeKind::type_protos, AttributeField::type_protos, "is a list of types"},
}};

/// Null for a kind that is newer than the list. Old files do not state the kind, so there the one
/// field that has a value tells it.
const KindRow* kind_of_attribute(std::string_view message, const std::string& place) {
  AttributeKind stated = AttributeKind::undefined;
  std::vector<const KindRow*> present;
  for (Fields field(message); field.next();) {
    const auto name = field.name<AttributeField>();
    const auto* row = std::ranges::find(attribute_kinds, name, &KindRow::field);
    if (name == AttributeField::kind) {
      stated = static_cast<AttributeKind>(field.integer());
    } else if (row != attribute_kinds.end() && std::ranges::count(present, row) == 0) {
      present.push_back(row);
    }
  }
  if (stated == AttributeKind::undefined) {
    if (present.size() != 1) {
      reject("{} has no type, and {}", place, present.empty() ? "no value" : "several values");
    }
    return present.front();
  }
  const auto* row = std::ranges::find(attribute_kinds, stated, &KindRow::kind);
  if (row == attribute_kinds.end()) {
    return nullptr;
  }
  // Some writers leave out a value that is zero or empty.
  if (!present.empty() && std::ranges::count(present, row) == 0) {
    reject("{} has a value of another type than it states", place);
  }
  return row;
}

void append_reals(std::string_view floats, std::vector<double>& list) {
  for (; !floats.empty(); floats.remove_prefix(sizeof(float))) {
    float value = 0;
    std::memcpy(&value, floats.data(), sizeof(value));
    list.push_back(value);
  }
}

/// What the fields of one kind add up to. Only the member for that kind is set.
struct AttributeParts {
  double real = 0;
  std::int64_t integer = 0;
  std::vector<double> reals{};
  std::vector<std::int64_t> integers{};
  std::vector<std::string> texts{};
  /// A string, a tensor or a graph.
  std::optional<std::string_view> bytes{};
};

AttributeParts gather_attribute(std::string_view message, AttributeField name, Reading& reading) {
  AttributeParts parts;
  for (Fields field(message); field.next();) {
    if (field.name<AttributeField>() != name) {
      continue;
    }
    if (name == AttributeField::real) {
      parts.real = field.real();
    } else if (name == AttributeField::integer) {
      parts.integer = field.integer();
    } else if (name == AttributeField::reals) {
      append_reals(field.fixed(sizeof(float)), parts.reals);
    } else if (name == AttributeField::integers) {
      field.append_integers(parts.integers);
    } else if (name == AttributeField::texts) {
      reading.entries.take();
      parts.texts.emplace_back(field.bytes());
    } else {
      field.store_once(parts.bytes);
    }
  }
  return parts;
}

template <Element T>
StoredTensor listed_constant(const std::vector<T>& values, bool is_list) {
  const auto bytes = std::as_bytes(std::span(values));
  return {.dtype = dtype_of<T>,
          .shape = is_list ? Dims{std::ssize(values)} : Dims{},
          .bytes = SharedBytes(std::vector<std::byte>(bytes.begin(), bytes.end()))};
}

/// Nothing if `name` is no attribute of `Constant` that holds numbers.
std::optional<StoredTensor> constant_from(const Attributes& attributes, const std::string& name) {
  if (name == "value" || name == "sparse_value") {
    return attributes.tensor(name);
  }
  if (name == "value_int") {
    return listed_constant(std::vector{attributes.integer(name)}, false);
  }
  if (name == "value_ints") {
    return listed_constant(attributes.integers(name), true);
  }
  if (name == "value_float") {
    return listed_constant(std::vector{static_cast<float>(attributes.real(name))}, false);
  }
  if (name == "value_floats") {
    const std::vector<double> reals = attributes.reals(name);
    return listed_constant(std::vector<float>(reals.begin(), reals.end()), true);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Attributes::Value> read_attribute_value(std::string_view message,
                                                      const std::string& place, Reading& reading,
                                                      const SubgraphReader& read_subgraph) {
  const KindRow* row = kind_of_attribute(message, place);
  if (row == nullptr || row->reason != nullptr) {
    reading.unsupported.add(place, row == nullptr ? "has an unknown type" : row->reason);
    return std::nullopt;
  }
  AttributeParts parts = gather_attribute(message, row->field, reading);
  const std::string_view bytes = parts.bytes.value_or("");
  switch (row->kind) {
    case AttributeKind::real:
      return parts.real;
    case AttributeKind::integer:
      return parts.integer;
    case AttributeKind::text:
      return std::string(bytes);
    case AttributeKind::reals:
      return std::move(parts.reals);
    case AttributeKind::integers:
      return std::move(parts.integers);
    case AttributeKind::texts:
      return std::move(parts.texts);
    case AttributeKind::graph:
      return read_subgraph(bytes);
    default:
      break;
  }
  const auto read = row->kind == AttributeKind::tensor ? read_tensor : read_sparse_tensor;
  StoredTensor tensor = read(bytes, place, reading).value_or(placeholder());
  tensor.name = place;
  return tensor;
}

StoredTensor constant_of(const ir::Node& node, Reading& reading) {
  const Attributes::Map& attributes = node.attributes.all();
  if (!node.inputs.empty() || node.outputs.size() != 1 || attributes.size() != 1) {
    reject("{} must have no input, one output and one value, but has {}, {} and {}", describe(node),
           node.inputs.size(), node.outputs.size(), attributes.size());
  }
  const std::string& name = attributes.begin()->first;
  try {
    if (std::optional<StoredTensor> tensor = constant_from(node.attributes, name)) {
      return std::move(*tensor);
    }
  } catch (const Exception& exception) {
    throw Exception(within(describe(node), exception.error()));
  }
  reading.unsupported.add(describe(node),
                          name == "value_string" || name == "value_strings"
                              ? "holds strings"
                              : "has the unknown attribute " + printable_name(name));
  return placeholder();
}

}  // namespace cuactor::detail::onnx
