#include <array>
#include <cstring>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include <png.h>

#include "files/codecs.hpp"
#include "files/input.hpp"

namespace classify {
namespace {

constexpr std::size_t rgba = 4;

/// RGBA as RGB over white.
std::vector<std::uint8_t> flattened(std::vector<std::uint8_t> pixels) {
  const std::size_t count = pixels.size() / rgba;
  for (std::size_t pixel = 0; pixel < count; ++pixel) {
    const int alpha = pixels[(pixel * rgba) + 3];
    for (std::size_t channel = 0; channel < Image::channels; ++channel) {
      const int darkness = 255 - pixels[(pixel * rgba) + channel];
      pixels[(pixel * Image::channels) + channel] =
          static_cast<std::uint8_t>(255 - (((darkness * alpha) + 127) / 255));
    }
  }
  pixels.resize(count * Image::channels);
  return pixels;
}

class PngDecoder {
 public:
  explicit PngDecoder(const Encoded& encoded)
      : encoded_(encoded),
        unread_(encoded.bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr)),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded decode() {
    if (info_ == nullptr) {
      throw std::bad_alloc();
    }
    png_set_error_fn(png_, this, stop, [](png_structp, const char*) {});
    png_set_read_fn(png_, this, read);
    attempt([&] { png_read_info(png_, info_); });
    const std::size_t width = png_get_image_width(png_, info_);
    const std::size_t height = png_get_image_height(png_, info_);
    encoded_.check_size(width, height);

    std::vector<std::uint8_t> pixels(width * height * rgba);
    attempt([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 0xFFFF, PNG_FILLER_AFTER);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (std::size_t row = 0; row < height; ++row) {
          png_read_row(png_, &pixels[row * width * rgba], nullptr);
        }
      }
      png_read_end(png_, info_);
    });
    return {.image = {.width = width, .height = height, .pixels = flattened(std::move(pixels))},
            .exif = exif()};
  }

 private:
  [[noreturn]] static void stop(png_structp png, const char* message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::string_view(message).copy(self.message_.data(), self.message_.size() - 1);
    escape_to(self.escape_);
  }

  static void read(png_structp png, png_bytep destination, std::size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    if (count > self.unread_.size()) {
      self.cut_off_ = true;
      escape_to(self.escape_);
    }
    std::memcpy(destination, self.unread_.data(), count);
    self.unread_.remove_prefix(count);
  }

  template <class Steps>
  void attempt(const Steps& steps) {
    if (!completes(escape_, steps)) {
      // libpng has a limit of its own on each side.
      encoded_.check_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
      throw InputError(encoded_.name, cut_off_ ? "is cut off: the PNG ends before its image does"
                                               : std::string("is a damaged or unsupported PNG: ") +
                                                     message_.data());
    }
  }

  [[nodiscard]] std::string exif() const {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(png_, info_, &size, &data);
    return {data, data + size};
  }

  Encoded encoded_;
  std::string_view unread_;
  png_structp png_;
  png_infop info_;
  std::jmp_buf escape_{};
  std::array<char, 256> message_{};
  bool cut_off_ = false;
};

}  // namespace

Decoded decode_png(const Encoded& encoded) {
  return PngDecoder(encoded).decode();
}

}  // namespace classify
