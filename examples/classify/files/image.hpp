#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "files/input.hpp"

namespace classify {

/// Rows of 8-bit red, green and blue, from the top left.
struct Image {
  static constexpr std::size_t channels = 3;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<std::uint8_t> pixels{};

  bool operator==(const Image&) const = default;
};

/// Enough for a 200-megapixel camera.
inline constexpr std::size_t default_max_pixels = 250'000'000;

/// For an image whose header gives more pixels than the limit. None of them were decoded.
class TooManyPixels : public InputError {
 public:
  using InputError::InputError;
};

/// Decodes a PNG or JPEG, turns it upright by its EXIF orientation and puts white behind any
/// transparency. Throws an `InputError` that starts with `name`. Thread-safe.
Image decode_image(std::string_view bytes, std::string_view name,
                   std::size_t max_pixels = default_max_pixels);

Image read_image(const std::filesystem::path& path);

}  // namespace classify
