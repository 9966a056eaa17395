#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <cuactor/serving/grpc/infer_codec.hpp>
#include <cuactor/serving/protocol/inference.pb.h>
#include <cuactor/serving/protocol/tensors.hpp>

#include "onnx/onnx_writer.hpp"
#include "support/catch.hpp"

namespace cuactor::test::infer_codec_tests {
namespace {

using namespace detail::serving;
using Request = inference::ModelInferRequest;

constexpr std::size_t roomy = 1 << 20;

Request::InferInputTensor& add_input(Request& request, const std::string& datatype,
                                     const std::vector<std::int64_t>& shape) {
  Request::InferInputTensor& input = *request.add_inputs();
  input.set_name("x" + std::to_string(request.inputs_size()));
  input.set_datatype(datatype);
  input.mutable_shape()->Add(shape.begin(), shape.end());
  return input;
}

inference::InferTensorContents& add_typed(Request& request, const std::string& datatype,
                                          const std::vector<std::int64_t>& shape) {
  return *add_input(request, datatype, shape).mutable_contents();
}

InferRequest decoded(const Request& request) {
  return decode_infer_request(request.SerializeAsString(), roomy).value();
}

HostArray array_of(const InferRequest& request, std::size_t index) {
  return std::get<HostArray>(request.inputs.at(index).value);
}

void check_refused(const std::string& bytes, const std::string& words, std::size_t most = roomy) {
  const Result<InferRequest> request = decode_infer_request(bytes, most);
  REQUIRE(!request);
  CAPTURE(request.error(), words);
  CHECK(request.error().code == ErrorCode::invalid_argument);
  CHECK(request.error().message.find(words) != std::string::npos);
}

void check_refused(const Request& request, const std::string& words, std::size_t most = roomy) {
  check_refused(request.SerializeAsString(), words, most);
}

std::string text_of(const HostArray& array) {
  return {reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size()};
}

std::string joined(const EncodedMessage& message) {
  std::string bytes;
  for (const auto& piece : message.pieces) {
    const auto* array = std::get_if<HostArray>(&piece);
    bytes += array != nullptr ? text_of(*array) : std::get<std::string>(piece);
  }
  CHECK(bytes.size() == message.size());
  return bytes;
}

TEST_CASE("a gRPC request with raw contents is read as protobuf wrote it") {
  Request request;
  request.set_model_name("model");
  request.set_model_version("7");
  request.set_id("näme");
  (*request.mutable_parameters())["timeout"].set_int64_param(1500);
  (*request.mutable_parameters())["priority"].set_uint64_param(1);
  add_input(request, "FP16", {2, 1});
  request.add_raw_input_contents("abcd");
  add_input(request, "INT64", {0, 3});
  request.add_raw_input_contents("");
  add_input(request, "UINT8", {});
  request.add_raw_input_contents("z");
  request.add_outputs()->set_name("second");
  request.add_outputs()->set_name("first");

  const InferRequest read = decoded(request);
  CHECK(read.model + read.version + read.id == "model7näme");
  CHECK(read.timeout == std::chrono::microseconds(1500));
  CHECK(read.outputs == std::vector<std::string>{"second", "first"});
  REQUIRE(read.inputs.size() == 3);
  CHECK(read.inputs[1].name == "x2");
  CHECK(array_of(read, 0).dtype() == DType::f16);
  CHECK(text_of(array_of(read, 0)) == "abcd");
  CHECK(array_of(read, 1).shape() == Dims{0, 3});
  CHECK(array_of(read, 2).shape().empty());

  const InferRequest head = decode_infer_head(request.SerializeAsString()).value();
  CHECK(head.model + head.version + head.id == "model7näme");
  CHECK(head.inputs.empty());
}

TEST_CASE("typed contents are read for each datatype, up to its bounds") {
  Request request;
  const auto add = [](auto* list, auto... values) { (list->Add(values), ...); };
  add(add_typed(request, "FP32", {2}).mutable_fp32_contents(), -1.5F, 2.F);
  add(add_typed(request, "FP64", {2}).mutable_fp64_contents(), 1e300, 0.1);
  add(add_typed(request, "INT8", {2}).mutable_int_contents(), -128, 127);
  add(add_typed(request, "UINT8", {2}).mutable_uint_contents(), 0U, 255U);
  add(add_typed(request, "INT32", {2}).mutable_int_contents(), INT32_MIN, INT32_MAX);
  add(add_typed(request, "UINT32", {2}).mutable_uint_contents(), 0U, UINT32_MAX);
  add(add_typed(request, "INT64", {2}).mutable_int64_contents(), INT64_MIN, INT64_MAX);
  add(add_typed(request, "BOOL", {2}).mutable_bool_contents(), true, false);
  add_input(request, "BF16", {0});

  const InferRequest read = decoded(request);
  CHECK(array_of(read, 0).values<float>().value() == std::vector{-1.5F, 2.F});
  CHECK(array_of(read, 1).values<double>().value() == std::vector{1e300, 0.1});
  const std::vector<std::vector<std::int64_t>> integers{
      {-128, 127}, {0, 255}, {INT32_MIN, INT32_MAX}, {0, UINT32_MAX}, {INT64_MIN, INT64_MAX},
      {1, 0},      {}};
  for (std::size_t index = 0; index < integers.size(); ++index) {
    CHECK(array_of(read, index + 2).to_integers() == integers[index]);
  }
}

TEST_CASE("a gRPC request's fields may be unpacked, split, unknown and in any order") {
  const std::string unknown = integer_field(90, 1) + bytes_field(91, "\xff") + real_field(92, 1);
  const std::string integers = bytes_field(5, integer_field(3, -4) + unknown) + unknown +
                               integer_field(3, 1) + bytes_field(2, "INT64") +
                               bytes_field(5, bytes_field(3, "\x05\x06")) + integer_field(3, 3);
  const std::string reals = bytes_field(5, real_field(6, 0.5F) + real_field(6, 4.F)) +
                            integer_field(3, 2) + bytes_field(2, "FP32");
  const InferRequest read =
      decode_infer_request(bytes_field(1, "first") + bytes_field(5, integers) + unknown +
                               bytes_field(5, reals) + bytes_field(1, "last"),
                           roomy)
          .value();
  CHECK(read.model == "last");
  CHECK(array_of(read, 0).shape() == Dims{1, 3});
  CHECK(array_of(read, 0).to_integers() == std::vector<std::int64_t>{-4, 5, 6});
  CHECK(array_of(read, 1).to_reals() == std::vector{0.5, 4.0});

  const std::string raw_first = bytes_field(7, "a") + bytes_field(5, bytes_field(2, "INT8"));
  CHECK(text_of(array_of(decode_infer_request(raw_first, roomy).value(), 0)) == "a");
}

TEST_CASE("a mistake in a gRPC request's elements is named") {
  Request request;
  SECTION("out of range") {
    add_typed(request, "INT8", {1}).add_int_contents(128);
    check_refused(request, "x1: it has the element 128, but its datatype goes from -128 to 127");
    request.Clear();
    add_typed(request, "UINT8", {1}).add_uint_contents(256);
    check_refused(request, "from 0 to 255");
  }
  SECTION("in the field of another datatype") {
    add_typed(request, "INT64", {1}).add_int_contents(1);
    check_refused(request, "it has int_contents, but its datatype belongs in int64_contents");
  }
  SECTION("too few or too many") {
    const std::int64_t size = GENERATE(0, 2);
    add_typed(request, "FP32", {size}).add_fp32_contents(1);
    check_refused(request, "it has 1 elements in fp32_contents");
  }
  SECTION("without a typed field") {
    add_typed(request, "FP16", {1}).add_fp32_contents(1);
    check_refused(request, "must be sent in raw_input_contents");
  }
  SECTION("both typed and raw") {
    add_typed(request, "INT8", {1}).add_int_contents(1);
    request.add_raw_input_contents("a");
    check_refused(request, "raw_input_contents too");
  }
  SECTION("raw") {
    add_input(request, "INT32", {1});
    request.add_raw_input_contents("abc");
    check_refused(request, "it has 3 bytes");
    request.add_raw_input_contents("abcd");
    check_refused(request, "1 inputs, but 2 raw_input_contents");
  }
}

TEST_CASE("a gRPC request's parameters are checked wherever they stand") {
  Request request;
  SECTION("of an input") {
    (*add_input(request, "FP32", {0}).mutable_parameters())["shared_memory_region"];
    check_refused(request, "shared_memory");
  }
  SECTION("of an output") {
    (*request.add_outputs()->mutable_parameters())["classification"].set_int64_param(3);
    check_refused(request, "classification");
  }
  SECTION("the timeout") {
    inference::InferParameter& timeout = (*request.mutable_parameters())["timeout"];
    timeout.set_uint64_param(UINT64_MAX);
    CHECK(decoded(request).timeout == std::chrono::microseconds::max());
    timeout.set_int64_param(0);
    CHECK(decoded(request).timeout == std::chrono::microseconds(0));
    timeout.set_int64_param(-1);
    check_refused(request, "timeout must be");
    timeout.set_string_param("5");
    check_refused(request, "timeout must be");
  }
}

TEST_CASE("a gRPC request past a limit is refused") {
  Request request;
  SECTION("its tensors together") {
    add_typed(request, "INT64", {1}).add_int64_contents(1);
    add_typed(request, "INT64", {1}).add_int64_contents(1);
    CHECK(decode_infer_request(request.SerializeAsString(), 16));
    check_refused(request, "x2: INT64 [1] is larger than the 7 bytes", 15);
  }
  SECTION("a shape that no memory could hold") {
    add_input(request, "FP32", {1 << 20, 1 << 20});
    check_refused(request, "it has 0 elements", SIZE_MAX);
  }
  SECTION("its axes") {
    add_input(request, "FP32", std::vector<std::int64_t>(1000, 1));
    check_refused(request, "more than 8 axes");
  }
  SECTION("its names") {
    request.set_id(std::string(most_name_bytes + 1, 'a'));
    check_refused(request, "id has 1025 bytes");
  }
  SECTION("its parts") {
    const int field = GENERATE(5, 6, 7);
    const std::string empty = bytes_field(2, "BOOL") + integer_field(3, 0);
    std::string bytes;
    for (std::size_t index = 0; index <= most_tensors; ++index) {
      bytes += bytes_field(field, field == 5 ? empty : "");
    }
    check_refused(bytes, "more than 1024");
  }
}

TEST_CASE("damaged bytes are refused, or read as protobuf reads them") {
  check_refused(bytes_field(1, "model").substr(0, 4), "the field at byte 0 is cut off");
  check_refused(bytes_field(1, "m") + integer_field(5, 1), "the field at byte 3 is malformed");

  Request request;
  request.set_model_name("m");
  add_typed(request, "INT32", {1}).add_int_contents(-7);
  add_typed(request, "FP32", {1}).add_fp32_contents(2);
  const std::string whole = request.SerializeAsString();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK(decode_infer_request(whole.substr(0, size), roomy).has_value() ==
          request.ParseFromString(whole.substr(0, size)));
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string damaged = whole;
      damaged[size] = static_cast<char>(static_cast<unsigned char>(damaged[size]) ^ (1U << bit));
      const Result<InferRequest> read = decode_infer_request(damaged, roomy);
      CHECK(
          (read ? std::ranges::all_of(read->inputs,
                                      [](const ModelInput& input) {
                                        return std::get<HostArray>(input.value).check().has_value();
                                      })
                : read.error().code == ErrorCode::invalid_argument));
    }
  }
}

