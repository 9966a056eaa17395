#pragma once

// The user's request types and host twins, as a parent and its worker both name them.

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include <cuactor/kernels/core/remote_dispatcher.hpp>
#include <cuactor/messages/custom/custom.hpp>
#include <cuactor/messages/custom/typed_kernel.hpp>

namespace cuactor::detail {

/// For a request that has no obstacle.
UserOpId user_op_id(const Custom& request);
UserOpId user_op_id(std::string twin, std::span<const KernelParameter> signature);

/// Gives a new request the members that the parent packed, to run on `arguments`.
Result<std::shared_ptr<CustomPlan>> unpack_request(Custom request,
                                                   std::span<const std::byte> members,
                                                   const Arguments& arguments, Backend backend);

}  // namespace cuactor::detail
