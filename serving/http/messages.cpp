#include <algorithm>
#include <ctime>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/http/asio.hpp>
#include <cuactor/serving/http/messages.hpp>

// After asio.hpp, which configures Boost.
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

/// Up to here a copy costs less than a second packet.
constexpr std::size_t most_joined_bytes = std::size_t{16} << 10U;

bool is_header_name(std::string_view name) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyz-ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+.^_`|~";
  return !name.empty() && name.find_first_not_of(allowed) == std::string_view::npos;
}

http::Response sendable(http::Response response) {
  if (response.status < 200 || response.status > 599) {
    return http::error_response(500, fmt::format("the answer has the status {}", response.status));
  }
  for (const auto& [name, value] : response.headers) {
    if (!is_header_name(name)) {
      return http::error_response(
          500, fmt::format("the answer has a header named \"{}\"", printable(name)));
    }
  }
  return response;
}

std::optional<std::string_view> find_header(const http::Headers& headers, std::string_view name) {
  for (const auto& [its_name, value] : headers) {
    if (same_token(its_name, name)) {
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace

bool same_token(std::string_view one, std::string_view other) {
  return boost::beast::iequals({one.data(), one.size()}, {other.data(), other.size()});
}

WireAnswer to_wire(http::Response response, Framing framing) {
  response = sendable(std::move(response));
  const auto reason =
      boost::beast::http::obsolete_reason(static_cast<boost::beast::http::status>(response.status));
  const std::time_t now = std::time(nullptr);
  std::tm date{};
  gmtime_r(&now, &date);
  std::string front =
      fmt::format("HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %H:%M:%S} GMT\r\nConnection: {}\r\n",
                  response.status, std::string_view(reason.data(), reason.size()), date,
                  framing.keeps_alive ? "keep-alive" : "close");
  if (response.status == 503 && !find_header(response.headers, "Retry-After")) {
    front += "Retry-After: 1\r\n";
  }
  for (auto& [name, value] : response.headers) {
    if (same_token(name, "Content-Length") || same_token(name, "Transfer-Encoding") ||
        same_token(name, "Connection")) {
      continue;
    }
    // A line break in a value would begin a header of the value's choosing.
    std::ranges::replace_if(
        value, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
    front.append(name).append(": ").append(value).append("\r\n");
  }
  const bool may_have_body = response.status != 204 && response.status != 304;
  if (may_have_body) {
    front += fmt::format("Content-Length: {}\r\n", response.body.size());
  }
  front += "\r\n";
  if (framing.is_head || !may_have_body) {
    return {std::move(front)};
  }
  if (response.body.size() <= most_joined_bytes) {
    return {std::move(front) + response.body};
  }
  return {std::move(front), std::move(response.body)};
}

}  // namespace cuactor::detail::serving::http1

namespace cuactor::http {

std::optional<std::string_view> Request::header(std::string_view name) const {
  return detail::serving::http1::find_header(headers, name);
}

Response error_response(int status, std::string_view message) {
  using nlohmann::json;
  const std::string quoted = json(message).dump(-1, ' ', false, json::error_handler_t::replace);
  return {status, {{"Content-Type", "application/json"}}, "{\"error\":" + quoted + "}"};
}

}  // namespace cuactor::http
