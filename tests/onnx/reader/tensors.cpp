// Reading tensors: initializers, constants and sparse ones.

#include <cstdint>

#include "onnx/reader/reading.hpp"

namespace cuactor::test::reader_tensors_tests {

using namespace reading;
using Reals = std::vector<double>;
using Integers = std::vector<std::int64_t>;

Reals read_reals(const std::string& tensor, GraphField field = GraphField::initializer) {
  return reals_of(initializer_named(read_valid(holding(tensor, field)), "w"));
}

TEST_CASE("dtypes have ONNX's numbers", "[reader]") {
  const Integers numbers{1, 11, 10, 16, 3, 2, 6, 12, 7, 9};
  for (std::size_t index = 0; index < all_dtypes.size(); ++index) {
    CHECK(onnx_number_of(all_dtypes[index]) == numbers[index]);
    CHECK(dtype_from_onnx(numbers[index]).value() == all_dtypes[index]);
  }
  check_error(dtype_from_onnx(0), ErrorCode::unsupported, "UNDEFINED");
  check_error(dtype_from_onnx(22), ErrorCode::unsupported, "INT4");
  check_error(dtype_from_onnx(29), ErrorCode::unsupported, "number 29");
  check_error(dtype_from_onnx(-1), ErrorCode::unsupported, "number -1");
}

TEST_CASE("raw data and packed floats stay in the file's bytes, which they keep alive",
          "[reader]") {
  const TensorField field = GENERATE(TensorField::raw_data, TensorField::float_data);
  const std::string data = raw_bytes<float>({1, 2, 3, 4, 5, 6});
  const std::string file =
      holding(tensor_header("w", DType::f32, {2, 3}) + bytes_field(field, data)).encoded();
  SharedBytes bytes = bytes_of(file);
  const StoredTensor tensor = initializer_named(read_onnx(bytes, "m", std::nullopt).value(), "w");
  CHECK(tensor.bytes.view().data() == bytes.view().data() + file.find(data));
  bytes = {};
  CHECK(tensor.name == "w");
  CHECK(tensor.shape == Dims{2, 3});
  CHECK(reals_of(tensor) == Reals{1, 2, 3, 4, 5, 6});
}

TEST_CASE("integers, and the bits of f16 and bf16, are read packed or one by one", "[reader]") {
  struct Row {
    DType dtype;
    TensorField field;
    Integers listed;
    Reals expected;
  };
  const std::vector<Row> rows{
      {DType::i8, TensorField::int32_data, {-128, 127}, {-128, 127}},
      {DType::u8, TensorField::int32_data, {0, 255}, {0, 255}},
      {DType::boolean, TensorField::int32_data, {1, 0}, {1, 0}},
      {DType::f16, TensorField::int32_data, {0x3C00, 0xC100}, {1, -2.5}},
      {DType::bf16, TensorField::int32_data, {0x3F80, 0xC020}, {1, -2.5}},
      // Some writers give a negative int32 five bytes, not ten.
      {DType::i32, TensorField::int32_data, {-7, 0xFFFFFFFF}, {-7, -1}},
      {DType::u32, TensorField::uint64_data, {1, 0xFFFFFFFF}, {1, 4294967295.0}},
      {DType::i64, TensorField::int64_data, {INT64_MIN, 1LL << 40}, {-0x1p63, 0x1p40}},
  };
  for (const auto& [dtype, field, listed, expected] : rows) {
    INFO(to_string(dtype));
    const std::string header = tensor_header("w", dtype, {2});
    CHECK(read_reals(header + bytes_field(field, packed(listed))) == expected);
    CHECK(read_reals(integer_field(field, listed[0]) + header + integer_field(field, listed[1])) ==
          expected);
  }
}

TEST_CASE("floating numbers are joined from several fields", "[reader]") {
  CHECK(read_reals(tensor_header("w", DType::f32, {4}) + real_field(TensorField::float_data, 1) +
                   bytes_field(TensorField::float_data, raw_bytes<float>({2, 3})) +
                   real_field(TensorField::float_data, 4)) == Reals{1, 2, 3, 4});
  const std::string single_double = "\x51" + raw_bytes<double>({0.1});
  CHECK(read_reals(tensor_header("w", DType::f64, {3}) + single_double +
                   bytes_field(TensorField::double_data, raw_bytes<double>({0.2, 0.3}))) ==
        Reals{0.1, 0.2, 0.3});
}

TEST_CASE("a tensor may be a scalar, be empty, or have its dims packed", "[reader]") {
  CHECK(read_reals(tensor_header("w", DType::f32, {}) + real_field(TensorField::float_data, 5)) ==
        Reals{5});
  CHECK(initializer_named(read_valid(holding(tensor_header("w", DType::i64, {3, 0}))), "w").shape ==
        Dims{3, 0});
  const ModelWriter model =
      holding(tensor_header("w", DType::u8, {}) + bytes_field(TensorField::dims, packed({1, 2})) +
              bytes_field(TensorField::raw_data, "ab"));
  CHECK(initializer_named(read_valid(model), "w").shape == Dims{1, 2});
}

TEST_CASE("a tensor that disagrees with its data is rejected by name", "[reader]") {
  const std::string three = tensor_header("w", DType::f32, {3});
  const std::string one = real_field(TensorField::float_data, 1);
  check_rejected(holding(three), "the tensor w: there are 0 bytes, but f32 of shape [3] needs 12");
  check_rejected(holding(three + one), "there are 4 bytes");
  check_rejected(holding(three + bytes_field(TensorField::raw_data, std::string(13, 'x'))),
                 "there are 13 bytes");
  check_rejected(holding(three + bytes_field(TensorField::int64_data, packed({1, 2, 3}))),
                 "there are 0 bytes");
  check_rejected(holding(three + one + bytes_field(TensorField::raw_data, "abcd")),
                 "the tensor w has its data in more than one place");
  check_rejected(holding(three + bytes_field(TensorField::float_data, "abcde")),
                 "is damaged at byte");
  check_rejected(
      holding(tensor_header("w", DType::i64, {1}) + bytes_field(TensorField::int64_data, "\xFF")),
      "an integer does not end");
  check_rejected(
      holding(tensor_header("w", DType::i8, {1}) + integer_field(TensorField::int32_data, 256)),
      "it lists 256, which is no i8");
  check_rejected(holding(tensor_header("w", 0, {})), "the tensor w has no dtype");
  check_rejected(holding(tensor_header("w", DType::f32, {-1})), "the tensor w: shape [-1]");
  // The product of these wraps round to zero.
  check_rejected(holding(tensor_header("w", DType::f32, {1LL << 32, 1LL << 32})),
                 "the tensor w: shape");
}

TEST_CASE("each form of Constant becomes an initializer", "[reader]") {
  ModelWriter writer;
  writer.node("Constant", {}, {"tensor"},
              {{"value", as_stored(HostArray({1, 2}, std::vector<std::int8_t>{1, -1}))}});
  writer.node("Constant", {}, {"int"}, {{"value_int", 7}});
  writer.node("Constant", {}, {"ints"}, {{"value_ints", Integers{1, 2}}});
  writer.node("Constant", {}, {"none"}, {{"value_ints", Integers{}}});
  writer.node("Constant", {}, {"float"}, {{"value_float", 0.5}}, {.domain = "ai.onnx"});
  writer.node("Constant", {}, {"floats"}, {{"value_floats", Reals{0.25}}});
  writer.node("Constant", {}, {""}, {{"value_int", 7}});
  const std::string sparse =
      sparse_message(HostArray({1}, Reals{9}), HostArray({1}, Integers{1}), {3});
  writer.node("Constant", {}, {"sparse"}, {},
              {.fields = attribute_field("sparse_value",
                                         bytes_field(AttributeField::sparse_tensor, sparse))});
  const ModelFile model = read_valid(writer);
  CHECK(model.graph.nodes.empty());
  CHECK(model.initializers.size() == 7);
  const auto check = [&](const std::string& name, DType dtype, const Dims& shape,
                         const Reals& values) {
    const StoredTensor tensor = initializer_named(model, name);
    CHECK(tensor.name == name);
    CHECK(tensor.dtype == dtype);
    CHECK(tensor.shape == shape);
    CHECK(reals_of(tensor) == values);
  };
  check("tensor", DType::i8, {1, 2}, {1, -1});
  check("int", DType::i64, {}, {7});
  check("ints", DType::i64, {2}, {1, 2});
  check("none", DType::i64, {0}, {});
  check("float", DType::f32, {}, {0.5});
  check("floats", DType::f32, {1}, {0.25});
  check("sparse", DType::f64, {3}, {0, 9, 0});
}

TEST_CASE("a Constant needs one value, of a kind that cuactor knows", "[reader]") {
  const auto constant = [](const Attributes& attributes, const ValueNames& outputs = {"c"}) {
    ModelWriter model;
    model.node("Constant", {}, outputs, attributes);
    return model;
  };
  check_rejected(constant({}), "node c (Constant) must have no input, one output and one value");
  check_rejected(constant({{"value_int", 1}, {"value_float", 1.0}}), "but has 0, 1 and 2");
  check_rejected(constant({{"value_int", 1}}, {}), "but has 0, 0 and 1");
  check_rejected(constant({{"value", 1}}),
                 "node c (Constant): the attribute value is not a tensor");
  CHECK(read_valid(constant({{"value_string", "a"}})).unsupported ==
        Strings{"node c (Constant) holds strings"});
  CHECK(read_valid(constant({{"value_bool", 1}})).unsupported ==
        Strings{"node c (Constant) has the unknown attribute value_bool"});
}

TEST_CASE("a sparse initializer is made dense, from either form of indices", "[reader]") {
  const HostArray values({2}, std::vector<float>{7, 8});
  const auto dense = [&](const HostArray& indices) {
    return read_reals(sparse_message(values, indices, {2, 3}), GraphField::sparse_initializer);
  };
  CHECK(dense(HostArray({2}, Integers{1, 5})) == Reals{0, 7, 0, 0, 0, 8});
  CHECK(dense(HostArray({2, 2}, Integers{0, 2, 1, 0})) == Reals{0, 0, 7, 8, 0, 0});
  CHECK(read_reals(sparse_message({}, {}, {2}), GraphField::sparse_initializer) == Reals{0, 0});
}

TEST_CASE("a sparse tensor's indices and size are checked", "[reader]") {
  const auto sparse = [](const HostArray& indices, const Dims& shape = {2, 3},
                         const Dims& listed = {2}) {
    return holding(sparse_message(HostArray(listed, Reals{7, 8}), indices, shape),
                   GraphField::sparse_initializer);
  };
  const HostArray good({2}, Integers{0, 1});
  check_rejected(sparse(HostArray({2}, Integers{1, 6})),
                 "the tensor w: it has the index 6, but must keep from 0 to 5");
  check_rejected(sparse(HostArray({2}, Integers{-1, 1})), "it has the index -1");
  check_rejected(sparse(HostArray({2, 2}, Integers{0, 0, 0, 3})), "it has the index 3");
  check_rejected(sparse(HostArray({2}, Integers{1, 1})), "its indices do not ascend");
  check_rejected(sparse(HostArray({1}, Integers{1})), "its indices are i64 [1], but must be");
  check_rejected(sparse(HostArray({2}, Reals{0, 1})), "its indices are f64 [2], but must be");
  check_rejected(sparse(good, {2, 3}, {1, 2}), "its values have the shape [1, 2]");
  check_rejected(sparse(good, {0}), "it has the index 0");
  check_rejected(sparse(good, {1LL << 36}), "bytes in the dense form of its sparse tensors");
}

TEST_CASE("tensors of types that cuactor lacks are listed, once for each reason", "[reader]") {
  ModelWriter writer;
  for (const std::string& tensor :
       {tensor_header("a", 22, {2}), tensor_header("b", 8, {}), tensor_header("c", 22, {2}),
        tensor_header("d", DType::f32, Integers(9, 1)), tensor_header("e", 99, {}),
        tensor_header("f", DType::f32, {}) + bytes_field(TensorField::segment, "")}) {
    writer.append(bytes_field(GraphField::initializer, tensor));
  }
  writer.node("Add", {"a", "b"}, {"y"});
  const ModelFile model = read_valid(writer);
  CHECK(model.unsupported ==
        Strings{"the tensor a has the dtype INT4 (and 1 more like it)",
                "the tensor b holds strings", "the tensor d has more than 8 axes",
                "the tensor e has the dtype number 99", "the tensor f is stored in segments"});
  CHECK(lines_of(model, model.graph) == Strings{"Add a b > y"});
  CHECK(read_encoded(writer.encoded(), {.reasons = 2}).value().unsupported.size() == 2);
}

}  // namespace cuactor::test::reader_tensors_tests
