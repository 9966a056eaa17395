#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <cuactor/serving/protocol/tensors.hpp>
#include <cuactor/serving/rest/infer_body.hpp>
#include <cuactor/serving/rest/json_document.hpp>

#include "support/catch.hpp"
#include "support/growth.hpp"

namespace cuactor::test::infer_body_tests {

using namespace detail::serving;
using namespace std::string_literals;
using Reals = std::vector<double>;

Result<RestInferRequest> parse(const std::string& json, std::size_t most_bytes = 1 << 26) {
  return parse_infer_body(json, std::nullopt, most_bytes);
}

Result<RestInferRequest> parse_mixed(const std::string& json, const std::string& binary) {
  return parse_infer_body(json + binary, json.size(), 1 << 26);
}

HostArray input_of(const Result<RestInferRequest>& parsed, std::size_t index = 0) {
  return std::get<HostArray>(parsed->request.inputs.at(index).value);
}

/// A request with one input, named x.
std::string with_data(std::string_view shape, std::string_view data,
                      std::string_view datatype = "FP32") {
  return fmt::format(R"({{"inputs":[{{"name":"x","datatype":"{}","shape":{},"data":{}}}]}})",
                     datatype, shape, data);
}

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  while (times-- > 0) {
    text += part;
  }
  return text;
}

void check_refusal(const Result<RestInferRequest>& parsed, const std::string& words) {
  CAPTURE(words);
  REQUIRE(!parsed);
  CAPTURE(parsed.error().message);
  CHECK(parsed.error().code == ErrorCode::invalid_argument);
  CHECK(parsed.error().message.find(words) != std::string::npos);
}

TEST_CASE("a request's keys come in any order, among a BOM, CRLF, nulls and unknown keys") {
  const auto parsed = parse(
      "\xEF\xBB\xBF{\r\n\t\"outputs\": [{\"name\": \"y\", \"parameters\": null}],\r\n"
      R"("model_name": {"data": [{}]}, "inputs": [{"d\u0061ta": [)"
      "\r\n[1, 2] ,\r\n\t[3, 4]\r\n"
      R"(], "shape": [2, 2], "datatype": "INT32", "name": "\u00e9"}], "id": "a\"b",)"
      R"("parameters": {"timeout": 1e6, "priority": 1, "mine": "x"}})"
      "\r\n");
  CHECK(parsed->request.inputs.at(0).name == "\xC3\xA9");
  CHECK(input_of(parsed).shape() == Dims{2, 2});
  CHECK(input_of(parsed).values<std::int32_t>().value() == std::vector{1, 2, 3, 4});
  CHECK(parsed->request.id == "a\"b");
  CHECK(parsed->request.outputs == std::vector{"y"s});
  CHECK(parsed->request.timeout == std::optional<std::chrono::microseconds>(1'000'000));
}

TEST_CASE("JSON data of every datatype is read") {
  for (const DType dtype : all_dtypes) {
    const HostArray array = input_of(parse(with_data("[3]", "[1,0,1.0]", datatype_name(dtype))));
    CHECK(array.dtype() == dtype);
    CHECK(array.to_reals() == Reals{1, 0, 1});
  }
}

TEST_CASE("JSON data is flat, or nested along its axes") {
  for (const char* data : {"[1,2,3,4,5,6]", "[[[1,2,3]],[[4,5,6]]]", "[[1,2,3],[4,5,6]]"}) {
    CHECK(input_of(parse(with_data("[2,1,3]", data))).to_reals() == Reals{1, 2, 3, 4, 5, 6});
  }
  CHECK(input_of(parse(with_data("[]", "[7]"))).to_reals() == Reals{7});
  CHECK(input_of(parse(with_data("[]", "7.5"))).to_reals() == Reals{7.5});
  CHECK(input_of(parse(with_data("[2,0]", "[[],[]]"))).shape() == Dims{2, 0});
  CHECK(input_of(parse(with_data("[2,0,3]", "[ ]"))).shape() == Dims{2, 0, 3});
}

