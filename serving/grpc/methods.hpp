#pragma once

#include <memory>

#include <cuactor/serving/grpc/call.hpp>

namespace cuactor::detail::serving::grpc_service {

/// The call for the method that `context` names. For an unknown one, it fails when it is started.
std::shared_ptr<Call> make_call(Service& service, grpc::GenericCallbackServerContext& context);

}  // namespace cuactor::detail::serving::grpc_service
