#pragma once

// One function for each parser of requests. It takes any bytes, says whether the parser accepted
// them, and throws if the parser broke a promise. libFuzzer calls them through fuzzer.cpp, and the
// ordinary tests through tests/serving/rest/mutations.cpp.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include <cuactor/serving/grpc/infer_codec.hpp>
#include <cuactor/serving/rest/infer_body.hpp>
#include <cuactor/serving/rest/json_tensor.hpp>
#include <cuactor/serving/rest/paths.hpp>
#include <cuactor/serving/rest/repository_body.hpp>

namespace cuactor::test::fuzz {

using namespace detail::serving;

/// Small, so that inputs reach it.
inline constexpr std::size_t most_bytes = 4096;

inline void require(bool holds, const char* promise) {
  if (!holds) {
    throw std::logic_error(promise);
  }
}

/// A refusal is the caller's fault, and says so in a few words of UTF-8.
template <class T>
bool is_accepted(const Result<T>& result) {
  if (!result) {
    const Error& error = result.error();
    require(error.code == ErrorCode::invalid_argument || error.code == ErrorCode::not_found ||
                error.code == ErrorCode::unsupported,
            "a refusal blames the request");
    require(!error.message.empty() && error.message.size() < 1024, "a refusal is brief");
    static_cast<void>(nlohmann::json(error.message).dump());
  }
  return result.has_value();
}

/// The inputs are whole and within the limits, and come back unchanged from an answer's JSON.
inline void check_request(const InferRequest& request, std::size_t limit = most_bytes) {
  require(request.inputs.size() <= most_tensors && request.outputs.size() <= most_tensors,
          "the number of tensors is limited");
  require(request.id.size() <= most_name_bytes, "the id's length is limited");
  std::size_t bytes = 0;
  for (const ModelInput& input : request.inputs) {
    const auto& array = std::get<HostArray>(input.value);
    require(input.name.size() <= most_name_bytes, "a name's length is limited");
    require(array.check().has_value(), "a tensor fills its shape");
    bytes += array.bytes().size();

    const InferResponse echo{request.model, 1, request.id, {{input.name}, {array}}};
    require(nlohmann::json::accept(format_infer_answer(echo, {}).bytes), "an answer is JSON");
    std::string first;
    std::string second;
    append_json_tensor(first, array);
    const TensorHeader header{array.dtype(), array.shape(), array.size(), array.bytes().size()};
    append_json_tensor(second, read_json_tensor(header, first).value());
    require(first == second, "elements survive JSON");
  }
  require(bytes <= limit, "the tensors' bytes are limited");
}

inline bool path(std::string_view bytes) {
  const Result<Route> route = find_route(bytes);
  if (!is_accepted(route)) {
    return false;
  }
  require(route->model.size() <= most_name_bytes, "a name's length is limited");
  return true;
}

inline bool json_body(std::string_view bytes) {
  is_accepted(parse_repository_body(bytes));
  const Result<RestInferRequest> parsed = parse_infer_body(bytes, std::nullopt, most_bytes);
  if (!is_accepted(parsed)) {
    return false;
  }
  check_request(parsed->request);
  require(bytes.find("NaN") != std::string_view::npos ||
              bytes.find("Infinity") != std::string_view::npos || nlohmann::json::accept(bytes),
          "it accepts nothing but JSON");
  return true;
}

/// The value of Inference-Header-Content-Length, a line feed, and the body.
inline bool binary_body(std::string_view bytes) {
  const std::string_view header = bytes.substr(0, bytes.find('\n'));
  const std::string_view body = bytes.substr(std::min(header.size() + 1, bytes.size()));
  const Result<std::size_t> length = parse_json_length(header, body.size());
  if (!is_accepted(length)) {
    return false;
  }
  const DType dtype = all_dtypes[body.size() % all_dtypes.size()];
  const Result<RestInferRequest> parsed =
      *length == 0 ? parse_raw_body(body, "x", datatype_name(dtype), {-1, -1, 3})
                   : parse_infer_body(body, *length, most_bytes);
  if (!is_accepted(parsed)) {
    return false;
  }
  check_request(parsed->request, *length == 0 ? body.size() : most_bytes);
  return true;
}

inline bool grpc_message(std::string_view bytes) {
  const Result<InferRequest> head = decode_infer_head(bytes);
  is_accepted(head);
  const Result<InferRequest> request = decode_infer_request(bytes, most_bytes);
  if (!is_accepted(request)) {
    return false;
  }
  check_request(*request);
  require(head && head->model == request->model && head->version == request->version,
          "the model that admits a request is the one that runs it");
  return true;
}

/// A `ModelInferRequest` with raw contents, and one with typed contents.
inline std::vector<std::string> grpc_seeds() {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
  };
  const auto tensor = [&](const std::string& datatype) {
    return field(1, datatype + " input") + field(2, datatype) + field(3, "\1\2");
  };
  const auto typed = [&](const std::string& datatype, int number, const std::string& elements) {
    return field(5, tensor(datatype) + field(5, field(number, elements)));
  };
  const std::string timeout = field(4, field(1, "timeout") + field(2, "\x10\x64"));
  const std::string head = field(1, "m") + field(2, "1") + field(3, "id") + timeout;
  return {head + field(5, tensor("FP16")) + field(6, field(1, "y")) + field(7, "abcd"),
          head + typed("INT8", 2, "\1\2") + typed("INT64", 3, "\xFF\1\2") +
              typed("FP32", 6, "abcdefgh") + typed("BOOL", 1, "\1\1")};
}

struct EntryPoint {
  std::string_view name;
  bool (*parse)(std::string_view);
  /// Valid inputs, for mutations to start from.
  std::vector<std::string> seeds;
};

inline std::vector<EntryPoint> entry_points() {
  using namespace std::string_literals;
  const std::string mixed =
      R"({"inputs":[{"name":"a","datatype":"FP16","shape":[2],"parameters":{"binary_data_size":4}},)"
      R"({"name":"b","datatype":"UINT8","shape":[],"data":7},)"
      R"({"name":"c","datatype":"BOOL","shape":[1,2],"parameters":{"binary_data_size":2}}]})";
  return {
      {"path",
       path,
       {"/v2/models/a%20b/versions/1/infer", "/v2/repository/models/m/load", "/v2/models/stats/"}},
      {"json",
       json_body,
       {R"({"id":"\u00e9","inputs":[{"name":"x","datatype":"FP32","shape":[2,2],)"
        R"("data":[[1.5,-2e-3],[0,4E+1]]}],"outputs":[{"name":"y","parameters":)"
        R"({"binary_data":true}}],"parameters":{"timeout":1000,"binary_data_output":false}})",
        R"({"inputs":[{"data":[9223372036854775807,1e3],"shape":[2],"datatype":"INT64","name":"a"},)"
        R"({"name":"b","datatype":"BOOL","shape":[2,0],"data":[[],[]]}],"ready":true})",
        "\xEF\xBB\xBF{\"inputs\":\r\n[{\"name\":\"h\",\"datatype\":\"BF16\",\"shape\":[3],"
        R"("data":[NaN, "-Infinity", 0.1]}]})"}},
      {"binary",
       binary_body,
       {std::to_string(mixed.size()) + "\n" + mixed + "\0\x3C\0\x7E\1\0"s, "0\n123456789012345"}},
      {"grpc", grpc_message, grpc_seeds()},
  };
}

}  // namespace cuactor::test::fuzz
