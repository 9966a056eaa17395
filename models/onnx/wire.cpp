#include <cstring>

#include <protozero/pbf_reader.hpp>

#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

using protozero::pbf_wire_type;

bool has_wire_type(std::uint32_t actual, pbf_wire_type wanted) {
  return actual == static_cast<std::uint32_t>(wanted);
}

}  // namespace

bool Fields::next() {
  start_ = rest_.data();
  try {
    protozero::pbf_reader reader(rest_.data(), rest_.size());
    if (!reader.next()) {
      return false;
    }
    number_ = reader.tag();
    wire_type_ = static_cast<std::uint32_t>(reader.wire_type());
    protozero::data_view payload = reader.data();
    if (reader.has_wire_type(pbf_wire_type::length_delimited)) {
      payload = reader.get_view();
    } else {
      reader.skip();
      payload = {payload.data(), payload.size() - reader.length()};
    }
    payload_ = {payload.data(), payload.size()};
    rest_.remove_prefix(rest_.size() - reader.length());
    return true;
  } catch (const protozero::end_of_buffer_exception&) {
    throw WireError("a field reaches past the end of its message", start_, true);
  } catch (const protozero::exception&) {
    throw WireError("these bytes are no protobuf field", start_);
  }
}

std::int64_t Fields::integer() const {
  require(has_wire_type(wire_type_, pbf_wire_type::varint));
  std::string_view varint = payload_;
  return take_varint(varint);
}

float Fields::real() const {
  require(has_wire_type(wire_type_, pbf_wire_type::fixed32));
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof(value));
  return value;
}

std::string_view Fields::bytes() const {
  require(has_wire_type(wire_type_, pbf_wire_type::length_delimited));
  return payload_;
}

void Fields::store_once(std::optional<std::string_view>& message) const {
  if (message) {
    throw WireError("a field that must be single is repeated", start_);
  }
  message = bytes();
}

std::string_view Fields::varints() const {
  return has_wire_type(wire_type_, pbf_wire_type::varint) ? payload_ : bytes();
}

void Fields::append_integers(std::vector<std::int64_t>& list) const {
  for (std::string_view rest = varints(); !rest.empty();) {
    list.push_back(take_varint(rest));
  }
}

std::string_view Fields::fixed(std::size_t width) const {
  const pbf_wire_type single = width == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64;
  require(has_wire_type(wire_type_, single) || bytes().size() % width == 0);
  return payload_;
}

void Fields::require(bool has_right_type) const {
  if (!has_right_type) {
    throw WireError("a field has another type than ONNX gives it", start_);
  }
}

std::int64_t take_varint(std::string_view& varints) {
  const char* const start = varints.data();
  const char* position = start;
  try {
    const std::uint64_t value = protozero::decode_varint(&position, start + varints.size());
    varints.remove_prefix(static_cast<std::size_t>(position - start));
    return static_cast<std::int64_t>(value);
  } catch (const protozero::exception&) {
    throw WireError("an integer does not end", start);
  }
}

}  // namespace cuactor::detail::onnx
