// Pack and Unpack store small codes densely. A group of codes is the digits of one number, and the
// bits of those numbers are laid end to end and cut into words. So each operator is three
// conversions between numbers and their digits, along the rows of a matrix of i64.

#include <bit>
#include <numeric>
#include <utility>

#include <cuactor/messages/ops/elementwise/binary.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/messages/ops/shape/pad.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// A way to write a number with a fixed count of digits, the least significant first.
struct Digits {
  std::int64_t radix = 2;
  std::int64_t count = 1;

  /// The bits that such a number takes.
  [[nodiscard]] Digits as_bits() const {
    std::int64_t numbers = 1;
    for (std::int64_t digit = 0; digit < count; ++digit) {
      if (__builtin_mul_overflow(numbers, radix, &numbers)) {
        reject("radix {} to the power of group_size {} does not fit i64", radix, count);
      }
    }
    return {2, static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(numbers - 1)))};
  }
  /// How many numbers that many digits fill or begin.
  [[nodiscard]] std::int64_t numbers_for(std::int64_t digits) const {
    return (digits / count) + (digits % count != 0 ? 1 : 0);
  }
};

Digits codes_in_group(const Attributes& attributes) {
  if (attributes.has("bits")) {
    const std::int64_t bits = attributes.integer("bits");
    if (bits < 1 || bits > 8 || attributes.has("radix") || attributes.has("group_size")) {
      reject("bits is {}, but must be from 1 to 8, and come without radix and group_size", bits);
    }
    return {std::int64_t{1} << bits, 1};
  }
  const Digits codes{attributes.integer("radix"), attributes.integer("group_size")};
  if (codes.radix < 2 || codes.radix > 256 || codes.count < 1) {
    reject("radix is {} and group_size {}, but they must be from 2 to 256, and at least 1",
           codes.radix, codes.count);
  }
  return codes;
}

Digits bits_in_word(DType dtype) {
  if (dtype != DType::u8 && dtype != DType::u32) {
    reject("the words are {}, but must be u8 or u32", to_string(dtype));
  }
  return {2, dtype == DType::u8 ? 8 : 32};
}

DType packed_dtype_of(const Attributes& attributes) {
  return dtype_from_onnx(attributes.integer("output_type", onnx_number_of(DType::u8))).value();
}

void check_packing(const Node& node) {
  static_cast<void>(codes_in_group(node.attributes).as_bits());
  bits_in_word(packed_dtype_of(node.attributes));
}

AnyTensor place_values(OperatorCall& call, const Digits& digits) {
  std::vector<std::int64_t> values{1};
  while (std::ssize(values) < digits.count) {
    values.push_back(values.back() * digits.radix);
  }
  return uploaded(call, HostArray({digits.count}, std::move(values)));
}

/// Joins the digits in each row. The last number of a row may lack its high digits.
AnyTensor numbers_from_digits(OperatorCall& call, const AnyTensor& matrix, const Digits& digits) {
  const std::int64_t length = matrix.shape()[1];
  const std::int64_t numbers = digits.numbers_for(length);
  const AnyTensor whole =
      call.compute(Pad<Any>{.x = matrix, .after = {0, (numbers * digits.count) - length}});
  const AnyTensor terms =
      call.compute(Binary<Any>{.op = BinaryOp::multiply,
                               .a = whole.reshape({matrix.shape()[0], numbers, digits.count}),
                               .b = place_values(call, digits)});
  return call.compute(Reduce<Any>{.x = terms, .axes = {2}});
}

/// Puts the digits of each number in its place.
AnyTensor digits_of_numbers(OperatorCall& call, const AnyTensor& matrix, const Digits& digits) {
  const Dims& shape = matrix.shape();
  const AnyTensor shifted = call.compute(Binary<Any>{.op = BinaryOp::divide,
                                                     .a = matrix.reshape({shape[0], shape[1], 1}),
                                                     .b = place_values(call, digits)});
  call.send(Binary<Any>{.op = BinaryOp::mod, .a = shifted, .b = digits.radix, .y = shifted});
  return shifted.reshape({shape[0], shape[1] * digits.count});
}

/// The order that swaps the node's axis with the last one, and so undoes itself.
Dims packed_axis_last(const OperatorCall& call) {
  const std::size_t rank = call.shape(0).size();
  const std::size_t axis = axis_in(call.attributes().integer("axis", -1), rank);
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());
  return to_dims(order);
}

/// The input as a matrix of i64, whose rows run along the node's axis.
AnyTensor rows_of_packed_axis(OperatorCall& call) {
  const AnyTensor x = as_dtype(call, call.input(0).permute(packed_axis_last(call)), DType::i64);
  const std::size_t last = x.rank() - 1;
  return reshaped(call, x, {count_of(x.shape(), 0, last), x.shape()[last]});
}

/// The reverse, for rows of a new length.
void set_output_from_rows(OperatorCall& call, const AnyTensor& matrix, DType dtype) {
  const Dims order = packed_axis_last(call);
  Dims shape = call.input(0).permute(order).shape();
  shape[shape.size() - 1] = matrix.shape()[1];
  call.set_output(0, as_dtype(call, matrix, dtype).reshape(shape).permute(order));
}

void lower_pack(OperatorCall& call) {
  if (call.dtype(0) != DType::u8) {
    reject("the codes are {}, but must be u8", to_string(call.dtype(0)));
  }
  const Digits codes = codes_in_group(call.attributes());
  const DType dtype = packed_dtype_of(call.attributes());
  const AnyTensor groups = numbers_from_digits(call, rows_of_packed_axis(call), codes);
  const AnyTensor bits = digits_of_numbers(call, groups, codes.as_bits());
  set_output_from_rows(call, numbers_from_digits(call, bits, bits_in_word(dtype)), dtype);
}

void lower_unpack(OperatorCall& call) {
  const Digits codes = codes_in_group(call.attributes());
  const Digits group = codes.as_bits();
  const Digits word = bits_in_word(call.dtype(0));
  const Scalar count = scalar_input(call, 1);
  if (!count.is_integer() || count.integer() < 0) {
    reject("count is {}, but must be an integer of at least 0", count.real());
  }
  const AnyTensor words = rows_of_packed_axis(call);
  const std::int64_t used_bits = count_of({codes.numbers_for(count.integer()), group.count});
  if (words.shape()[1] != word.numbers_for(used_bits)) {
    reject("{} codes take {} words, but the axis has {}", count.integer(),
           word.numbers_for(used_bits), words.shape()[1]);
  }
  const AnyTensor bits = digits_of_numbers(call, words, word).slice(1, 0, used_bits);
  const AnyTensor all = digits_of_numbers(call, numbers_from_digits(call, bits, group), codes);
  set_output_from_rows(call, all.slice(1, 0, count.integer()), DType::u8);
}

constexpr std::string_view packing_limits = "Its temporaries hold each bit as an i64.";

}  // namespace

std::vector<Operator> packing_operators() {
  return {
      {.type = "Pack",
       .since = 29,
       .lower = lower_pack,
       .attributes = "axis bits group_size output_type radix",
       .check = check_packing,
       .limits = packing_limits},
      {.type = "Unpack",
       .since = 29,
       .lower = lower_unpack,
       .inputs = 2,
       .attributes = "axis bits group_size radix",
       .host_inputs = {1},
       .check = check_packing,
       .limits = packing_limits},
  };
}

}  // namespace cuactor::detail::ir
