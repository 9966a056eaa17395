#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cuactor/actors/isolation/shared_memory.hpp>
#include <cuactor/actors/isolation/worker_link.hpp>

namespace cuactor::detail::isolation {
namespace {

std::size_t page_bytes() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// More than the limit, for gaps and for small blocks. Only what is used takes memory.
std::size_t room_for_limit(std::size_t pinned_limit) {
  const std::size_t installed = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * page_bytes();
  std::size_t bytes = (2 * std::min(pinned_limit, installed)) + (std::size_t{1} << 30U);
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) {  // To pass it is fatal.
    bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) {  // Threads and the heap need some too.
    bytes = std::min<std::size_t>(bytes, limit.rlim_cur / 4);
  }
  return bytes / page_bytes() * page_bytes();
}

/// Gives a forked child a private view of each open file, so that it cannot write to the parent's
/// copies.
class PrivateAfterFork {
 public:
  static PrivateAfterFork& of_process() {
    static auto* const guard = new PrivateAfterFork;
    return *guard;
  }
  void add(int descriptor, std::span<std::byte> range) {
    const std::scoped_lock lock(mutex_);
    ranges_[descriptor] = range;
  }
  void remove(int descriptor) {
    const std::scoped_lock lock(mutex_);
    ranges_.erase(descriptor);
  }

 private:
  PrivateAfterFork() {
    pthread_atfork([] { of_process().mutex_.lock(); }, [] { of_process().mutex_.unlock(); },
                   [] { of_process().unshare(); });
  }
  void unshare() {
    for (const auto& [descriptor, range] : std::exchange(ranges_, {})) {
      if (mmap(range.data(), range.size(), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, descriptor, 0) == MAP_FAILED) {
        mprotect(range.data(), range.size(), PROT_READ);  // The parent's data comes first.
      }
    }
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::map<int, std::span<std::byte>> ranges_;
};

}  // namespace

Result<std::shared_ptr<SharedMemory>> SharedMemory::make(std::size_t pinned_limit) {
  Result<Descriptor> file = Descriptor::adopt(
      memfd_create("cuactor-pinned", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create");
  CUACTOR_TRY(file);
  const std::size_t bytes = room_for_limit(pinned_limit);
  void* base = ftruncate(file->get(), static_cast<off_t>(bytes)) == 0
                   ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->get(), 0)
                   : MAP_FAILED;
  if (base == MAP_FAILED) {
    return system_failure(fmt::format("{} bytes of shared memory cannot be mapped", bytes));
  }
  // A worker that shrank the file would crash the application.
  fcntl(file->get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL);
  // A core dump would give every page memory.
  madvise(base, bytes, MADV_DONTDUMP);
  return std::make_shared<SharedMemory>(std::move(*file),
                                        std::span(static_cast<std::byte*>(base), bytes));
}

SharedMemory::SharedMemory(Descriptor file, std::span<std::byte> range)
    : range_(range), file_(std::move(file)), gaps_{{0, range.size()}} {
  PrivateAfterFork::of_process().add(file_.get(), range);
}

SharedMemory::~SharedMemory() {  // NOLINT(bugprone-exception-escape)
  PrivateAfterFork::of_process().remove(file_.get());
  munmap(range_.data(), range_.size());
}

void SharedMemory::close_descriptor() {
  const std::scoped_lock lock(mutex_);
  PrivateAfterFork::of_process().remove(file_.get());
  file_ = {};
}

std::size_t SharedMemory::offset_of(const void* address) const {
  return reinterpret_cast<std::uintptr_t>(address) -
         reinterpret_cast<std::uintptr_t>(range_.data());
}

void* SharedMemory::take(std::size_t bytes) {
  if (fork_guard_.is_inherited()) {
    return nullptr;
  }
  bytes = (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
  const std::scoped_lock lock(mutex_);
  const auto gap = std::ranges::find_if(gaps_, [&](const auto& it) { return it.second >= bytes; });
  if (gap == gaps_.end()) {
    return nullptr;
  }
  const auto [offset, room] = *gap;
  gaps_.erase(gap);
  if (room > bytes) {
    gaps_[offset + bytes] = room - bytes;
  }
  blocks_[offset] = {bytes};
  return &range_[offset];
}

void SharedMemory::give_back(void* block) {
  if (fork_guard_.is_inherited()) {
    return;
  }
  const std::size_t offset = offset_of(block);
  std::unique_lock lock(mutex_);
  const Block given = blocks_.extract(offset).mapped();
  lock.unlock();
  // A worker that kept the old pages pinned would copy to those, so the range is then not reused.
  if (const std::shared_ptr<WorkerLink> link = given.pinned_in.lock();
      link && !link->call("unpinning memory", wire::Unpin{offset}) && link->status()) {
    return;
  }
  madvise(block, given.bytes, MADV_REMOVE);

  lock.lock();
  auto gap = gaps_.emplace(offset, given.bytes).first;
  if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) {
    --gap;
  }
  for (auto next = std::next(gap); next != gaps_.end() && next->first == gap->first + gap->second;
       next = gaps_.erase(next)) {
    gap->second += next->second;
  }
}

Result<std::size_t> SharedMemory::lend(const void* address, WorkerLink& link) {
  const std::size_t offset = offset_of(address);
  std::unique_lock lock(mutex_);
  auto found = blocks_.upper_bound(offset);
  if (found == blocks_.begin() ||
      offset - std::prev(found)->first >= std::prev(found)->second.bytes) {
    return Error{ErrorCode::unsupported,
                 "it holds a raw pointer, which cannot cross to an isolated device's worker"};
  }
  auto& [start, block] = *std::prev(found);
  if (block.pinned_in.lock().get() != &link) {
    lock.unlock();  // The caller keeps the block.
    CUACTOR_TRY(link.call("pinning memory", wire::Pin{start, block.bytes}));
    lock.lock();
    // A worker that has gone since must not take the place of the next.
    CUACTOR_TRY(link.status());
    block.pinned_in = link.weak_from_this();
  }
  return offset;
}

}  // namespace cuactor::detail::isolation
