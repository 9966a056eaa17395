#include <string>
#include <utility>

#include <protozero/pbf_writer.hpp>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/requests.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/infer_fields.hpp>
#include <cuactor/serving/protocol/inference.pb.h>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {
namespace {

using InferMessage = inference::ModelInferRequest;

/// Every request about a model begins with these two fields.
std::string fields_of_model(const ModelId& model) {
  std::string fields;
  protozero::pbf_writer writer(fields);
  writer.add_string(InferMessage::kModelNameFieldNumber, model.name);
  if (model.version) {
    writer.add_string(InferMessage::kModelVersionFieldNumber, std::to_string(*model.version));
  }
  return fields;
}

/// An input's description, and its raw contents up to where their bytes begin.
std::string fields_of_input(const std::string& name, const HostArray& array) {
  using Input = InferMessage::InferInputTensor;
  std::string fields;
  {
    protozero::pbf_writer request(fields);
    protozero::pbf_writer input(request, InferMessage::kInputsFieldNumber);
    input.add_string(Input::kNameFieldNumber, name);
    input.add_string(Input::kDatatypeFieldNumber, std::string(datatype_name(array.dtype())));
    input.add_packed_int64(Input::kShapeFieldNumber, array.shape().begin(), array.shape().end());
  }
  append_field_start(fields, infer_fields::Request::raw_input_contents, array.bytes().size());
  return fields;
}

}  // namespace

grpc::ByteBuffer server_metadata_request() {
  const grpc::Slice nothing;
  return {&nothing, 1};
}

grpc::ByteBuffer model_metadata_request(const ModelId& model) {
  const grpc::Slice fields(fields_of_model(model));
  return {&fields, 1};
}

Result<grpc::ByteBuffer> model_infer_request(const ModelId& model,
                                             const std::vector<ModelInput>& inputs) {
  EncodedMessage message{.pieces = {fields_of_model(model)}};
  for (const ModelInput& input : inputs) {
    const auto* array = std::get_if<HostArray>(&input.value);
    if (array == nullptr) {
      return invalid("the input {} is a tensor on a device, but must be a HostArray",
                     printable(input.name));
    }
    if (const Result<void> checked = array->check(); !checked) {
      return within("the input " + printable(input.name), checked.error());
    }
    message.pieces.emplace_back(fields_of_input(input.name, *array));
    if (!array->bytes().empty()) {
      message.pieces.emplace_back(*array);
    }
  }
  return grpc_service::pack(std::move(message));
}

}  // namespace cuactor::detail::serving
