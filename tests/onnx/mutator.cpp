#include <array>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include <protozero/pbf_reader.hpp>

#include "onnx/mutator.hpp"
#include "onnx/node_cases.hpp"
#include "onnx/onnx_writer.hpp"

namespace cuactor::test {
namespace mutating {

constexpr int deepest_learnt = 12;

struct Field {
  std::uint32_t number = 0;
  /// With its tag.
  std::string encoded{};
  std::optional<std::string_view> bytes{};
  std::optional<std::int64_t> integer{};
};

/// Empty if it is no message.
std::vector<Field> split(std::string_view message) {
  std::vector<Field> fields;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
      Field& field = fields.emplace_back();
      field.number = reader.tag();
      if (reader.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
        const protozero::data_view bytes = reader.get_view();
        field.bytes = {bytes.data(), bytes.size()};
      } else if (reader.has_wire_type(protozero::pbf_wire_type::varint)) {
        field.integer = reader.get_int64();
      } else {
        reader.skip();
      }
      field.encoded.assign(start, reader.data().data());
    }
  } catch (const protozero::exception&) {
    fields.clear();
  }
  return fields;
}

std::uint32_t inside(std::uint32_t place, const Field& field) {
  return ((place & 0xFFU) << 8U) | (field.number & 0xFFU);
}

}  // namespace mutating

void Mutator::learn(std::string_view message, Place place, int depth) {
  for (const mutating::Field& field : mutating::split(message)) {
    known_fields_[place].push_back(field.encoded);
    if (field.bytes && depth < mutating::deepest_learnt) {
      learn(*field.bytes, inside(place, field), depth + 1);
    }
  }
}

std::string Mutator::mutant(std::string file) {
  for (std::size_t changes = 1 + below(3); changes > 0; --changes) {
    file = below(30) == 0 ? change_bytes(file) : change_message(file, 0);
  }
  return file;
}

std::string Mutator::change_message(std::string_view message, Place place) {
  std::vector<mutating::Field> fields = mutating::split(message);
  if (fields.empty()) {
    return change_bytes(std::string(message));
  }
  // The longer of two, since a long field has more inside.
  mutating::Field& first = fields[below(fields.size())];
  mutating::Field& second = fields[below(fields.size())];
  mutating::Field& field = first.encoded.size() >= second.encoded.size() ? first : second;
  const std::vector<std::string>& known = known_fields_[place];
  const std::string other = known.empty() ? "" : known[below(known.size())];
  const std::size_t choice = below(20);
  if (choice == 0) {
    field.encoded.clear();
  } else if (choice == 1) {
    field.encoded += std::string(field.encoded);
  } else if (choice == 2) {
    std::swap(first, second);
  } else if (choice == 3) {
    field.encoded += other;
  } else if (choice == 4) {
    field.encoded = other;
  } else if (field.bytes) {
    field.encoded = bytes_field(field.number, change_message(*field.bytes, inside(place, field)));
  } else if (field.integer) {
    field.encoded = integer_field(field.number, awkward_integer(*field.integer));
  } else {
    using Limits = std::numeric_limits<float>;
    const std::array reals{0.0F, -1.0F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
    field.encoded = real_field(field.number, reals[below(reals.size())]);
  }
  std::string changed;
  for (const mutating::Field& each : fields) {
    changed += each.encoded;
  }
  return changed;
}

std::string Mutator::change_bytes(std::string bytes) {
  const std::size_t at = below(bytes.size() + 1);
  const std::size_t choice = below(5);
  if (choice == 0) {
    bytes.resize(at);
  } else if (choice == 1 || at == bytes.size()) {
    bytes.insert(at, 1, static_cast<char>(below(256)));
  } else if (choice == 2 || bytes.size() % sizeof(std::int64_t) != 0) {
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << below(8)));
  } else {
    // It may be the raw data of axes or of a shape.
    const std::int64_t value = awkward_integer(0);
    std::memcpy(&bytes[at - (at % sizeof(value))], &value, sizeof(value));
  }
  return bytes;
}

std::int64_t Mutator::awkward_integer(std::int64_t old) {
  const std::array<std::int64_t, 10> edges{0,         -1,        256,       65536,     INT32_MAX,
                                           INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};
  const auto small = static_cast<std::int64_t>(below(25));
  const std::size_t choice = below(3);
  return choice == 0 ? edges[below(edges.size())] : choice == 1 ? small - 6 : old ^ (small % 4);
}

std::size_t mutant_count(std::size_t usual) {
  const std::string factor = environment_setting("CUACTOR_FUZZ");
  return factor.empty() ? usual : usual * std::stoul(factor);
}

}  // namespace cuactor::test
