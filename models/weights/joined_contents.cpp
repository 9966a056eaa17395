#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/weights/joined_contents.hpp>

namespace cuactor::detail {

JoinedContents::JoinedContents(std::vector<Part> parts) : parts_(std::move(parts)) {
  for (const Part& part : parts_) {
    row_bytes_ += part.row_bytes;
  }
}

// What a piece holds of one part lies together in that part. So it is read at once, however short
// the rows are, and then spread over them.
Result<void> JoinedContents::read(std::size_t offset, std::span<std::byte> piece) const {
  std::vector<std::byte> share;
  std::size_t column = 0;
  for (const Part& part : parts_) {
    const std::size_t width = part.row_bytes;
    const auto bytes_before = [&](std::size_t place) {
      return (place / row_bytes_ * width) + std::clamp(place % row_bytes_, column, column + width) -
             column;
    };
    const std::size_t first = bytes_before(offset);
    share.resize(bytes_before(offset + piece.size()) - first);
    CUACTOR_TRY(part.contents->read(first, share));
    for (std::size_t done = 0; done < share.size();) {
      const std::size_t row = (first + done) / width;
      const std::size_t in_row = (first + done) % width;
      const std::size_t count = std::min(width - in_row, share.size() - done);
      std::copy_n(&share[done], count, &piece[(row * row_bytes_) + column + in_row - offset]);
      done += count;
    }
    column += width;
  }
  return {};
}

}  // namespace cuactor::detail
