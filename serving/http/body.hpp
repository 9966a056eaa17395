#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/serving/http/server.hpp>
#include <cuactor/serving/net/budget.hpp>

namespace cuactor::detail::serving::http1 {

/// The answer that refuses a request, or nothing if it may go on.
using Refusal = std::optional<http::Response>;

http::Response body_too_large(std::size_t most_bytes);
http::Response budget_is_spent();

/// A request's bytes, with their share of the budget. Only bytes that have come count, so a client
/// gains nothing by declaring a large body.
struct Body {
  Body() = default;
  Body(const Budget& budget, std::size_t most) : share(budget), most_bytes(most) {}

  /// Refuses them if they would pass `most_bytes` or the budget.
  Refusal append(std::string_view more);

  std::string bytes;
  Share share;
  std::size_t most_bytes = 0;
};

/// Undoes gzip or deflate, piece by piece, so that `into` can refuse before the memory is taken.
Refusal inflate_into(Body& into, std::string_view compressed);

}  // namespace cuactor::detail::serving::http1
