#pragma once

#include <string>

#include <cuactor/serving/http/server.hpp>

namespace cuactor::detail::serving {

http::Response json_response(std::string body);

/// The protocol's error, with the status of its code, and the code itself in a header.
http::Response failure_response(const Error& error);

}  // namespace cuactor::detail::serving
