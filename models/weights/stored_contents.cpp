#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/messages/transfer/transfer.hpp>
#include <cuactor/models/weights/stored_contents.hpp>

namespace cuactor::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Few enough to stay in the cache between reading and converting.
constexpr std::size_t elements_converted_at_once = 32768;

using StoredConversion = void (*)(const std::byte* from, std::byte* to, std::size_t count);

template <Floating From, Floating To>
void convert_stored(const std::byte* from, std::byte* to, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    From stored{};
    std::memcpy(&stored, from + (index * sizeof(From)), sizeof(From));
    const To converted = convert<To>(stored);
    std::memcpy(to + (index * sizeof(To)), &converted, sizeof(To));
  }
}

StoredConversion stored_conversion(DType from, DType to) {
  return visit_floating(from, [to]<class From>() {
    return visit_floating(to,
                          []<class To>() -> StoredConversion { return convert_stored<From, To>; });
  });
}

class StoredContents final : public Contents {
 public:
  StoredContents(const StoredTensor& stored, DType dtype)
      : bytes_(stored.bytes), from_(stored.dtype), to_(dtype) {}

  [[nodiscard]] Result<void> read(std::size_t offset, std::span<std::byte> piece) const override {
    if (from_ == to_) {
      return bytes_.read(offset, piece);
    }
    const std::size_t first = offset / size_of(to_);
    const std::size_t count = piece.size() / size_of(to_);
    std::vector<std::byte> stored;
    for (std::size_t done = 0; done < count; done += elements_converted_at_once) {
      const std::size_t part = std::min(count - done, elements_converted_at_once);
      stored.resize(part * size_of(from_));
      CUACTOR_TRY(bytes_.read((first + done) * size_of(from_), stored));
      stored_conversion(from_, to_)(stored.data(), &piece[done * size_of(to_)], part);
    }
    return {};
  }

 private:
  SharedBytes bytes_;
  DType from_;
  DType to_;
};

}  // namespace

Result<std::shared_ptr<const Contents>> contents_of(const StoredTensor& stored, DType dtype) {
  CUACTOR_TRY(check_byte_count(stored.shape, stored.dtype, stored.bytes.size()));
  if (dtype != stored.dtype &&
      !(dtypes::floating.contains(dtype) && dtypes::floating.contains(stored.dtype))) {
    return invalid("it is stored as {} and wanted as {}, but both must be {}",
                   to_string(stored.dtype), to_string(dtype), dtypes::floating.names());
  }
  return std::make_shared<const StoredContents>(stored, dtype);
}

}  // namespace cuactor::detail
