#include <algorithm>
#include <array>
#include <memory>
#include <new>

#define ZLIB_CONST
#include <zlib.h>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/net/inflate.hpp>

namespace cuactor::detail::serving {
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

Result<void> inflate_in_pieces(std::string_view compressed,
                               const std::function<bool(std::string_view piece)>& take) {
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
    if (!take({piece.data(), piece.size() - stream.avail_out}) ||
        (status == Z_STREAM_END && compressed.empty())) {
      return {};
    }
    if (status == Z_STREAM_END && is_gzip(compressed)) {
      inflateReset(&stream);  // A gzip file may have several members.
    } else if (status != Z_OK) {
      const char* why = status == Z_STREAM_END  ? "other bytes follow its end"
                        : status == Z_BUF_ERROR ? "it is cut off"
                                                : stream.msg;
      return invalid("{}", why != nullptr ? why : zError(status));
    }
  }
}

}  // namespace cuactor::detail::serving
