#include <algorithm>
#include <charconv>
#include <chrono>
#include <set>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/rest/infer_body.hpp>
#include <cuactor/serving/rest/json_document.hpp>
#include <cuactor/serving/rest/json_tensor.hpp>

namespace cuactor::detail::serving {
namespace {

using nlohmann::json;

Result<std::string> json_name(const json& object, std::string_view key) {
  const json* value = json_member(object, key);
  if (value == nullptr) {
    return invalid("it has no {}", key);
  }
  if (!value->is_string()) {
    return wrong_json(key, *value, "a string");
  }
  if (value->get_ref<const std::string&>().size() > most_name_bytes) {
    return invalid("its {} is longer than {} bytes", key, most_name_bytes);
  }
  return value->get<std::string>();
}

Result<const json*> checked_json_parameters(const json& object) {
  Result<const json*> parameters = json_parameters(object);
  CUACTOR_TRY(parameters);
  for (const auto& parameter : (*parameters)->items()) {
    CUACTOR_TRY(check_parameter(parameter.key()));
  }
  return parameters;
}

Result<std::vector<std::int64_t>> json_shape(const json& input) {
  const json* sizes = json_member(input, "shape");
  if (sizes == nullptr) {
    return invalid("it has no shape");
  }
  if (!sizes->is_array()) {
    return wrong_json("shape", *sizes, "an array");
  }
  std::vector<std::int64_t> shape;
  for (const json& size : *sizes) {
    const std::optional<std::int64_t> count = json_count(size);
    if (!count) {
      return wrong_json("a size in its shape", size, "a whole number from 0 to 2^63 - 1");
    }
    shape.push_back(*count);
  }
  return shape;
}

/// Calls `read(name, tensor)` for each of the request's "inputs" or "outputs".
template <class Read>
Result<void> for_each_json_tensor(const json& root, std::string_view key, const Read& read) {
  const json* tensors = json_member(root, key);
  if (tensors == nullptr) {
    return {};
  }
  if (!tensors->is_array()) {
    return wrong_json(key, *tensors, "an array");
  }
  if (tensors->size() > most_tensors) {
    return invalid("the request has more than {} {}", most_tensors, key);
  }
  std::set<std::string> names;
  for (const json& tensor : *tensors) {
    const auto place = [&] { return fmt::format("{}[{}]", key, names.size()); };
    if (!tensor.is_object()) {
      return wrong_json(place(), tensor, "an object");
    }
    const Result<std::string> name = json_name(tensor, "name");
    if (!name) {
      return within(place(), name.error());
    }
    if (!names.insert(*name).second) {
      return invalid("the tensor {} comes twice in {}", printable(*name), key);
    }
    CUACTOR_TRY(read(*name, tensor));
  }
  return {};
}

template <class T>
Result<T> naming_tensor(const std::string& name, Result<T> result) {
  if (!result) {
    return within("the tensor " + printable(name), result.error());
  }
  return result;
}

/// Reads a request's inputs in order, each from its `data` or from the bytes after the JSON.
class JsonInputReader {
 public:
  JsonInputReader(const JsonDocument& document, std::optional<std::string_view> binary,
                  std::size_t most_bytes, ReserveBytes reserve)
      : document_(document),
        binary_(binary),
        most_bytes_(most_bytes),
        reserve_(std::move(reserve)) {}

  Result<HostArray> read(const std::string& name, const json& input) {
    const Result<std::string> datatype = naming_tensor(name, json_name(input, "datatype"));
    CUACTOR_TRY(datatype);
    const Result<std::vector<std::int64_t>> shape = naming_tensor(name, json_shape(input));
    CUACTOR_TRY(shape);
    const Result<const json*> parameters = naming_tensor(name, checked_json_parameters(input));
    CUACTOR_TRY(parameters);
    const Result<TensorHeader> header = check_tensor(name, *datatype, *shape, most_bytes_ - bytes_);
    CUACTOR_TRY(header);
    bytes_ += header->bytes;
    if (!reserve_(bytes_)) {
      return failure(
          ErrorCode::overloaded,
          "the server has no room for the request's tensors, which take {} bytes or more", bytes_);
    }

    const json* data = json_member(input, "data");
    const json* size = json_member(**parameters, "binary_data_size");
    if (size == nullptr) {
      return naming_tensor(name, read_data(*header, data));
    }
    const Result<std::string_view> raw = naming_tensor(name, take_binary(*size, data));
    CUACTOR_TRY(raw);
    return from_raw(name, *header, *raw);
  }

  [[nodiscard]] std::size_t unread_bytes() const { return binary_ ? binary_->size() : 0; }