TEST_CASE("data that does not fit its tensor is refused with the tensor's name") {
  const auto check = [](const std::string& json, const std::string& words) {
    check_refusal(parse(json), "the tensor x: " + words);
  };
  check(with_data("[2,3]", "[[1,2],[3,4],[5,6]]"), "its data is nested as [3, 2]");
  check(with_data("[2,2]", "[[1],[2,3,4]]"), "its data is ragged");
  check(with_data("[3]", "[1,[2,3]]"), "its data is ragged");
  check(with_data("[1]", "[[],1]"), "its data is ragged");
  check(with_data("[2]", "[1,2,3]"), "its data has 3 elements, but its shape [2] has 2");
  check(with_data("[16000000]", "[1]"), "its data has 1 elements");
  check(with_data("[2]", "[1,]"), "element 1 of its data is missing");
  check(with_data("[2]", "[1 2]"), "its data needs a comma");
  check(with_data("[2]", "[1,null]"), "element 1 of its data is null");
  check(with_data("[1]", "[{}]"), "data has a [ that is not closed, or holds an object");
  check(with_data("[1]", "[1"), "data has a [ that is not closed");
  check(with_data("[1]", "1"), "data is 1, but must be an array");
  check(with_data("[1]", "null"), "it has neither data nor");
  check(with_data("[1]", "[128]", "INT8"),
        "element 0 of its data is 128, but INT8 takes a whole number from -128 to 127");
  check(with_data("[1]", R"(["a]\"{"])", "BYTES"), "its datatype is \"BYTES\"");
  check(with_data("[-1]", "[1]"), "a size in its shape is -1");
  check(with_data("[1.5]", "[1]"), "a size in its shape is 1.5");
  check(with_data("1", "[1]"), "shape is 1");
  check(with_data("[1]", R"([1],"data":[2])"), "the key \"data\" comes twice");
}

TEST_CASE("a request that is not the protocol's JSON is refused with the cause") {
  const std::string good = with_data("[1]", "[1]");
  check_refusal(parse(""), "no body");
  check_refusal(parse("\xFF\xFE{\0}\0"s), "UTF-16");
  check_refusal(parse("[]"), "the request is an array, but must be an object");
  check_refusal(parse("{}"), "no \"inputs\"");
  check_refusal(parse("{\"inputs\":[{\"data\":[1,\n2]}],\n  x}"), "line 3, column 3: syntax error");
  check_refusal(parse(good + "x"), "bytes follow its end");
  check_refusal(parse(good + "\0x"s), "bytes follow its end");
  check_refusal(parse(R"({"inputs":[],"inputs":[]})"), "the key \"inputs\" comes twice");
  check_refusal(parse(R"({"inputs":{}})"), "inputs is an object, but must be an array");
  check_refusal(parse(R"({"inputs":[1]})"), "inputs[0] is 1");
  check_refusal(parse(R"({"inputs":[{}]})"), "inputs[0]: it has no name");
  check_refusal(parse(R"({"inputs":[],"id":1})"), "id is 1, but must be a string");
  check_refusal(parse(R"({"inputs":[],"id":1e999})"), "number overflow");
  check_refusal(parse(R"({"inputs":[],"parameters":{"timeout":-1}})"), "timeout is -1");
  check_refusal(parse(R"({"inputs":[],"outputs":[{"name":"y"},{"name":"y"}]})"), "y comes twice");
  check_refusal(
      parse(R"({"inputs":[],"outputs":[{"name":"y","parameters":{"classification":3}}]})"),
      "the tensor y: the parameter classification");
  check_refusal(parse(R"({"inputs":[{"name":"x","datatype":"FP32","shape":[1],)"
                      R"("parameters":{"shared_memory_region":"r"}}]})"),
                "the tensor x: the parameter shared_memory");
}

