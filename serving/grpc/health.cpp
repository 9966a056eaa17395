#include <utility>
#include <vector>

#include <protozero/pbf_builder.hpp>

#include <cuactor/base/status.hpp>
#include <cuactor/models/onnx/wire.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/health.hpp>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving::grpc_service {
namespace {

enum class HealthRequestField : std::uint32_t { service = 1 };
enum class HealthResponseField : std::uint32_t { status = 1 };

}  // namespace

Result<std::string> decode_health_request(grpc::ByteBuffer& message) {
  const Result<grpc::Slice> bytes = unpack(message, largest_small_request);
  CUACTOR_TRY(bytes);
  try {
    const std::string_view name = onnx::text_in(view_of(*bytes), HealthRequestField::service);
    if (name.size() > most_name_bytes) {
      return invalid("service has {} bytes, but may have at most {}", name.size(), most_name_bytes);
    }
    return std::string(name);
  } catch (const onnx::WireError&) {
    return invalid("the message is no HealthCheckRequest");
  }
}

grpc::ByteBuffer encode_health_response(ServingStatus status) {
  std::string bytes;
  protozero::pbf_builder<HealthResponseField>(bytes).add_enum(HealthResponseField::status,
                                                              static_cast<std::int32_t>(status));
  return pack({.pieces = {std::move(bytes)}});
}

ServingStatus Health::status_of(const std::string& service) const {
  const bool is_server = service.empty() || service == "inference.GRPCInferenceService";
  if (!has_stopped_ && (is_server ? endpoints_.is_ready() : endpoints_.is_ready(service, ""))) {
    return ServingStatus::serving;
  }
  if (is_server || endpoints_.repository().status({service})) {
    return ServingStatus::not_serving;
  }
  const std::scoped_lock lock(mutex_);
  return remembered_.contains(service) ? ServingStatus::not_serving
                                       : ServingStatus::service_unknown;
}

void Health::remember_models() {
  if (const auto versions = endpoints_.repository().states()) {
    const std::scoped_lock lock(mutex_);
    for (const VersionState& version : *versions) {
      remembered_.insert(version.name);
    }
  }
}

}  // namespace cuactor::detail::serving::grpc_service
