#include <algorithm>
#include <string_view>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/onnx/wire.hpp>
#include <cuactor/serving/client/responses.hpp>
#include <cuactor/serving/grpc/typed_contents.hpp>
#include <cuactor/serving/protocol/inference.pb.h>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {
namespace {

/// A tensor of the metadata or of an answer, which have the same numbers. It points into them.
struct DescribedTensor {
  std::string_view name{};
  std::string_view datatype{};
  std::vector<std::int64_t> shape{};
  /// The whole message.
  std::string_view encoded{};
};

/// Calls `read` with the response's bytes, and blames the node for any that make no sense.
template <class Read>
auto reading_response(const grpc::ByteBuffer& response, const Read& read) {
  using Value = decltype(read(std::string_view()));
  Value value = guarded([&]() -> Value {
    grpc::Slice whole;
    if (!response.TrySingleSlice(&whole).ok() && !response.DumpToSingleSlice(&whole).ok()) {
      return invalid("it has no message");
    }
    try {
      return read(std::string_view(reinterpret_cast<const char*>(whole.begin()), whole.size()));
    } catch (const onnx::WireError&) {
      return invalid("it is no message of the protocol");
    }
  });
  if (!value && value.error().code == ErrorCode::invalid_argument) {
    return Value(
        failure(ErrorCode::internal, "the node's answer is wrong: {}", value.error().message));
  }
  return value;
}

/// The values of a repeated field that has one for each tensor.
Result<std::vector<std::string_view>> one_for_each_tensor(std::string_view message, int number) {
  std::vector<std::string_view> values;
  for (onnx::Fields field(message); field.next();) {
    if (field.name<int>() == number) {
      if (values.size() == most_tensors) {
        return invalid("it has more than {} tensors", most_tensors);
      }
      values.push_back(field.bytes());
    }
  }
  return values;
}

Result<std::vector<DescribedTensor>> described_tensors(std::string_view message, int number) {
  using Output = inference::ModelInferResponse::InferOutputTensor;
  const auto encoded = one_for_each_tensor(message, number);
  CUACTOR_TRY(encoded);
  std::vector<DescribedTensor> tensors;
  for (const std::string_view fields : *encoded) {
    DescribedTensor& tensor = tensors.emplace_back();
    tensor.encoded = fields;
    tensor.name = onnx::text_in<int>(fields, Output::kNameFieldNumber);
    tensor.datatype = onnx::text_in<int>(fields, Output::kDatatypeFieldNumber);
    for (onnx::Fields field(fields); field.next();) {
      if (field.name<int>() == Output::kShapeFieldNumber) {
        for (auto sizes = field.varints(); !sizes.empty() && tensor.shape.size() <= max_rank;) {
          tensor.shape.push_back(onnx::take_varint(sizes));
        }
      }
    }
    if (tensor.shape.size() > max_rank || !dtype_named(tensor.datatype)) {
      return failure(ErrorCode::unsupported,
                     "the tensor {} has the datatype \"{}\" or more than {} axes, which cuactor "
                     "cannot hold",
                     printable(tensor.name), printable(tensor.datatype), max_rank);
    }
  }
  return tensors;
}

Result<std::vector<TensorInfo>> tensor_infos(std::string_view message, int number) {
  const auto tensors = described_tensors(message, number);
  CUACTOR_TRY(tensors);
  std::vector<TensorInfo> infos;
  for (const DescribedTensor& tensor : *tensors) {
    std::vector<Axis> axes;
    axes.reserve(tensor.shape.size());
    for (const std::int64_t size : tensor.shape) {
      axes.push_back(size < 0 ? Axis{} : Axis{.size = size});
    }
    infos.push_back({std::string(tensor.name), *dtype_named(tensor.datatype), std::move(axes)});
  }
  return infos;
}

Result<ModelOutputs> outputs_in(std::string_view message, const RemoteSignature& signature,
                                std::size_t bytes_left) {
  using Response = inference::ModelInferResponse;
  const auto tensors = described_tensors(message, Response::kOutputsFieldNumber);
  CUACTOR_TRY(tensors);
  const auto raw = one_for_each_tensor(message, Response::kRawOutputContentsFieldNumber);
  CUACTOR_TRY(raw);
  if (tensors->empty() || (!raw->empty() && raw->size() != tensors->size())) {
    return invalid("it has {} outputs, and the bytes of {}", tensors->size(), raw->size());
  }

  // A newer version of the model may have outputs that the signature lacks. Those come last.
  std::vector<std::pair<std::ptrdiff_t, std::size_t>> order;
  for (const DescribedTensor& tensor : *tensors) {
    const auto known = std::ranges::find(signature.outputs, tensor.name, &TensorInfo::name);
    order.emplace_back(known - signature.outputs.begin(), order.size());
  }
  std::ranges::sort(order);

  std::vector<std::string> names;
  std::vector<HostArray> values;
  for (const auto& [place, index] : order) {
    const DescribedTensor& tensor = (*tensors)[index];
    const auto header = check_tensor(tensor.name, tensor.datatype, tensor.shape, bytes_left);
    CUACTOR_TRY(header);
    bytes_left -= header->bytes;
    const Result<HostArray> array = raw->empty()
                                        ? from_typed_contents(tensor.name, *header, tensor.encoded)
                                        : from_raw(tensor.name, *header, (*raw)[index]);
    CUACTOR_TRY(array);
    names.emplace_back(tensor.name);
    values.push_back(*array);
  }
  return ModelOutputs(std::move(names), std::move(values));
}

}  // namespace

Result<std::string> read_server_name(const grpc::ByteBuffer& response) {
  return reading_response(response, [](std::string_view message) -> Result<std::string> {
    return printable(
        onnx::text_in<int>(message, inference::ServerMetadataResponse::kNameFieldNumber));
  });
}

Result<RemoteSignature> read_signature(const grpc::ByteBuffer& response) {
  return reading_response(response, [](std::string_view message) -> Result<RemoteSignature> {
    using Response = inference::ModelMetadataResponse;
    const auto inputs = tensor_infos(message, Response::kInputsFieldNumber);
    CUACTOR_TRY(inputs);
    const auto outputs = tensor_infos(message, Response::kOutputsFieldNumber);
    CUACTOR_TRY(outputs);
    return RemoteSignature{*inputs, *outputs};
  });
}

Result<ModelOutputs> read_outputs(const grpc::ByteBuffer& response,
                                  const RemoteSignature& signature, std::size_t most_bytes) {
  return reading_response(response, [&](std::string_view message) {
    return outputs_in(message, signature, most_bytes);
  });
}

}  // namespace cuactor::detail::serving
