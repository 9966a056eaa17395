#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <set>

#include <fmt/ranges.h>

#include "failure.hpp"
#include "npy_header.hpp"

namespace run {
namespace {

using cuactor::DType;

constexpr std::string_view npy_signature = "\x93NUMPY";

struct NumpyType {
  DType dtype;
  std::string_view code;
  std::string_view name;
};

/// An array of ml_dtypes' bfloat16 is saved as "V2": two bytes of no type.
constexpr std::array<NumpyType, 10> numpy_types{{{DType::f32, "f4", "float32"},
                                                 {DType::f64, "f8", "float64"},
                                                 {DType::f16, "f2", "float16"},
                                                 {DType::bf16, "V2", "float32"},
                                                 {DType::i8, "i1", "int8"},
                                                 {DType::u8, "u1", "uint8"},
                                                 {DType::i32, "i4", "int32"},
                                                 {DType::u32, "u4", "uint32"},
                                                 {DType::i64, "i8", "int64"},
                                                 {DType::boolean, "b1", "bool_"}}};

const NumpyType& numpy_type(DType dtype) {
  return *std::ranges::find(numpy_types, dtype, &NumpyType::dtype);
}

/// Reads the few Python literals that a header holds, from left to right.
class Literals {
 public:
  explicit Literals(std::string_view text) : text_(text) {}

  /// Passes over the token if it comes next.
  bool accept(std::string_view token) {
    skip_spaces();
    const bool is_next = text_.starts_with(token);
    text_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }
  void expect(std::string_view token) { require(accept(token)); }
  void require(bool condition) const {
    if (!condition) {
      fail("its header is damaged, at '{}'", cuactor::printable_name(text_.substr(0, 20)));
    }
  }

  /// Calls `item` for each item of a dictionary or tuple that has begun.
  template <class Item>
  void items_until(std::string_view end, Item item) {
    while (!accept(end)) {
      item();
      if (!accept(",")) {
        return expect(end);
      }
    }
  }

  std::string_view string() {
    const bool is_single = accept("'");
    require(is_single || accept("\""));
    const std::size_t size = text_.find(is_single ? '\'' : '"');
    require(size != std::string_view::npos);
    const std::string_view content = text_.substr(0, size);
    text_.remove_prefix(size + 1);
    return content;
  }

  bool boolean() {
    const bool value = accept("True");
    require(value || accept("False"));
    return value;
  }

  std::int64_t size() {
    skip_spaces();
    std::int64_t value = 0;
    const char* begin = text_.data();
    const auto [stop, problem] = std::from_chars(begin, begin + text_.size(), value);
    require(problem == std::errc() && value >= 0);
    text_.remove_prefix(static_cast<std::size_t>(stop - begin));
    accept("L");  // Python 2's long integer
    return value;
  }

 private:
  void skip_spaces() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  std::string_view text_;
};

void parse_descr(Literals& literals, NpyHeader& header) {
  if (literals.accept("[")) {
    fail("holds records with named fields; save one field, as in array['name']");
  }
  const std::string_view descr = literals.string();
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    fail("holds pickled Python objects, as from rows of unequal lengths, and not numbers");
  }
  const auto type = std::ranges::find(numpy_types, code, &NumpyType::code);
  if (type == numpy_types.end()) {
    fail("holds NumPy's dtype '{}', which cuactor does not have; convert it with astype",
         cuactor::printable_name(descr));
  }
  header.dtype = type->dtype;
  header.is_big_endian = descr.starts_with('>');
}

void parse_shape(Literals& literals, NpyHeader& header) {
  literals.expect("(");
  literals.items_until(")", [&] {
    if (header.shape.size() == cuactor::max_rank) {
      fail("has more than {} axes, which is the limit", cuactor::max_rank);
    }
    header.shape.push_back(literals.size());
  });
}

NpyHeader parse_dictionary(std::string_view text) {
  NpyHeader header;
  Literals literals(text);
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  literals.expect("{");
  literals.items_until("}", [&] {
    const std::string_view key = literals.string();
    literals.require(missing.erase(key) == 1);
    literals.expect(":");
    if (key == "descr") {
      parse_descr(literals, header);
    } else if (key == "shape") {
      parse_shape(literals, header);
    } else {
      header.is_fortran_order = literals.boolean();
    }
  });
  if (!missing.empty()) {
    fail("its header is damaged: it has no '{}'", *missing.begin());
  }
  return header;
}

void check_signature(std::string_view file) {
  if (file.starts_with("PK")) {
    fail("is a ZIP archive, such as an .npz file; save each array by itself with numpy.save");
  }
  const std::string_view start = file.substr(0, npy_signature.size());
  if (start.empty() || !npy_signature.starts_with(start)) {
    fail("{}", cuactor::describe_wrong_file(file.substr(0, 64), "a .npy file from numpy.save"));
  }
}

}  // namespace

NpyHeader parse_npy_header(std::string_view file) {
  check_signature(file);
  std::size_t position = npy_signature.size();
  const auto take = [&](std::size_t count) {
    if (file.size() < position + count) {
      fail("is cut off: it ends after {} bytes, in its header", file.size());
    }
    position += count;
    return file.substr(position - count, count);
  };
  const auto take_number = [&](std::size_t bytes) {
    std::size_t number = 0;
    for (std::size_t index = 0; index < bytes; ++index) {
      number |= std::size_t{static_cast<unsigned char>(take(1)[0])} << (8 * index);
    }
    return number;
  };
  const std::size_t major = take_number(1);
  const std::size_t minor = take_number(1);
  if (major < 1 || major > 3 || minor != 0) {
    fail("has the format version {}.{}, and only 1.0, 2.0 and 3.0 are known", major, minor);
  }
  NpyHeader header = parse_dictionary(take(take_number(major == 1 ? 2 : 4)));
  header.size = position;
  return header;
}

std::string format_npy_header(DType dtype, const cuactor::Dims& shape) {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(dtype) == 1 ? '|' : '<', numpy_type(dtype).code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes, after the version, the length and a newline.
  text.append(63 - (npy_signature.size() + 4 + text.size()) % 64, ' ');
  text += '\n';
  const std::string numbers{1, 0, static_cast<char>(text.size() % 256),
                            static_cast<char>(text.size() / 256)};
  return std::string(npy_signature) + numbers + text;
}

std::string_view numpy_name(DType dtype) {
  return numpy_type(dtype).name;
}

}  // namespace run
