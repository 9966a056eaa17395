#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/gate.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/models/batching/host_copies.hpp>
#include <cuactor/models/run/run_value.hpp>

namespace cuactor::detail::ir {
namespace {

/// The bytes of one step along `axis`.
std::size_t step_bytes(DType dtype, const Dims& shape, std::size_t axis) {
  return byte_count(dtype, Dims(std::span(shape.begin() + axis + 1, shape.end())));
}

void pad_bytes(const CornerCopy& copy, std::byte* first, std::size_t bytes) {
  visit_width(copy.dtype, [&]<class Word>() {
    Word element{};
    std::memcpy(&element, copy.padding->bytes().data(), sizeof element);
    std::fill_n(reinterpret_cast<Word*>(first), bytes / sizeof element, element);
  });
}

void copy_from_axis(const CornerCopy& copy, std::size_t axis, const std::byte* from,
                    std::byte* to) {
  const std::size_t from_step = step_bytes(copy.dtype, copy.source_shape, axis);
  const std::size_t to_step = step_bytes(copy.dtype, copy.destination_shape, axis);
  const auto size = static_cast<std::size_t>(copy.destination_shape[axis]);
  const std::size_t common = std::min(static_cast<std::size_t>(copy.source_shape[axis]), size);
  // One array holds the other, so equal steps mean equal shapes from here on.
  if (from_step == to_step) {
    std::copy_n(from, common * to_step, to);
  } else {
    for (std::size_t index = 0; index < common; ++index) {
      copy_from_axis(copy, axis + 1, from + (index * from_step), to + (index * to_step));
    }
  }
  if (common < size) {
    pad_bytes(copy, to + (common * to_step), (size - common) * to_step);
  }
}

/// A helper that comes late finds nothing to do, and touches nothing but this.
struct SharedCornerCopies {
  explicit SharedCornerCopies(std::vector<CornerCopy> all) : copies(std::move(all)) {}

  /// Whoever has run out of copies can wait for the others through `working`.
  void work() {
    working.enter();
    for (std::size_t index = next++; index < copies.size(); index = next++) {
      copy_from_axis(copies[index], 0, copies[index].source, copies[index].destination);
    }
    working.leave();
  }

  std::vector<CornerCopy> copies;
  std::atomic<std::size_t> next{0};
  Gate working;
};

}  // namespace

void copy_corners(std::vector<CornerCopy> copies) {
  // Less than this is copied by the time that a thread has woken.
  constexpr std::size_t bytes_per_thread = std::size_t{1} << 20U;
  constexpr std::size_t most_threads = 8;
  std::size_t bytes = 0;
  for (const CornerCopy& copy : copies) {
    bytes += byte_count(copy.dtype, copy.destination_shape);
  }
  const std::size_t threads = std::min({bytes / bytes_per_thread, copies.size(), most_threads});
  const auto shared = std::make_shared<SharedCornerCopies>(std::move(copies));
  for (std::size_t thread = 1; thread < threads; ++thread) {
    ThreadPool::for_copies().try_post([shared] { shared->work(); });
  }
  shared->work();
  shared->working.wait_until_empty(Clock::time_point::max());
}

std::shared_ptr<std::byte> uninitialized_bytes(std::size_t count) {
  return {static_cast<std::byte*>(::operator new(count)),
          [](std::byte* bytes) { ::operator delete(bytes); }};
}

}  // namespace cuactor::detail::ir
