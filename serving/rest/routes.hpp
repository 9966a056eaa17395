#pragma once

#include <memory>

#include <cuactor/serving/http/server.hpp>

namespace cuactor::detail::serving {

class Endpoints;

/// The protocol's HTTP routes, and /metrics.
http::Handlers rest_routes(std::shared_ptr<const Endpoints> endpoints);

}  // namespace cuactor::detail::serving
