#include <utility>

#include <cuactor/serving/protocol/status.hpp>
#include <cuactor/serving/rest/responses.hpp>

namespace cuactor::detail::serving {

http::Response json_response(std::string body) {
  return {.headers = {{"Content-Type", "application/json"}}, .body = std::move(body)};
}

http::Response failure_response(const Error& error) {
  http::Response response = http::error_response(http_status(error.code), error.message);
  response.headers.emplace_back(error_code_key, to_string(error.code));
  return response;
}

}  // namespace cuactor::detail::serving