TEST_CASE("protobuf reads a gRPC response, whose large arrays are not copied") {
  const HostArray large({2, 4096}, std::vector<float>(8192, 3));
  const std::vector<HostArray> arrays{HostArray({}, std::vector<std::int64_t>{-1}), large,
                                      HostArray(), large};
  const InferResponse response{"model", 12, "id", ModelOutputs({"a", "b", "c", "d"}, arrays)};
  const EncodedMessage message = encode_infer_response(response);
  CHECK(std::get<HostArray>(message.pieces.at(1)).bytes().data() == large.bytes().data());

  inference::ModelInferResponse read;
  REQUIRE(read.ParseFromString(joined(message)));
  CHECK(read.model_name() + read.model_version() + read.id() == "model12id");
  REQUIRE(read.outputs_size() == 4);
  REQUIRE(read.raw_output_contents_size() == 4);
  for (int index = 0; index < 4; ++index) {
    const auto& output = read.outputs(index);
    const HostArray array = response.outputs[output.name()];
    CHECK(output.datatype() == datatype_name(array.dtype()));
    CHECK(std::ranges::equal(output.shape(), array.shape()));
    CHECK(read.raw_output_contents(index) == text_of(array));
  }

  inference::ModelStreamInferResponse streamed;
  REQUIRE(streamed.ParseFromString(joined(encode_stream_response(response))));
  CHECK(streamed.error_message().empty());
  CHECK(streamed.infer_response().SerializeAsString() == read.SerializeAsString());
}

TEST_CASE("an error in a gRPC stream has the request's id, and a valid text that is never empty") {
  inference::ModelStreamInferResponse read;
  const Error error{ErrorCode::not_found, std::string(100000, '\xff')};
  REQUIRE(read.ParseFromString(joined(encode_stream_error("7", error))));
  CHECK(read.infer_response().id() == "7");
  CHECK(read.error_message().starts_with("\\xff"));
  CHECK(read.error_message().size() <= 2048);
  REQUIRE(read.ParseFromString(joined(encode_stream_error("", {ErrorCode::overloaded}))));
  CHECK(read.error_message() == "overloaded");
}

}  // namespace
}  // namespace cuactor::test::infer_codec_tests
