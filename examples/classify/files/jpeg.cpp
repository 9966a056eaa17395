#include <array>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include <jpeglib.h>
// After jpeglib.h, whose settings decide which messages exist.
#include <jerror.h>

#include "files/codecs.hpp"
#include "files/input.hpp"

namespace classify {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;
/// Encoders write about ten. Each one costs a pass over the whole image, however short it is.
constexpr int max_scans = 256;

class JpegDecoder {
 public:
  explicit JpegDecoder(const Encoded& encoded) : encoded_(encoded) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_pixels_are_lost;
    progress_.progress_monitor = limit_scans;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  Decoded decode() {
    attempt([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(encoded_.bytes.data()),
                   encoded_.bytes.size());
      jpeg_save_markers(&info_, exif_marker, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    });
    encoded_.check_size(info_.image_width, info_.image_height);
    Decoded decoded{.image = {.width = info_.image_width, .height = info_.image_height},
                    .exif = exif()};
    const bool is_cmyk = info_.num_components == 4;
    info_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    std::vector<std::uint8_t> row(decoded.image.width * (is_cmyk ? 4 : Image::channels));
    std::vector<std::uint8_t>& pixels = decoded.image.pixels;
    pixels.reserve(decoded.image.width * decoded.image.height * Image::channels);
    attempt([&] {
      jpeg_start_decompress(&info_);
      for (JSAMPROW start = row.data(); info_.output_scanline < info_.output_height;) {
        jpeg_read_scanlines(&info_, &start, 1);
        if (is_cmyk) {
          append_cmyk(row, pixels);
        } else {
          pixels.insert(pixels.end(), row.begin(), row.end());
        }
      }
    });
    return decoded;
  }

 private:
  static JpegDecoder& owner(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  [[noreturn]] static void stop(j_common_ptr info) { escape_to(owner(info).escape_); }

  /// libjpeg only warns about missing data, and paints it grey. Other warnings, such as for stray
  /// bytes between markers, are common in good photos.
  static void stop_if_pixels_are_lost(j_common_ptr info, int /*level*/) {
    const int code = info->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      stop(info);
    }
  }

  static void limit_scans(j_common_ptr info) {
    if (owner(info).info_.input_scan_number > max_scans) {
      stop(info);
    }
  }

  /// JPEG's CMYK is inverted: 255 is no ink.
  static void append_cmyk(const std::vector<std::uint8_t>& row, std::vector<std::uint8_t>& pixels) {
    for (std::size_t start = 0; start < row.size(); start += 4) {
      for (std::size_t channel = 0; channel < Image::channels; ++channel) {
        pixels.push_back(
            static_cast<std::uint8_t>(((row[start + channel] * row[start + 3]) + 127) / 255));
      }
    }
  }

  template <class Steps>
  void attempt(const Steps& steps) {
    if (!completes(escape_, steps)) {
      // libjpeg has a limit of its own on each side.
      encoded_.check_size(info_.image_width, info_.image_height);
      throw InputError(encoded_.name, cause());
    }
  }

  std::string cause() {
    if (info_.input_scan_number > max_scans) {
      return "is a JPEG with more than " + std::to_string(max_scans) + " scans";
    }
    if (errors_.msg_code == JWRN_JPEG_EOF) {
      return "is cut off: the JPEG ends before its image does";
    }
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), text.data());
    return std::string("is a damaged or unsupported JPEG: ") + text.data();
  }

  [[nodiscard]] std::string exif() const {
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_prefix)) {
        return std::string(data.substr(exif_prefix.size()));
      }
    }
    return {};
  }

  Encoded encoded_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
};

}  // namespace

Decoded decode_jpeg(const Encoded& encoded) {
  return JpegDecoder(encoded).decode();
}

}  // namespace classify
