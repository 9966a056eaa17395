#include <array>
#include <new>

#include <cuactor/base/free_list.hpp>
#include <cuactor/base/recycling.hpp>

namespace cuactor::detail {
namespace {

template <std::size_t size>
union alignas(std::max_align_t) Block {
  Block() {}  // NOLINT(modernize-use-equals-default): leaves it as it is
  Block* next;
  std::array<std::byte, size> bytes;
};

using Small = Block<128>;
using Large = Block<320>;

}  // namespace

void* take_block(std::size_t bytes) {
  if (bytes <= sizeof(Small)) {
    return FreeList<Small>::take();
  }
  return bytes <= sizeof(Large) ? FreeList<Large>::take() : ::operator new(bytes);
}

void recycle_block(void* block, std::size_t bytes) noexcept {
  if (bytes <= sizeof(Small)) {
    FreeList<Small>::give(new (block) Small);
  } else if (bytes <= sizeof(Large)) {
    FreeList<Large>::give(new (block) Large);
  } else {
    ::operator delete(block);
  }
}

}  // namespace cuactor::detail
