#include <fmt/format.h>

#include <cuactor/serving/http/body.hpp>
#include <cuactor/serving/net/inflate.hpp>

namespace cuactor::detail::serving::http1 {

http::Response body_too_large(std::size_t most_bytes) {
  return http::error_response(413, fmt::format("the body is over {} bytes", most_bytes));
}

http::Response budget_is_spent() {
  return http::error_response(
      503, "the server is overloaded: its memory for requests and answers is used up");
}

Refusal Body::append(std::string_view more) {
  if (more.size() > most_bytes - bytes.size()) {
    return body_too_large(most_bytes);
  }
  if (!share.try_grow(more.size())) {
    return budget_is_spent();
  }
  if (const std::size_t needed = bytes.size() + more.size(); needed > bytes.capacity()) {
    // Doubling would copy half of a large body while all other connections wait. Steps of eight
    // that end at `most_bytes` copy an eighth, and pages take no memory until they are written.
    std::size_t capacity = most_bytes;
    while (capacity / 8 >= needed) {
      capacity /= 8;
    }
    bytes.reserve(capacity);
  }
  bytes.append(more);
  return std::nullopt;
}

Refusal inflate_into(Body& into, std::string_view compressed) {
  Refusal refusal;
  const Result<void> inflated = inflate_in_pieces(compressed, [&](std::string_view piece) {
    refusal = into.append(piece);
    return !refusal;
  });
  if (!inflated) {
    return http::error_response(400,
                                "the body cannot be decompressed: " + inflated.error().message);
  }
  return refusal;
}

}  // namespace cuactor::detail::serving::http1