TEST_CASE("a request past a stated limit is refused") {
  const auto with_extra = [](const std::string& value) {
    return parse(R"({"inputs":[],"extra":)" + value + "}");
  };
  const auto nested = [](std::size_t depth) { return repeated("[", depth) + repeated("]", depth); };
  CHECK(with_extra(nested(most_request_json_depth - 1)));
  check_refusal(with_extra(nested(most_request_json_depth)), "deeper than 16");
  check_refusal(parse(with_data("[0]", nested(100'000))), "deeper than 8");
  check_refusal(with_extra("[" + repeated("0,", most_request_json_values) + "0]"), "32768 values");
  check_refusal(with_extra('"' + std::string(most_request_json_bytes, 'a') + '"'), "1048576 bytes");
  check_refusal(parse(R"({"inputs":[)" + repeated("{},", most_tensors) + "{}]}"), "1024 inputs");
  check_refusal(parse(R"({"inputs":[],"id":")" + std::string(most_name_bytes + 1, 'a') + "\"}"),
                "longer than 1024");
  check_refusal(parse(with_data("[1,1,1,1,1,1,1,1,1]", "[1]")), "more than 8 axes");
  check_refusal(parse(with_data("[4294967296,4294967296,4]", "[]")), "the tensor x");

  const std::string two = R"({"inputs":[{"name":"a","datatype":"INT64","shape":[1],"data":[1]},)"
                          R"({"name":"b","datatype":"INT64","shape":[1],"data":[1]}]})";
  CHECK(parse(two, 16));
  check_refusal(parse(two, 15), "the tensor b");
}

TEST_CASE("JSON data may exceed the limits of the rest, and takes linear time") {
  check_linear(70'000, [](std::int64_t count) {
    const std::string data = "[" + repeated("1,", static_cast<std::size_t>(count) - 1) + "1]";
    CHECK(input_of(parse(with_data(fmt::format("[{}]", count), data))).shape() == Dims{count});
  });
}

TEST_CASE("binary inputs follow the JSON in their order, among JSON ones") {
  const auto json = [](int size) {
    return fmt::format(
        R"({{"inputs":[{{"name":"a","datatype":"UINT8","shape":[1],"parameters":{{"binary_data_size":1}}}},)"
        R"({{"name":"b","datatype":"FP32","shape":[1],"data":[2]}},)"
        R"({{"name":"c","datatype":"INT32","shape":[1],"parameters":{{"binary_data_size":{}}}}}]}})",
        size);
  };
  const auto parsed = parse_mixed(json(4), "\x01\x03\x01\0\0"s);
  CHECK(input_of(parsed, 0).to_reals() == Reals{1});
  CHECK(input_of(parsed, 1).to_reals() == Reals{2});
  CHECK(input_of(parsed, 2).to_reals() == Reals{259});

  check_refusal(parse_mixed(json(4), "1234"), "the tensor c: binary_data_size is 4, but only 3");
  check_refusal(parse_mixed(json(4), "1234567"), "ends with 2 bytes");
  check_refusal(parse_mixed(json(3), "1234"), "the tensor c: it has 3 bytes");
  check_refusal(parse_mixed(json(-4), "12345"), "the tensor c: binary_data_size is -4");
  check_refusal(parse(json(4)), "no header Inference-Header-Content-Length");
  check_refusal(parse_mixed(with_data("[1]", R"([1],"parameters":{"binary_data_size":4})"), "1234"),
                "both data and");
  CHECK(parse_json_length("10", 10).value() == 10);
  for (const char* length : {"11", "-1", "", "1x", "99999999999999999999999"}) {
    CHECK(!parse_json_length(length, 10));
  }
}

TEST_CASE("a raw binary request's size decides the axis that varies") {
  const auto raw = [](std::size_t bytes, std::vector<std::int64_t> shape) {
    return parse_raw_body(std::string(bytes, '\0'), "x", "FP32", std::move(shape));
  };
  CHECK(input_of(raw(24, {-1, 3})).shape() == Dims{2, 3});
  CHECK(input_of(raw(24, {-1, -1, 2})).shape() == Dims{1, 3, 2});
  CHECK(input_of(raw(4, {})).shape().empty());
  CHECK(raw(4, {})->binary.has(0));
  check_refusal(raw(20, {-1, 3}), "takes a multiple of 12");
  check_refusal(raw(20, {2, 3}), "it has 20 bytes");
  check_refusal(raw(4, {-1, 0}), "the tensor x");
  check_refusal(raw(24, {-1, -1, -1}), "cannot decide");
}

TEST_CASE("each output of an answer is JSON or binary, as it was asked for") {
  const auto parsed = parse(R"({"inputs":[],"parameters":{"binary_data_output":true},"outputs":[)"
                            R"({"name":"a"},{"name":"b","parameters":{"binary_data":false}}]})");
  const InferResponse response{"m\"",
                               3,
                               "\n",
                               {{"a", "b"},
                                {HostArray({2}, std::vector<std::uint8_t>{'h', 'i'}),
                                 HostArray({1, 2}, std::vector<float>{0.1F, -2})}}};
  const std::string json =
      R"({"model_name":"m\"","model_version":"3","id":"\n","outputs":[)"
      R"({"name":"a","datatype":"UINT8","shape":[2],"parameters":{"binary_data_size":2}},)"
      R"({"name":"b","datatype":"FP32","shape":[1,2],"data":[0.1,-2.0]}]})";
  const InferAnswerBody body = format_infer_answer(response, parsed->binary);
  CHECK(body.bytes == json + "hi");
  CHECK(body.json_length == json.size());
  CHECK(!format_infer_answer(response, {}).json_length);
}

}  // namespace cuactor::test::infer_body_tests