 private:
  Result<HostArray> read_data(const TensorHeader& header, const json* data) const {
    if (data == nullptr) {
      return invalid("it has neither data nor the parameter binary_data_size");
    }
    if (const std::optional<std::string_view> text = document_.text_of(*data)) {
      return read_json_tensor(header, *text);
    }
    if (header.shape.empty() && data->is_primitive()) {  // as NumPy's `tolist` gives a scalar
      return read_json_tensor(header, "[" + data->dump() + "]");
    }
    return wrong_json("data", *data, "an array");
  }

  Result<std::string_view> take_binary(const json& size, const json* data) {
    if (data != nullptr) {
      return invalid("it has both data and the parameter binary_data_size");
    }
    const std::optional<std::int64_t> count = json_count(size);
    if (!count) {
      return wrong_json("binary_data_size", size, "a number of bytes");
    }
    if (*count == 0) {
      return std::string_view();
    }
    if (!binary_) {
      return invalid("it has binary_data_size, but the request has no header {}",
                     json_length_header);
    }
    if (std::cmp_greater(*count, binary_->size())) {
      return invalid("binary_data_size is {}, but only {} bytes of the body are left", *count,
                     binary_->size());
    }
    const std::string_view raw = binary_->substr(0, static_cast<std::size_t>(*count));
    binary_->remove_prefix(raw.size());
    return raw;
  }

  const JsonDocument& document_;
  std::optional<std::string_view> binary_;
  std::size_t most_bytes_;
  ReserveBytes reserve_;
  /// Of the inputs so far.
  std::size_t bytes_ = 0;
};

/// All but the inputs.
Result<void> read_request_options(const json& root, RestInferRequest& parsed) {
  if (json_member(root, "id") != nullptr) {
    const Result<std::string> id = json_name(root, "id");
    if (!id) {
      return within("the request", id.error());
    }
    parsed.request.id = *id;
  }
  const Result<const json*> parameters = checked_json_parameters(root);
  CUACTOR_TRY(parameters);
  CUACTOR_TRY(read_json_flag(**parameters, "binary_data_output", parsed.binary.by_default));
  if (const json* timeout = json_member(**parameters, "timeout")) {
    const std::optional<std::int64_t> count = json_count(*timeout);
    if (!count) {
      return wrong_json("timeout", *timeout, "a whole number of microseconds from 0 to 2^63 - 1");
    }
    parsed.request.timeout = std::chrono::microseconds(*count);
  }
  return for_each_json_tensor(root, "outputs", [&](const std::string& name, const json& output) {
    bool is_binary = parsed.binary.by_default;
    const Result<const json*> own = checked_json_parameters(output);
    Result<void> read = own ? read_json_flag(**own, "binary_data", is_binary) : own.error();
    parsed.request.outputs.push_back(name);
    parsed.binary.named.push_back(is_binary);
    return naming_tensor(name, std::move(read));
  });
}

}  // namespace

Result<std::size_t> parse_json_length(std::string_view header, std::size_t body_bytes) {
  std::size_t length = 0;
  const auto [rest, error] = std::from_chars(header.data(), header.data() + header.size(), length);
  if (error != std::errc() || rest != header.data() + header.size() || length > body_bytes) {
    return invalid("{} is \"{}\", but must be a number from 0 to the body's {} bytes",
                   json_length_header, printable(header), body_bytes);
  }
  return length;
}

Result<RestInferRequest> parse_infer_body(std::string_view body,
                                          std::optional<std::size_t> json_length,
                                          std::size_t most_bytes, const ReserveBytes& reserve) {
  const std::string_view text = body.substr(0, json_length.value_or(body.size()));
  const Result<JsonDocument> document = parse_json_document(text);
  CUACTOR_TRY(document);
  if (json_member(document->root, "inputs") == nullptr) {
    return invalid("the request has no \"inputs\"");
  }
  RestInferRequest parsed;
  CUACTOR_TRY(read_request_options(document->root, parsed));
  // At worst a digit and a comma become eight bytes. A shape that promises more is going to be
  // refused, and must not take others' room until then.
  const auto reserve_for_body = [&](std::size_t bytes) {
    return !reserve || reserve(std::min(bytes, 4 * body.size()));
  };
  JsonInputReader reader(*document,
                         json_length ? std::optional(body.substr(text.size())) : std::nullopt,
                         most_bytes, reserve_for_body);
  const auto read_input = [&](const std::string& name, const json& input) -> Result<void> {
    const Result<HostArray> array = reader.read(name, input);
    CUACTOR_TRY(array);
    parsed.request.inputs.push_back({name, *array});
    return {};
  };
  CUACTOR_TRY(for_each_json_tensor(document->root, "inputs", read_input));
  if (reader.unread_bytes() > 0) {
    return invalid("the body ends with {} bytes that no input's binary_data_size accounts for",
                   reader.unread_bytes());
  }
  return parsed;
}

}  // namespace cuactor::detail::serving
