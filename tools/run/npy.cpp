#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "failure.hpp"
#include "npy.hpp"
#include "npy_header.hpp"

namespace run {
namespace {

using cuactor::Dims;
using cuactor::DType;
using cuactor::HostArray;

static_assert(std::endian::native == std::endian::little);

std::vector<std::byte> from_fortran_order(std::span<const std::byte> stored, const Dims& shape,
                                          std::size_t width) {
  std::vector<std::byte> bytes(stored.size());
  for (std::size_t from = 0; from < stored.size() / width; ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t axis : shape) {
      const auto size = static_cast<std::size_t>(axis);
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&bytes[to * width], &stored[from * width], width);
  }
  return bytes;
}

HostArray parse_npy(std::span<const std::byte> file) {
  const NpyHeader header =
      parse_npy_header({reinterpret_cast<const char*>(file.data()), file.size()});
  const std::span<const std::byte> stored = file.subspan(header.size);
  const std::size_t needed = byte_count(header.dtype, header.shape);
  if (stored.size() != needed) {
    fail("{}: it has {} bytes of elements, and {} {} needs {}",
         stored.size() < needed ? "is cut off" : "holds more than one array", stored.size(),
         to_string(header.dtype), to_string(header.shape), needed);
  }

  const std::size_t width = size_of(header.dtype);
  std::vector<std::byte> bytes = header.is_fortran_order
                                     ? from_fortran_order(stored, header.shape, width)
                                     : std::vector(stored.begin(), stored.end());
  for (std::size_t start = 0; header.is_big_endian && start < bytes.size(); start += width) {
    std::ranges::reverse(std::span(bytes).subspan(start, width));
  }
  return {header.dtype, header.shape, std::move(bytes)};
}

}  // namespace

std::size_t byte_count(DType dtype, const Dims& shape) {
  if (std::ranges::count(shape, 0) > 0) {
    return 0;
  }
  auto count = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) {
    if (size > INT64_MAX / count) {
      fail("the shape {} is too large", to_string(shape));
    }
    count *= size;
  }
  return static_cast<std::size_t>(count);
}

HostArray read_npy(const std::filesystem::path& path) {
  const cuactor::SharedBytes file = cuactor::SharedBytes::map(path).value();
  try {
    return parse_npy(file.view());
  } catch (const std::runtime_error& failure) {
    fail("{}: {}", path.string(), failure.what());
  }
}

void write_npy(const std::filesystem::path& path, const HostArray& array) {
  HostArray saved = array;
  if (array.dtype() == DType::bf16) {
    const auto narrow = array.view<cuactor::BFloat16>().value();
    saved = HostArray(array.shape(), std::vector<float>(narrow.begin(), narrow.end()));
  }
  std::ofstream file(path, std::ios::binary);
  file << format_npy_header(saved.dtype(), saved.shape());
  file.write(reinterpret_cast<const char*>(saved.bytes().data()),
             static_cast<std::streamsize>(saved.bytes().size()));
  file.close();
  if (!file) {
    fail("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  }
}

}  // namespace run
