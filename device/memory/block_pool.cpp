#include <algorithm>
#include <bit>
#include <utility>

#include <cuactor/device/memory/block_pool.hpp>

namespace cuactor::detail {
namespace {

/// Powers of two up to 1 MiB, and from there eight steps per doubling.
std::size_t size_class(std::size_t bytes) {
  if (bytes <= (std::size_t{1} << 20U)) {
    return std::bit_ceil(std::max<std::size_t>(bytes, 256));
  }
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

}  // namespace

BlockPool::BlockPool(Source source, std::size_t limit)
    : source_(std::move(source)), limit_(std::min(limit, std::size_t{1} << 62U)) {}

BlockPool::~BlockPool() {
  trim();
}

void* BlockPool::take_cached(std::size_t bytes) {
  if (bytes > limit_) {
    return nullptr;
  }
  const std::size_t size = size_class(bytes);
  const std::scoped_lock lock(mutex_);
  const auto found = cached_.find(size);
  if (found == cached_.end() || found->second.empty()) {
    return nullptr;
  }
  void* block = found->second.back();
  found->second.pop_back();
  live_ += size;
  return block;
}

void* BlockPool::take(std::size_t bytes, const Take& fresh) {
  if (void* block = take_cached(bytes); block != nullptr || bytes > limit_) {
    return block;
  }
  const std::size_t size = size_class(bytes);
  if (live_bytes() + size > limit_) {
    return nullptr;
  }
  if (void* block = take_new(size, fresh)) {
    return block;
  }
  trim();
  return take_new(size, fresh);
}

void* BlockPool::take_new(std::size_t size, const Take& fresh) {
  std::unique_lock lock(mutex_);
  if (reserved_ + size > limit_) {
    return nullptr;
  }
  reserved_ += size;
  lock.unlock();  // Pinning takes milliseconds.
  void* block = fresh(size);
  lock.lock();
  if (block == nullptr) {
    reserved_ -= size;
  } else {
    live_ += size;
  }
  return block;
}

void BlockPool::give_back(void* block, std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  const std::scoped_lock lock(mutex_);
  live_ -= size;
  cached_[size].push_back(block);
}

void BlockPool::trim() {
  std::unique_lock lock(mutex_);
  const auto cached = std::exchange(cached_, {});
  for (const auto& [size, blocks] : cached) {
    reserved_ -= size * blocks.size();
  }
  lock.unlock();
  for (const auto& [size, blocks] : cached) {
    std::ranges::for_each(blocks, std::cref(source_.give_back));
  }
}

std::size_t BlockPool::live_bytes() const {
  const std::scoped_lock lock(mutex_);
  return live_;
}

std::size_t BlockPool::reserved_bytes() const {
  const std::scoped_lock lock(mutex_);
  return reserved_;
}

std::size_t BlockPool::cached_bytes() const {
  const std::scoped_lock lock(mutex_);
  return reserved_ - live_;
}

}  // namespace cuactor::detail
