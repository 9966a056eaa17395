#pragma once

// Messages as frames of bytes: a header with the size and checksums, then CAF's binary form.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <cuactor/actors/isolation/protocol.hpp>

namespace cuactor::detail::wire {

using Bytes = std::vector<char>;

inline constexpr std::size_t header_bytes = 24;

Bytes encode(const Order& order);
Bytes encode(const Report& report);
/// Fills in the header, for which `frame` begins with room.
void seal(Bytes& frame);

/// Makes messages of a stream of bytes, which it does not trust. An error says what is wrong with
/// them, as in "a message that fails its checksum", and nothing can be read after one.
class Decoder {
 public:
  /// Reads what `socket` has. False at its end.
  bool receive(int socket);
  /// Takes bytes that came another way.
  void append(std::span<const char> bytes);
  /// Whether a frame has begun and not ended.
  [[nodiscard]] bool is_midway() const { return begin_ != end_; }

  /// Nothing while no frame is whole.
  Result<std::optional<Order>> next_order();
  Result<std::optional<Report>> next_report();

 private:
  template <class Message>
  Result<std::optional<Message>> next(std::size_t most_bytes);
  /// Drops what has been read, and makes room for `bytes` after the rest.
  void make_room(std::size_t bytes);

  Bytes buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace cuactor::detail::wire
