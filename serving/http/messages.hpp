#pragma once

#include <string>
#include <string_view>

#include <cuactor/serving/http/server.hpp>

namespace cuactor::detail::serving::http1 {

/// Whether they are equal but for the case of ASCII letters.
bool same_token(std::string_view one, std::string_view other);

/// An answer as it is sent: `front`, then `rest`. A large body is not copied to join its headers.
struct WireAnswer {
  std::string front{};
  std::string rest{};
};

struct Framing {
  bool is_head = false;
  bool keeps_alive = false;
};

/// The headers that frame the answer are always the server's own. A response that HTTP cannot
/// carry becomes a 500.
WireAnswer to_wire(http::Response response, Framing framing);

}  // namespace cuactor::detail::serving::http1
