#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <cuactor/messages/tensor/contents.hpp>

namespace cuactor::detail {

/// The contents of a matrix whose rows are those of several others, side by side.
class JoinedContents final : public Contents {
 public:
  struct Part {
    std::shared_ptr<const Contents> contents{};
    std::size_t row_bytes = 0;
  };

  explicit JoinedContents(std::vector<Part> parts);

  [[nodiscard]] Result<void> read(std::size_t offset, std::span<std::byte> piece) const override;

 private:
  std::vector<Part> parts_;
  std::size_t row_bytes_ = 0;
};

}  // namespace cuactor::detail
