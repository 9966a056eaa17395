#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

/// One view of one buffer, as a key.
struct ViewId {
  const Storage* storage;
  Layout layout;

  bool operator==(const ViewId&) const = default;

  struct Hash {
    // It has no padding, and equal layouts have equal bytes.
    std::size_t operator()(const ViewId& view) const {
      return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&view), sizeof view});
    }
  };
};

}  // namespace cuactor::detail
