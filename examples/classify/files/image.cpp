#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <libexif/exif-data.h>

#include "files/codecs.hpp"
#include "files/image.hpp"
#include "files/input.hpp"

namespace classify {
namespace {

constexpr std::size_t max_image_bytes = std::size_t{1} << 30U;
constexpr unsigned upright = 1;

/// EXIF's orientation, from 1 to 8. As in viewers, metadata that makes no sense is ignored.
unsigned orientation_of(const std::string& exif) {
  if (exif.empty()) {
    return upright;
  }
  std::vector<unsigned char> block(exif_prefix.begin(), exif_prefix.end());
  block.insert(block.end(), exif.begin(), exif.end());
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(block.data(), static_cast<unsigned>(block.size())), exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return upright;
  }
  const unsigned value = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return value >= 1 && value <= 8 ? value : upright;
}

Image turned_upright(Image stored, unsigned orientation) {
  if (orientation == upright) {
    return stored;
  }
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image{.width = transposed ? stored.height : stored.width,
              .height = transposed ? stored.width : stored.height,
              .pixels = std::vector<std::uint8_t>(stored.pixels.size())};
  for (std::size_t row = 0; row < stored.height; ++row) {
    const std::size_t y = from_bottom ? stored.height - 1 - row : row;
    for (std::size_t column = 0; column < stored.width; ++column) {
      const std::size_t x = from_right ? stored.width - 1 - column : column;
      const std::size_t target = transposed ? (x * image.width) + y : (y * image.width) + x;
      std::copy_n(&stored.pixels[((row * stored.width) + column) * Image::channels],
                  Image::channels, &image.pixels[target * Image::channels]);
    }
  }
  return image;
}

}  // namespace

void Encoded::check_size(std::uint64_t width, std::uint64_t height) const {
  if (width * height > max_pixels) {
    throw TooManyPixels(
        name, fmt::format("is too large: {} x {} pixels, and the limit is {} in all", width, height,
                          max_pixels));
  }
}

Image decode_image(std::string_view bytes, std::string_view name, std::size_t max_pixels) {
  const bool is_png = bytes.starts_with("\x89PNG");
  if (!is_png && !bytes.starts_with("\xFF\xD8")) {
    throw InputError(name, cuactor::describe_wrong_file(bytes, "a PNG or JPEG image"));
  }
  try {
    const Encoded encoded{.bytes = bytes, .name = name, .max_pixels = max_pixels};
    Decoded decoded = is_png ? decode_png(encoded) : decode_jpeg(encoded);
    return turned_upright(std::move(decoded.image), orientation_of(decoded.exif));
  } catch (const std::bad_alloc&) {
    throw InputError(name, "is too large for the memory that is left");
  }
}

Image read_image(const std::filesystem::path& path) {
  return decode_image(read_file(path, max_image_bytes), path.string());
}

}  // namespace classify
