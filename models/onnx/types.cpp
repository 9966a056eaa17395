#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/onnx/types.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype{};
};

/// By ONNX's number.
constexpr std::array<ElementType, 29> element_types{{
    {"UNDEFINED"},
    {"FLOAT", DType::f32},
    {"UINT8", DType::u8},
    {"INT8", DType::i8},
    {"UINT16"},
    {"INT16"},
    {"INT32", DType::i32},
    {"INT64", DType::i64},
    {"STRING"},
    {"BOOL", DType::boolean},
    {"FLOAT16", DType::f16},
    {"DOUBLE", DType::f64},
    {"UINT32", DType::u32},
    {"UINT64"},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DType::bf16},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4"},
    {"INT4"},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2"},
    {"INT2"},
    {"FLOAT6E2M3"},
    {"FLOAT6E3M2"},
}};

/// Null for a number that is newer than the list.
const ElementType* find_element_type(std::int64_t number) {
  const bool is_listed = number >= 0 && number < std::ssize(element_types);
  return is_listed ? &element_types[static_cast<std::size_t>(number)] : nullptr;
}

std::string element_type_name(std::int64_t number) {
  const ElementType* type = find_element_type(number);
  return type == nullptr ? fmt::format("number {}", number) : std::string(type->name);
}

Axis read_axis(std::string_view message) {
  Axis axis;
  for (Fields field(message); field.next();) {
    if (field.name<DimField>() == DimField::value) {
      axis = field.integer() < 0 ? Axis{} : Axis{.size = field.integer()};
    } else if (field.name<DimField>() == DimField::name) {
      // Axes that share a name have the same size, but these only say that the size is unknown.
      const std::string_view name = field.bytes();
      axis =
          name == "?" || name == "-1" || name == "None" ? Axis{} : Axis{.name = std::string(name)};
    }
  }
  return axis;
}

std::optional<std::vector<Axis>> read_axes(std::string_view shape, std::string_view place,
                                           Reading& reading) {
  std::vector<Axis> axes;
  for (Fields field(shape); field.next();) {
    if (field.name<ShapeField>() == ShapeField::dim) {
      reading.entries.take();
      axes.push_back(read_axis(field.bytes()));
      if (!is_supported_rank(axes.size(), place, reading)) {
        return std::nullopt;
      }
    }
  }
  return axes;
}

/// Fills in all of `info` but its name. False if there is no dtype.
bool read_tensor_type(std::string_view message, std::string_view place, TensorInfo& info,
                      Reading& reading) {
  std::int64_t number = 0;
  std::optional<std::string_view> shape;
  for (Fields field(message); field.next();) {
    if (field.name<TensorTypeField>() == TensorTypeField::element_type) {
      number = field.integer();
    } else if (field.name<TensorTypeField>() == TensorTypeField::shape) {
      field.store_once(shape);
    }
  }
  if (number == 0) {
    return false;
  }
  if (const std::optional<DType> dtype = supported_dtype(number, place, reading)) {
    info.dtype = *dtype;
    info.axes = shape ? read_axes(*shape, place, reading) : std::nullopt;
  }
  return true;
}

/// Null for a tensor, and for a field that is no kind of type.
const char* reason_against(TypeField kind) {
  switch (kind) {
    case TypeField::sequence:
      return "is a sequence";
    case TypeField::map:
      return "is a map";
    case TypeField::opaque:
      return "has an opaque type";
    case TypeField::sparse_tensor:
      return "is a sparse tensor";
    case TypeField::optional:
      return "is an optional";
    default:
      return nullptr;
  }
}

}  // namespace

std::optional<DType> supported_dtype(std::int64_t number, std::string_view place,
                                     Reading& reading) {
  const ElementType* type = find_element_type(number);
  if (type != nullptr && type->dtype) {
    return type->dtype;
  }
  const std::string name = element_type_name(number);
  reading.unsupported.add(place, name == "STRING" ? "holds strings" : "has the dtype " + name);
  return std::nullopt;
}

bool is_supported_rank(std::size_t rank, std::string_view place, Reading& reading) {
  if (rank > max_rank) {
    reading.unsupported.add(place, fmt::format("has more than {} axes", max_rank));
  }
  return rank <= max_rank;
}

std::optional<TensorInfo> read_value_info(std::string_view message, const char* role,
                                          Reading& reading) {
  TensorInfo info{.name = std::string(text_in(message, ValueInfoField::name))};
  const std::string place = fmt::format("the {} {}", role, printable_name(info.name));
  for (Fields field(text_in(message, ValueInfoField::type)); field.next();) {
    if (const char* reason = reason_against(field.name<TypeField>())) {
      reading.unsupported.add(place, reason);
      return info;
    }
    if (field.name<TypeField>() == TypeField::tensor &&
        read_tensor_type(field.bytes(), place, info, reading)) {
      return info;
    }
  }
  return std::nullopt;
}

}  // namespace cuactor::detail::onnx

namespace cuactor::detail::ir {

Result<DType> dtype_from_onnx(std::int64_t number) {
  const onnx::ElementType* type = onnx::find_element_type(number);
  if (type == nullptr || !type->dtype) {
    return failure(ErrorCode::unsupported, "cuactor lacks the dtype {}",
                   onnx::element_type_name(number));
  }
  return *type->dtype;
}

std::int64_t onnx_number_of(DType dtype) {
  const auto* found =
      std::ranges::find(onnx::element_types, std::optional(dtype), &onnx::ElementType::dtype);
  return found - onnx::element_types.begin();
}

}  // namespace cuactor::detail::ir
