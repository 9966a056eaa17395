#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <cuactor/serving/http/body.hpp>
#include <cuactor/serving/http/server.hpp>

namespace cuactor::detail::serving::http1 {

/// What the request line and the headers may take together. It also bounds a chunk's size line,
/// and the trailers.
inline constexpr std::size_t most_head_bytes = std::size_t{32} << 10U;
inline constexpr std::ptrdiff_t most_header_count = 128;

/// A request's line and headers, and what they say of the rest.
struct Head {
  http::Request request{};
  bool is_head = false;
  bool keeps_alive = false;
  bool expects_continue = false;
  bool is_compressed = false;
};

/// Parses one request from bytes as they come. It touches no socket.
class RequestReader {
 public:
  RequestReader();
  ~RequestReader();

  /// Parses from the front of `input`, and removes what it has used. It stops after the headers,
  /// so that the caller can decide about the body. After a refusal it cannot go on.
  Refusal read(std::string_view& input);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool is_done() const;
  /// How much of the body has come, without the lines around its chunks.
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  /// How much of the body is yet to come, once there is a head. Nothing if chunks are.
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_come() const;

  Head head;
  /// Where the body goes. Without one it is skipped.
  std::optional<Body> body;

 private:
  Refusal read_head(std::string_view& input);
  Refusal read_body(std::string_view& input);

  struct Parser;
  std::unique_ptr<Parser> parser_;
  std::size_t head_bytes_ = 0;
  std::uint64_t body_bytes_ = 0;
};

}  // namespace cuactor::detail::serving::http1
