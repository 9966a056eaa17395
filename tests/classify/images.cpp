#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <png.h>

#include "files/preprocessor.hpp"
#include "samples.hpp"

namespace classify::test::images_tests {
namespace {

using Bytes = std::vector<std::uint8_t>;

/// A PNG of two pixels across, with what it should decode to.
struct PngKind {
  const char* name;
  int color_type;
  int depth;
  Bytes row;
  Bytes expected;
  bool with_transparency_chunk = false;
};

constexpr std::size_t png_height = 9;

std::string encode_png(PngKind kind, int interlace) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(data, data + size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_IHDR(png, info, 2, png_height, kind.depth, kind.color_type, interlace, 0, 0);
  if (kind.color_type == PNG_COLOR_TYPE_PALETTE) {
    const std::vector<png_color> palette{{10, 20, 30}, {200, 100, 0}};
    png_set_PLTE(png, info, palette.data(), 2);
  }
  if (kind.with_transparency_chunk) {
    const png_byte first_entry = 0;
    const png_color_16 colour{.red = 1, .green = 2, .blue = 3};
    png_set_tRNS(png, info, &first_entry, 1, &colour);
  }
  std::vector<png_bytep> rows(png_height, kind.row.data());
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

Image repeated(std::size_t width, std::size_t height, const Bytes& pattern) {
  Image image{.width = width, .height = height};
  while (image.pixels.size() < width * height * Image::channels) {
    image.pixels.insert(image.pixels.end(), pattern.begin(), pattern.end());
  }
  return image;
}

void check_undecodable(std::string_view bytes, std::string_view cause) {
  check_refused([&] { decode_image(bytes, "upload"); }, "upload: ", cause);
}

TEST_CASE("Every kind of PNG decodes to RGB, with white behind transparency") {
  const std::vector<PngKind> kinds{
      {"1-bit grey", PNG_COLOR_TYPE_GRAY, 1, {0x40}, {0, 0, 0, 255, 255, 255}},
      {"4-bit grey", PNG_COLOR_TYPE_GRAY, 4, {0x1A}, {17, 17, 17, 170, 170, 170}},
      {"grey", PNG_COLOR_TYPE_GRAY, 8, {7, 200}, {7, 7, 7, 200, 200, 200}},
      {"16-bit grey", PNG_COLOR_TYPE_GRAY, 16, {7, 0, 200, 255}, {7, 7, 7, 200, 200, 200}},
      {"grey and alpha", PNG_COLOR_TYPE_GA, 8, {7, 255, 55, 51}, {7, 7, 7, 215, 215, 215}},
      {"16-bit grey and alpha",
       PNG_COLOR_TYPE_GA,
       16,
       {7, 0, 255, 255, 9, 9, 0, 0},
       {7, 7, 7, 255, 255, 255}},
      {"RGB", PNG_COLOR_TYPE_RGB, 8, {1, 2, 3, 4, 5, 6}, {1, 2, 3, 4, 5, 6}},
      {"RGB with a transparent colour",
       PNG_COLOR_TYPE_RGB,
       8,
       {1, 2, 3, 4, 5, 6},
       {255, 255, 255, 4, 5, 6},
       true},
      {"16-bit RGB",
       PNG_COLOR_TYPE_RGB,
       16,
       {1, 9, 2, 9, 3, 9, 4, 9, 5, 9, 99, 9},
       {1, 2, 3, 4, 5, 99}},
      {"RGBA", PNG_COLOR_TYPE_RGBA, 8, {1, 2, 3, 255, 0, 55, 255, 51}, {1, 2, 3, 204, 215, 255}},
      {"16-bit RGBA",
       PNG_COLOR_TYPE_RGBA,
       16,
       {1, 9, 2, 9, 3, 9, 255, 255, 0, 0, 55, 55, 255, 255, 51, 51},
       {1, 2, 3, 204, 215, 255}},
      {"2-bit palette", PNG_COLOR_TYPE_PALETTE, 2, {0x40}, {200, 100, 0, 10, 20, 30}},
      {"palette with transparency",
       PNG_COLOR_TYPE_PALETTE,
       8,
       {0, 1},
       {255, 255, 255, 200, 100, 0},
       true},
  };
  for (const PngKind& kind : kinds) {
    for (const int interlace : {PNG_INTERLACE_NONE, PNG_INTERLACE_ADAM7}) {
      CAPTURE(kind.name, interlace);
      CHECK(largest_difference(decode_image(encode_png(kind, interlace), kind.name),
                               repeated(2, png_height, kind.expected)) == 0);
    }
  }
}

TEST_CASE("Turned, mirrored, grey, CMYK and progressive photos come out as in Pillow") {
  const Checkpoint expected = Checkpoint::open(sample("photos.safetensors")).value();
  CHECK(expected.entries().size() == 13);
  for (const auto& photo : expected.entries()) {
    CAPTURE(photo.name);
    CHECK(largest_difference(read_image(sample("photos") / photo.name),
                             stored_image(expected, photo.name)) <= 1);
  }
}

TEST_CASE("A JPEG with stray bytes, an appendix or broken EXIF still decodes") {
  const std::string jpeg = contents(sample("photos/orientation-1.jpg"));
  for (const std::string& odd : {replaced(jpeg, "\xFF\xDB", "stray\xFF\xDB"), jpeg + "a video",
                                 replaced(jpeg, "II*", "???")}) {
    CHECK(largest_difference(decode_image(odd, "odd"), decode_image(jpeg, "plain")) == 0);
  }
}

TEST_CASE("An image that is cut off at any byte is refused") {
  for (const char* name : {"orientation-6.jpg", "progressive.jpg", "orientation-6.png"}) {
    const std::string whole = contents(sample("photos") / name);
    for (std::size_t size = 4; size < whole.size(); ++size) {
      CAPTURE(name, size);
      check_undecodable(whole.substr(0, size), "is cut off");
    }
  }
}

TEST_CASE("An image with missing or changed data is refused") {
  const std::string jpeg = contents(sample("photos/orientation-1.jpg"));
  check_undecodable(jpeg.substr(0, jpeg.size() - 40) + "\xFF\xD9", "premature end of data");
  std::string png = contents(sample("cat.png"));
  png[png.size() / 2] ^= 1;
  check_undecodable(png, "is a damaged or unsupported PNG");
}

TEST_CASE("Whichever byte of an image is changed, it decodes whole or is refused") {
  for (const char* name :
       {"orientation-6.jpg", "progressive.jpg", "cmyk.jpg", "orientation-6.png"}) {
    const std::string whole = contents(sample("photos") / name);
    for (std::size_t index = 0; index < whole.size(); ++index) {
      CAPTURE(name, index);
      std::string changed = whole;
      changed[index] ^= 0x55;
      try {
        const Image image = decode_image(changed, name);
        CHECK(image.pixels.size() == image.width * image.height * Image::channels);
      } catch (const InputError& error) {
        CHECK(std::string_view(error.what()).starts_with(name));
      }
    }
  }
}

TEST_CASE("An image that would take too much memory or time is refused") {
  using std::string_view_literals::operator""sv;
  const std::string jpeg = contents(sample("photos/progressive.jpg"));
  check_undecodable(replaced(jpeg, "\0\x0E\0\x15"sv, "\xFD\xE8\xFD\xE8"),
                    "is too large: 65000 x 65000 pixels");
  const std::string png = contents(sample("cat.png"));
  check_refused([&] { decode_image(png, "cat", (451 * 300) - 1); }, "cat", "451 x 300 pixels");
  CHECK(decode_image(png, "cat", 451 * 300).width == 451);

  const std::size_t first_scan = jpeg.find("\xFF\xDA");
  const std::string scan = jpeg.substr(first_scan, jpeg.find("\xFF\xC4", first_scan) - first_scan);
  std::string endless = jpeg;
  for (int copy = 0; copy < 300; ++copy) {
    endless.insert(first_scan, scan);
  }
  check_undecodable(endless, "more than 256 scans");
}

TEST_CASE("A file that is no photo gets a message with its name and the cause") {
  const Scratch scratch;
  const auto check = [](const std::filesystem::path& path, std::string_view cause) {
    check_refused([&] { read_image(path); }, path, cause);
  };
  check(scratch.path() / "absent.png", "No such file");
  check(scratch.path(), "is a folder");
  check("/dev/null", "is not a regular file");
  check(scratch.write("empty.jpg", ""), "is empty");
  check(scratch.write("notes.png", "Buy milk."), "is not a PNG or JPEG image");
  check(scratch.write("page.jpg", "<!DOCTYPE html>"), "is a web page, not");
  check(scratch.write("photo.jpg", "RIFF1234WEBPVP8 "), "is a WebP image, not");
  check(scratch.write("pointer.png", lfs_pointer), "is a Git LFS pointer");
  const std::filesystem::path huge = scratch.write("huge.png", "\x89PNG");
  std::filesystem::resize_file(huge, (std::size_t{1} << 30U) + 1);
  check(huge, "is too large");
  check_undecodable({}, "is empty");
}

TEST_CASE("Enlarging and squeezing give the pixels that transformers does") {
  const Checkpoint expected = Checkpoint::open(sample("squares.safetensors")).value();
  const Preprocessor small{.size = 40, .crop_fraction = 0.875};
  CHECK(largest_difference(small.square(read_image(sample("photos/orientation-6.png"))),
                           stored_image(expected, "enlarged")) <= 1);

  const Scratch scratch;
  const Image squeezed =
      Preprocessor::read(scratch.write("config", R"({"size": 384})"), Processor::convnext)
          .square(read_image(sample("cat.png")));
  Image sparse{.width = 32, .height = 32};
  for (std::size_t row = 0; row < 384; row += 12) {
    for (std::size_t column = 0; column < 384; column += 12) {
      const auto* pixel = &squeezed.pixels.at(((row * 384) + column) * Image::channels);
      sparse.pixels.insert(sparse.pixels.end(), pixel, pixel + Image::channels);
    }
  }
  CHECK(largest_difference(sparse, stored_image(expected, "squeezed_every_12th")) <= 1);
}

TEST_CASE("A single pixel and a long thin strip resize like any photo") {
  const Preprocessor preprocessor{.size = 224, .crop_fraction = 0.875};
  const Bytes colour{0, 99, 255};
  for (const Image& photo :
       {repeated(1, 1, colour), repeated(500'000, 1, colour), repeated(2, 500'000, colour)}) {
    CAPTURE(photo.width, photo.height);
    CHECK(largest_difference(preprocessor.square(photo), repeated(224, 224, colour)) == 0);
  }
}

}  // namespace
}  // namespace classify::test::images_tests
