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
  marks_.reset();
}

std::shared_ptr<const Error> Storage::failure_in(const Layout& region) const {
  return marks_ ? marks_->oldest_cause_in(region) : nullptr;
}

void Storage::mark(const Layout& region, const std::shared_ptr<const Error>& cause) {
  if (!is_allocated()) {
    // A buffer's first request is its allocation.
    if (!allocation_failure_) {
      allocation_failure_ = cause;
    }
  } else if (region.count() > 0) {
    if (!marks_) {
      marks_ = std::make_unique<FailureMarks>();
    }
    marks_->mark(region, cause);
  }
}

void Storage::unmark(const Layout& region) {
  if (!marks_) [[likely]] {
    return;
  }
  marks_->unmark(region);
  if (marks_->empty()) {
    marks_.reset();
  }
}

Error stale(const char* name, std::uint64_t made_in, std::uint64_t generation, const char* remedy) {
  return failure(ErrorCode::stale_handle,
                 "{} is from generation {}, but the device has restarted as generation {}; {}",
                 name, made_in, generation, remedy);
}

Error stale_tensor(const char* name, const Storage& storage, std::uint64_t generation) {
  return stale(name, storage.generation(), generation,
               storage.is_borrowed()
                   ? "borrow its memory again, since Device::keep cannot keep a borrowed tensor"
                   : "make it again, and pass it to Device::keep if it is to outlast restarts");
}

}  // namespace cuactor::detail
