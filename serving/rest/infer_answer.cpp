#include <iterator>

#include <fmt/ranges.h>

#include <cuactor/serving/rest/infer_body.hpp>
#include <cuactor/serving/rest/json_document.hpp>
#include <cuactor/serving/rest/json_tensor.hpp>

namespace cuactor::detail::serving {

InferAnswerBody format_infer_answer(const InferResponse& response, const BinaryOutputs& binary) {
  InferAnswerBody body;
  std::string& text = body.bytes;
  const auto out = std::back_inserter(text);
  fmt::format_to(out, R"({{"model_name":{},"model_version":"{}","id":{},"outputs":[)",
                 json_string(response.model), response.version, json_string(response.id));
  std::vector<HostArray> trailing;
  std::size_t trailing_bytes = 0;
  for (std::size_t index = 0; index < response.outputs.size(); ++index) {
    const HostArray array = response.outputs[index];
    fmt::format_to(out, R"({}{{"name":{},"datatype":"{}","shape":[{}],)", index == 0 ? "" : ",",
                   json_string(response.outputs.names()[index]), datatype_name(array.dtype()),
                   fmt::join(array.shape(), ","));
    if (binary.has(index)) {
      fmt::format_to(out, R"("parameters":{{"binary_data_size":{}}})", array.bytes().size());
      trailing.push_back(array);
      trailing_bytes += array.bytes().size();
    } else {
      text += R"("data":)";
      append_json_tensor(text, array);
    }
    text += '}';
  }
  text += "]}";
  if (!trailing.empty()) {
    body.json_length = text.size();
    text.reserve(text.size() + trailing_bytes);
  }
  for (const HostArray& array : trailing) {
    text.append(reinterpret_cast<const char*>(array.bytes().data()), array.bytes().size());
  }
  return body;
}

}  // namespace cuactor::detail::serving
