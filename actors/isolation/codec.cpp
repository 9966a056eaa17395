// CAF lays out the numbers. Sequences are read here, since CAF sizes one by its prefix alone.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include <caf/binary_deserializer.hpp>
#include <caf/binary_serializer.hpp>
#include <caf/config.hpp>
#include <sys/socket.h>

#include <cuactor/actors/isolation/codec.hpp>
#include <cuactor/actors/isolation/fields.hpp>
#include <cuactor/base/hash.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail::wire {
namespace {

constexpr std::uint32_t magic = 0x74636163;
constexpr std::size_t largest_report = std::size_t{16} << 20U;
constexpr std::size_t receive_bytes = std::size_t{64} << 10U;

struct Header {
  std::uint32_t mark;
  /// Of `size`, so that a damaged one is not waited for.
  std::uint32_t size_checksum;
  std::uint64_t size;
  std::uint64_t checksum;
};
static_assert(sizeof(Header) == header_bytes);

std::uint32_t checksum_of(std::uint64_t size) {
  return static_cast<std::uint32_t>(fnv1a(std::as_bytes(std::span(&size, 1))));
}

Error damaged(std::string what) {
  return {ErrorCode::device_lost, std::move(what)};
}

template <class T>
concept Variant = requires { std::variant_size<T>::value; };
template <class T>
concept Sequence = requires(T& items) { items.resize(0); };
template <class T>
concept ByteSequence = Sequence<T> && sizeof(typename T::value_type) == 1;

#if CAF_MAJOR_VERSION >= 1

using Buffer = caf::byte_buffer;

caf::binary_serializer serializer_to(Buffer& buffer) {
  return caf::binary_serializer(buffer);
}
caf::binary_deserializer deserializer_of(std::span<const char> bytes) {
  return {bytes.data(), bytes.size()};
}
Bytes to_bytes(const Buffer& buffer) {
  const auto* first = reinterpret_cast<const char*>(buffer.data());
  return {first, first + buffer.size()};
}
bool transfer(auto& archive, auto& number) {
  return archive.value(number);
}
bool transfer(auto& archive, void* bytes, std::size_t size) {
  return archive.value(caf::span(static_cast<std::byte*>(bytes), size));
}

#else

using Buffer = Bytes;

caf::binary_serializer serializer_to(Buffer& buffer) {
  return {nullptr, buffer};
}
caf::binary_deserializer deserializer_of(std::span<const char> bytes) {
  return {nullptr, bytes.data(), bytes.size()};
}
Bytes to_bytes(Buffer& buffer) {
  return std::move(buffer);
}
bool transfer(auto& archive, auto& number) {
  return !archive.apply(number);
}
bool transfer(auto& archive, void* bytes, std::size_t size) {
  return !archive.apply_raw(size, bytes);
}

#endif

class Writer {
 public:
  explicit Writer(Buffer& frame) : out_(serializer_to(frame)) {}

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      put(reinterpret_cast<std::uintptr_t>(value));
    } else if constexpr (std::is_enum_v<T> || OneOf<T, bool, char, std::uint8_t>) {
      static_assert(sizeof(T) == 1);
      put_bytes(&value, 1);
    } else if constexpr (std::is_integral_v<T>) {
      T number = value;
      transfer(out_, number);  // Appending to a vector does not fail.
    } else if constexpr (Variant<T>) {
      put(static_cast<std::uint8_t>(value.index()));
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else if constexpr (ByteSequence<T>) {
      put(value.size());
      put_bytes(value.data(), value.size());
    } else if constexpr (Sequence<T> || std::same_as<T, Dims>) {
      put(value.size());
      for (const auto& item : value) {
        put(item);
      }
    } else {
      visit_fields(const_cast<T&>(value), [&](const auto&... fields) { (put(fields), ...); });
    }
  }

 private:
  // Inlined for one byte, it makes g++ 12 warn of a copy that never happens.
  [[gnu::noinline]] void put_bytes(const void* bytes, std::size_t size) {
    if (size > 0) {
      transfer(out_, const_cast<void*>(bytes), size);
    }
  }

  caf::binary_serializer out_;
};

/// Throws `Exception` at the first thing that is wrong.
class Reader {
 public:
  explicit Reader(std::span<const char> bytes) : in_(deserializer_of(bytes)) {}

  template <class T>
  T get() {
    T value{};
    fill(value);
    return value;
  }
  void finish() const { require(in_.remaining() == 0, "has bytes left over"); }

 private:
  static void require(bool condition, const char* complaint) {
    if (!condition) {
      throw Exception(damaged(fmt::format("a message that {}", complaint)));
    }
  }

