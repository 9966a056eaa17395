#include <bit>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/messages/transfer/transfer.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/tensors.hpp>
#include <cuactor/models/onnx/types.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

// The file's bytes are used as they are.
static_assert(std::endian::native == std::endian::little);

/// All of a tensor's message but the typed fields, whose meaning depends on the dtype.
struct TensorProto {
  std::vector<std::int64_t> dims{};
  std::int64_t data_type = 0;
  bool is_segment = false;
  bool is_external = false;
  std::string_view raw_data{};
  ExternalPlace external{};
};

void read_external_entry(std::string_view entry, ExternalPlace& place) {
  const std::string_view key = text_in(entry, EntryField::key);
  const std::string_view value = text_in(entry, EntryField::value);
  if (key == "location") {
    place.location = value;
  } else if (key == "offset") {
    place.offset = value;
  } else if (key == "length") {
    place.length = value;
  }
}

TensorProto parse_tensor(std::string_view message) {
  TensorProto tensor;
  for (Fields field(message); field.next();) {
    switch (field.name<TensorField>()) {
      case TensorField::dims:
        field.append_integers(tensor.dims);
        break;
      case TensorField::data_type:
        tensor.data_type = field.integer();
        break;
      case TensorField::segment:
        tensor.is_segment = true;
        break;
      case TensorField::raw_data:
        tensor.raw_data = field.bytes();
        break;
      case TensorField::external_data:
        read_external_entry(field.bytes(), tensor.external);
        break;
      case TensorField::data_location:
        tensor.is_external = field.integer() != 0;
        break;
      default:
        break;
    }
  }
  return tensor;
}

/// The field that lists a tensor's elements if they are not in raw_data.
TensorField typed_field_of(DType dtype) {
  switch (dtype) {
    case DType::f32:
      return TensorField::float_data;
    case DType::f64:
      return TensorField::double_data;
    case DType::i64:
      return TensorField::int64_data;
    case DType::u32:
      return TensorField::uint64_data;
    default:
      return TensorField::int32_data;  // f16 and bf16 as their bits
  }
}

/// Floating numbers are stored as in memory, so a single packed field needs no copy.
SharedBytes read_float_fields(std::string_view message, DType dtype, const Reading& reading) {
  std::string_view first;
  std::vector<std::byte> joined;
  for (Fields field(message); field.next();) {
    if (field.name<TensorField>() != typed_field_of(dtype)) {
      continue;
    }
    if (first.empty()) {
      first = field.fixed(size_of(dtype));
      continue;
    }
    for (const std::string_view part : {joined.empty() ? first : "", field.fixed(size_of(dtype))}) {
      const auto bytes = std::as_bytes(std::span(part));
      joined.insert(joined.end(), bytes.begin(), bytes.end());
    }
  }
  return joined.empty() ? reading.share(first) : SharedBytes(std::move(joined));
}

/// Whether it has no more bits than an element, as a signed or an unsigned number.
bool fits_element(std::int64_t value, DType dtype) {
  const std::size_t bits = 8 * size_of(dtype);
  return bits == 64 ||
         (value >= -(std::int64_t{1} << (bits - 1)) && value < (std::int64_t{1} << bits));
}

SharedBytes read_integer_fields(std::string_view message, DType dtype, const std::string& place) {
  const TensorField name = typed_field_of(dtype);
  std::vector<std::byte> elements;
  for (Fields field(message); field.next();) {
    if (field.name<TensorField>() != name) {
      continue;
    }
    for (std::string_view rest = field.varints(); !rest.empty();) {
      std::int64_t value = take_varint(rest);
      if (name == TensorField::int32_data) {
        value = static_cast<std::int32_t>(value);
      }
      if (!fits_element(value, dtype)) {
        reject("{}: it lists {}, which is no {}", place, value, to_string(dtype));
      }
      const auto bytes = std::as_bytes(std::span(&value, 1)).first(size_of(dtype));
      elements.insert(elements.end(), bytes.begin(), bytes.end());
    }
  }
  return elements.empty() ? SharedBytes() : SharedBytes(std::move(elements));
}

}  // namespace

std::size_t bytes_needed(const Dims& shape, DType dtype, const std::string& place) {
  const Result<Layout> layout = packed_layout(shape, Format::row_major, dtype);
  if (!layout) {
    reject("{}: {}", place, layout.error().message);
  }
  return static_cast<std::size_t>(layout->count()) * size_of(dtype);
}

std::optional<StoredTensor> read_tensor(std::string_view message, const std::string& place,
                                        Reading& reading) {
  const TensorProto proto = parse_tensor(message);
  if (proto.data_type == 0) {
    reject("{} has no dtype", place);
  }
  if (proto.is_segment) {
    reading.unsupported.add(place, "is stored in segments");
    return std::nullopt;
  }
  const std::optional<DType> dtype = supported_dtype(proto.data_type, place, reading);
  if (!dtype || !is_supported_rank(proto.dims.size(), place, reading)) {
    return std::nullopt;
  }
  StoredTensor tensor{.dtype = *dtype, .shape = Dims(proto.dims)};
  const std::size_t needed = bytes_needed(tensor.shape, *dtype, place);
  tensor.bytes = *dtype == DType::f32 || *dtype == DType::f64
                     ? read_float_fields(message, *dtype, reading)
                     : read_integer_fields(message, *dtype, place);
  const int sources =
      int{tensor.bytes.size() > 0} + int{!proto.raw_data.empty()} + int{proto.is_external};
  if (sources > 1) {
    reject("{} has its data in more than one place", place);
  }
  if (proto.is_external) {
    const Result<SharedBytes> bytes = reading.external_data.find(proto.external, needed);
    if (!bytes) {
      throw Exception(within(place, bytes.error()));
    }
    tensor.bytes = *bytes;
  } else if (!proto.raw_data.empty()) {
    tensor.bytes = reading.share(proto.raw_data);
  }
  if (const Result<void> fits = check_byte_count(tensor.shape, *dtype, tensor.bytes.size());
      !fits) {
    throw Exception(within(place, fits.error()));
  }
  return tensor;
}

}  // namespace cuactor::detail::onnx
