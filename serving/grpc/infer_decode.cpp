#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/onnx/wire.hpp>
#include <cuactor/serving/grpc/infer_codec.hpp>
#include <cuactor/serving/grpc/infer_fields.hpp>
#include <cuactor/serving/grpc/typed_contents.hpp>

namespace cuactor::detail::serving {
namespace {

Result<void> copy_wire_name(std::string_view what, std::string_view name, std::string& copy) {
  if (name.size() > most_name_bytes) {
    return invalid("{} has {} bytes, but may have at most {}", what, name.size(), most_name_bytes);
  }
  copy = name;
  return {};
}

Result<void> read_wire_head(std::string_view message, InferRequest& request) {
  using infer_fields::Request;
  for (onnx::Fields field(message); field.next();) {
    const auto name = field.name<Request>();
    if (name == Request::model_name) {
      CUACTOR_TRY(copy_wire_name("model_name", field.bytes(), request.model));
    } else if (name == Request::model_version) {
      CUACTOR_TRY(copy_wire_name("model_version", field.bytes(), request.version));
    } else if (name == Request::id) {
      CUACTOR_TRY(copy_wire_name("id", field.bytes(), request.id));
    }
  }
  return {};
}

/// The key of an entry in a map of parameters, if that parameter is allowed.
Result<std::string_view> wire_parameter_name(std::string_view entry) {
  const std::string_view name = onnx::text_in(entry, infer_fields::MapEntry::key);
  CUACTOR_TRY(check_parameter(name));
  return name;
}

Result<void> read_wire_parameter(std::string_view entry, InferRequest& request) {
  using infer_fields::Parameter;
  const Result<std::string_view> name = wire_parameter_name(entry);
  CUACTOR_TRY(name);
  if (*name != "timeout") {
    return {};
  }
  std::int64_t timeout = -1;
  for (onnx::Fields field(onnx::text_in(entry, infer_fields::MapEntry::value)); field.next();) {
    if (field.name<Parameter>() == Parameter::int64_param) {
      timeout = field.integer();
    } else if (field.name<Parameter>() == Parameter::uint64_param) {
      timeout = field.integer() < 0 ? std::numeric_limits<std::int64_t>::max() : field.integer();
    }
  }
  if (timeout < 0) {
    return invalid("the parameter timeout must be a whole number of microseconds, from 0 on");
  }
  request.timeout = std::chrono::microseconds(timeout);
  return {};
}

Result<void> read_wire_output(std::string_view output, std::string& name) {
  using infer_fields::RequestedOutput;
  for (onnx::Fields field(output); field.next();) {
    if (field.name<RequestedOutput>() == RequestedOutput::name) {
      CUACTOR_TRY(copy_wire_name("an output's name", field.bytes(), name));
    } else if (field.name<RequestedOutput>() == RequestedOutput::parameters) {
      CUACTOR_TRY(wire_parameter_name(field.bytes()));
    }
  }
  return {};
}

/// One input, with its elements still encoded.
struct WireInput {
  std::string_view message{};
  std::string name{};
  TensorHeader header{};
  bool has_contents = false;
};

Result<WireInput> read_wire_input(std::string_view message, std::size_t most_bytes) {
  using infer_fields::Tensor;
  WireInput input{.message = message};
  std::string_view datatype;
  // One more than is allowed, so that `check_tensor` sees that there are too many.
  std::array<std::int64_t, max_rank + 1> shape{};
  std::size_t rank = 0;
  for (onnx::Fields field(message); field.next();) {
    switch (field.name<Tensor>()) {
      case Tensor::name:
        CUACTOR_TRY(copy_wire_name("an input's name", field.bytes(), input.name));
        break;
      case Tensor::datatype:
        datatype = field.bytes();
        break;
      case Tensor::shape:
        for (std::string_view sizes = field.varints(); !sizes.empty() && rank < shape.size();) {
          shape[rank++] = onnx::take_varint(sizes);
        }
        break;
      case Tensor::parameters:
        CUACTOR_TRY(wire_parameter_name(field.bytes()));
        break;
      case Tensor::contents:
        input.has_contents |= !field.bytes().empty();
        break;
    }
  }
  const Result<TensorHeader> header =
      check_tensor(input.name, datatype, std::span(shape).first(rank), most_bytes);
  CUACTOR_TRY(header);
  input.header = *header;
  return input;
}

Result<HostArray> read_wire_elements(const WireInput& input, std::optional<std::string_view> raw) {
  if (!raw) {
    return from_typed_contents(input.name, input.header, input.message);
  }
  if (input.has_contents) {
    return invalid("the tensor {}: it has contents, but the request has raw_input_contents too",
                   printable(input.name));
  }
  return from_raw(input.name, input.header, *raw);
}

Result<void> check_room_for_wire_tensor(std::string_view field, std::size_t count) {
  if (count == most_tensors) {
    return invalid("the request has more than {} {}", most_tensors, field);
  }
  return {};
}

Result<void> read_wire_body(std::string_view message, std::size_t most_bytes,
                            InferRequest& request) {
  using infer_fields::Request;
  std::vector<WireInput> inputs;
  std::vector<std::string_view> raw;
  for (onnx::Fields field(message); field.next();) {
    const auto name = field.name<Request>();
    if (name == Request::parameters) {
      CUACTOR_TRY(read_wire_parameter(field.bytes(), request));
    } else if (name == Request::inputs) {
      CUACTOR_TRY(check_room_for_wire_tensor("inputs", inputs.size()));
      Result<WireInput> input = read_wire_input(field.bytes(), most_bytes);
      CUACTOR_TRY(input);
      most_bytes -= input->header.bytes;
      inputs.push_back(std::move(*input));
    } else if (name == Request::outputs) {
      CUACTOR_TRY(check_room_for_wire_tensor("outputs", request.outputs.size()));
      CUACTOR_TRY(read_wire_output(field.bytes(), request.outputs.emplace_back()));
    } else if (name == Request::raw_input_contents) {
      CUACTOR_TRY(check_room_for_wire_tensor("raw_input_contents", raw.size()));
      raw.push_back(field.bytes());
    }
  }
  if (!raw.empty() && raw.size() != inputs.size()) {
    return invalid("the request has {} inputs, but {} raw_input_contents", inputs.size(),
                   raw.size());
  }
  request.inputs.reserve(inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Result<HostArray> array =
        read_wire_elements(inputs[index], raw.empty() ? std::nullopt : std::optional(raw[index]));
    CUACTOR_TRY(array);
    request.inputs.push_back({std::move(inputs[index].name), *array});
  }
  return {};
}

/// Reads the head, and the rest if there is a limit for it.
Result<InferRequest> read_wire_request(std::string_view message,
                                       std::optional<std::size_t> most_bytes) {
  try {
    InferRequest request;
    CUACTOR_TRY(read_wire_head(message, request));
    if (most_bytes) {
      CUACTOR_TRY(read_wire_body(message, *most_bytes, request));
    }
    return request;
  } catch (const onnx::WireError& error) {
    return invalid("the message is no ModelInferRequest: the field at byte {} is {}",
                   error.position - message.data(), error.is_cut ? "cut off" : "malformed");
  }
}

}  // namespace

Result<InferRequest> decode_infer_head(std::string_view message) {
  return read_wire_request(message, std::nullopt);
}

Result<InferRequest> decode_infer_request(std::string_view message, std::size_t most_bytes) {
  return read_wire_request(message, most_bytes);
}

}  // namespace cuactor::detail::serving
