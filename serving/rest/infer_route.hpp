#pragma once

#include <cuactor/serving/http/server.hpp>
#include <cuactor/serving/rest/paths.hpp>

namespace cuactor::detail::serving {

class Endpoints;

/// Parses the request and starts its run. Unless it fails, `reply` is called when the run is over.
Result<void> start_rest_inference(const Endpoints& endpoints, const Route& route,
                                  const http::Request& request, const http::Reply& reply);

}  // namespace cuactor::detail::serving