  template <class T>
  void fill(T& value) {
    if constexpr (std::is_pointer_v<T>) {
      value = reinterpret_cast<T>(get<std::uintptr_t>());
    } else if constexpr (std::is_enum_v<T> || OneOf<T, bool, char>) {
      value = static_cast<T>(get<std::uint8_t>());
      if constexpr (std::same_as<T, ErrorCode>) {
        require(to_string(value) != to_string(ErrorCode{0xFF}), "has an unknown error code");
      }
    } else if constexpr (std::is_integral_v<T>) {
      require(transfer(in_, value), "ends too early");
    } else if constexpr (Variant<T>) {
      fill_variant(value, std::make_index_sequence<std::variant_size_v<T>>{});
    } else if constexpr (Sequence<T> || std::same_as<T, Dims>) {
      fill_sequence(value);
    } else {
      visit_fields(value, [&](auto&... fields) { (fill(fields), ...); });
    }
  }

  template <class T, std::size_t... index>
  void fill_variant(T& value, std::index_sequence<index...> /*indices*/) {
    const auto held = get<std::uint8_t>();
    require(((held == index && (fill(value.template emplace<index>()), true)) || ...),
            "is of an unknown kind");
  }

  template <class T>
  void fill_sequence(T& items) {
    const auto size = get<std::size_t>();
    require(size <= in_.remaining(), "counts more items than it holds");
    if constexpr (ByteSequence<T>) {
      items.resize(size);
      require(size == 0 || transfer(in_, items.data(), size), "ends too early");
    } else {
      for (std::size_t index = 0; index < size; ++index) {
        items.push_back(get<std::remove_cvref_t<decltype(*items.begin())>>());
      }
    }
  }

  caf::binary_deserializer in_;
};

template <class Message>
Bytes frame_of(const Message& message) {
  Buffer buffer;
  buffer.reserve(512);
  buffer.resize(header_bytes);
  Writer(buffer).put(message);
  Bytes frame = to_bytes(buffer);
  seal(frame);
  return frame;
}

}  // namespace

Hello own_hello() {
  return {CUACTOR_VERSION, CUACTOR_FINGERPRINT};
}

Bytes encode(const Order& order) {
  return frame_of(order);
}

Bytes encode(const Report& report) {
  return frame_of(report);
}

void seal(Bytes& frame) {
  const auto body = std::as_bytes(std::span(frame).subspan(header_bytes));
  const Header header{magic, checksum_of(body.size()), body.size(), fnv1a(body)};
  std::memcpy(frame.data(), &header, sizeof header);
}

void Decoder::make_room(std::size_t bytes) {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  buffer_.resize(std::max(buffer_.size(), end_ + bytes));
}

void Decoder::append(std::span<const char> bytes) {
  make_room(bytes.size());
  std::memcpy(buffer_.data() + end_, bytes.data(), bytes.size());
  end_ += bytes.size();
}

bool Decoder::receive(int socket) {
  make_room(receive_bytes);
  const ssize_t size = recv(socket, buffer_.data() + end_, buffer_.size() - end_, 0);
  if (size < 0) {
    return errno == EINTR || errno == EAGAIN;
  }
  end_ += static_cast<std::size_t>(size);
  return size > 0;
}

template <class Message>
Result<std::optional<Message>> Decoder::next(std::size_t most_bytes) {
  Header header{};
  if (end_ - begin_ < sizeof header) {
    return std::nullopt;
  }
  std::memcpy(&header, buffer_.data() + begin_, sizeof header);
  if (header.mark != magic || header.size_checksum != checksum_of(header.size)) {
    return damaged("bytes that begin no message");
  }
  if (header.size > most_bytes) {
    return damaged(
        fmt::format("a message of {} bytes, where {} are the most", header.size, most_bytes));
  }
  if (end_ - begin_ - sizeof header < header.size) {
    return std::nullopt;
  }
  const std::span<const char> body(buffer_.data() + begin_ + sizeof header, header.size);
  if (header.checksum != fnv1a(std::as_bytes(body))) {
    return damaged("a message that fails its checksum");
  }
  begin_ += sizeof header + header.size;
  return guarded([&]() -> Result<std::optional<Message>> {
    Reader reader(body);
    auto message = reader.get<Message>();
    reader.finish();
    return std::optional(std::move(message));
  });
}

Result<std::optional<Order>> Decoder::next_order() {
  return next<Order>(std::numeric_limits<std::size_t>::max());
}

Result<std::optional<Report>> Decoder::next_report() {
  return next<Report>(largest_report);
}

}  // namespace cuactor::detail::wire
