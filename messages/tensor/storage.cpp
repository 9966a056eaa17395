#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

std::shared_ptr<Storage> Storage::make_token(SubmitQueue& queue) {
  auto token = std::make_shared<Storage>(queue.home().share(), 0);
  token->set_memory({});
  return token;
}

void Storage::forget_memory() {
  allocated_ = false;
  address_ = nullptr;
  memory_.reset();
  allocation_failure_.reset();
  marks_.clear();
}

std::shared_ptr<const Error> Storage::failure_in(const Layout& region) const {
  for (const Mark& mark : marks_) {
    if (mark.elements.intersects(region)) {
      return mark.cause;
    }
  }
  return nullptr;
}

void Storage::mark(const Layout& region, const std::shared_ptr<const Error>& cause) {
  if (!is_allocated()) {
    // A buffer's first request is its allocation.
    if (!allocation_failure_) {
      allocation_failure_ = cause;
    }
  } else if (region.count() > 0) {
    unmark(region);
    marks_.push_back({.elements = ElementSet(region), .cause = cause});
  }
}

void Storage::unmark(const Layout& region) {
  if (marks_.empty()) [[likely]] {
    return;
  }
  for (Mark& mark : marks_) {
    mark.elements.erase(region);
  }
  std::erase_if(marks_, [](const Mark& mark) { return mark.elements.empty(); });
}

Error stale(const char* name, std::uint64_t made_in, std::uint64_t generation) {
  return failure(ErrorCode::stale_handle,
                 "{} is from generation {}, but the device has restarted as generation {}", name,
                 made_in, generation);
}

}  // namespace cuactor::detail
