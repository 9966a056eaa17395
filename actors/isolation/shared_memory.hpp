#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include <cuactor/base/descriptor.hpp>
#include <cuactor/base/fork_guard.hpp>

namespace cuactor::detail::isolation {

class WorkerLink;

/// The source of an isolated device's pinned pool and its streams' ports: one sparse file in
/// memory, which each of its workers maps in turn. Blocks are whole pages. Thread-safe.
class SharedMemory {
 public:
  static Result<std::shared_ptr<SharedMemory>> make(std::size_t pinned_limit);
  SharedMemory(Descriptor file, std::span<std::byte> range);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  [[nodiscard]] std::size_t size() const { return range_.size(); }
  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] std::size_t offset_of(const void* address) const;
  /// Once no more workers will start. The memory stays.
  void close_descriptor();

  /// Null when there is no room.
  void* take(std::size_t bytes);
  /// Returns the pages to the system. May wait for running work.
  void give_back(void* block);

  /// The offset of an address in a block, which that worker has pinned by then.
  Result<std::size_t> lend(const void* address, WorkerLink& link);

 private:
  struct Block {
    std::size_t bytes = 0;
    std::weak_ptr<WorkerLink> pinned_in{};
  };

  const ForkGuard fork_guard_;
  const std::span<std::byte> range_;
  std::mutex mutex_;
  Descriptor file_;
  /// Both by offset.
  std::map<std::size_t, Block> blocks_;
  std::map<std::size_t, std::size_t> gaps_;
};

}  // namespace cuactor::detail::isolation
