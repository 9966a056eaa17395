#include <algorithm>
#include <array>
#include <new>

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>

#include <cuactor/serving/http/body.hpp>

namespace cuactor::detail::serving::http1 {
namespace {

bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

/// How zlib is told the format. "deflate" means zlib's own, but some clients omit its header.
int window_bits(std::string_view bytes) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(bytes[index]); };
  const bool is_zlib =
      bytes.size() >= 2 && byte(0) % 16 == Z_DEFLATED && ((byte(0) * 256) + byte(1)) % 31 == 0;
  return is_gzip(bytes) ? MAX_WBITS + 16 : is_zlib ? MAX_WBITS : -MAX_WBITS;
}

}  // namespace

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
  z_stream stream{};
  if (inflateInit2(&stream, window_bits(compressed)) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::array<char, std::size_t{32} << 10U> piece{};
  for (;;) {
    const std::size_t offered = std::min(compressed.size(), piece.size());
    stream.next_in = reinterpret_cast<const Bytef*>(compressed.data());
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = static_cast<uInt>(piece.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    compressed.remove_prefix(offered - stream.avail_in);
    if (Refusal refusal = into.append({piece.data(), piece.size() - stream.avail_out})) {
      return refusal;
    }
    if (status == Z_STREAM_END && compressed.empty()) {
      return std::nullopt;
    }
    if (status == Z_STREAM_END && is_gzip(compressed)) {
      inflateReset(&stream);  // A gzip file may have several members.
    } else if (status != Z_OK) {
      const char* why = status == Z_STREAM_END  ? "other bytes follow its end"
                        : status == Z_BUF_ERROR ? "it is cut off"
                                                : stream.msg;
      return http::error_response(400, fmt::format("the body cannot be decompressed: {}",
                                                   why != nullptr ? why : zError(status)));
    }
  }
}

}  // namespace cuactor::detail::serving::http1
