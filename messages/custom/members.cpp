#include <algorithm>
#include <cstdint>
#include <cstring>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/custom/members.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

void Packer::plain(void* value, std::size_t bytes) {
  if (!unpacks_) {
    const auto* first = static_cast<const std::byte*>(value);
    packed_.insert(packed_.end(), first, first + bytes);
    return;
  }
  if (bytes > unread_.size()) {
    throw Exception({ErrorCode::unsupported, "the worker's version of it has more members"});
  }
  std::memcpy(value, unread_.data(), bytes);
  unread_ = unread_.subspan(bytes);
}

void Packer::tensor(TensorRef& tensor) {
  // Buffers are numbered from 1, in the order in which they first appear.
  std::size_t number = 0;
  std::int64_t size = 0;
  if (!unpacks_ && tensor.storage) {
    if (std::ranges::find(buffers_, tensor.storage) == buffers_.end()) {
      buffers_.push_back(tensor.storage);
    }
    number =
        static_cast<std::size_t>(std::ranges::find(buffers_, tensor.storage) - buffers_.begin()) +
        1;
    size = tensor.storage->size();
  }
  plain(&number, sizeof number);
  plain(&size, sizeof size);
  plain(&tensor.layout, sizeof tensor.layout);
  plain(&tensor.dtype, sizeof tensor.dtype);
  if (unpacks_ && number > 0) {
    if (number > buffers_.size()) {
      buffers_.push_back(std::make_shared<Storage>(nullptr, size));
      buffers_.back()->set_ready(Futures::settled(Result<void>{}));
    }
    tensor.storage = buffers_.at(number - 1);
  }
}

}  // namespace cuactor::detail
