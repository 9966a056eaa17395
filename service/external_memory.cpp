#include <utility>
#include <vector>

#include <cuactor/base/per_process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/service/external_memory.hpp>

namespace cuactor::detail {
namespace {

/// How many elements lie between address zero and the one that holds `address`.
std::int64_t elements_before(std::uintptr_t address, DType dtype) {
  return static_cast<std::int64_t>(address / size_of(dtype));
}

/// The elements of `dtype` that hold any of these bytes, counted from address zero.
Layout elements_over(std::uintptr_t begin, std::size_t bytes, DType dtype) {
  const std::int64_t first = elements_before(begin, dtype);
  const std::int64_t last = elements_before(begin + bytes - 1, dtype);
  return {.shape = {last - first + 1}, .strides = {1}, .offset = first};
}

}  // namespace

ExternalMemory& ExternalMemory::of_process() {
  return per_process<ExternalMemory>();
}

Result<TensorRef> ExternalMemory::find(const DeviceServices& device, const void* data,
                                       const Layout& layout, DType dtype) {
  TensorRef found{.layout = layout, .dtype = dtype};
  if (layout.count() == 0) {
    return found;
  }
  const auto begin = reinterpret_cast<std::uintptr_t>(data);
  const std::size_t bytes = bytes_spanned(layout, dtype);
  const Layout wanted{layout.shape, layout.strides, elements_before(begin, dtype)};
  const Entry* conflict = nullptr;
  std::vector<Entries::iterator> ended;
  // Says whether the search is over.
  const auto consider = [&](std::size_t id) {
    const auto place = entries_.find(id);
    const Entry& entry = place->second;
    std::shared_ptr<Storage> storage = entry.loan.expired() ? nullptr : entry.storage.lock();
    if (!storage) {
      ended.push_back(place);
      return false;
    }
    if (entry.device != &device || entry.generation != device.generation()) {
      return false;
    }
    if (entry.dtype != dtype) {
      conflict =
          may_overlap(elements_over(begin, bytes, entry.dtype), entry.absolute) ? &entry : nullptr;
      return conflict != nullptr;
    }
    if (!may_overlap(wanted, entry.absolute)) {
      return false;
    }
    const std::int64_t offset = wanted.offset - entry.base;
    if ((found.storage && found.storage != storage) || offset < 0 ||
        offset + layout.extent() > storage->size()) {
      conflict = &entry;
      return true;
    }
    found.storage = std::move(storage);
    found.layout.offset = offset;
    return lies_within(wanted, entry.absolute);  // Then no other buffer has any of it.
  };
  for (auto next = indices_.begin(); next != indices_.end() && conflict == nullptr; ++next) {
    const auto& [held, index] = *next;
    index.any_near(held == dtype ? wanted : elements_over(begin, bytes, held), consider);
  }
  for (const Entries::iterator entry : ended) {
    erase(entry);
  }
  if (conflict != nullptr) {
    return invalid(
        "its {} bytes of {} at {} overlap {} bytes of {} at {:#x}, which a tensor or an "
        "unfinished request still uses; borrow all of the memory first, as one type",
        bytes, to_string(dtype), data, bytes_spanned(conflict->absolute, conflict->dtype),
        to_string(conflict->dtype),
        static_cast<std::size_t>(conflict->absolute.offset) * size_of(conflict->dtype));
  }
  return found;
}

void ExternalMemory::add(const TensorRef& tensor, std::weak_ptr<void> loan) {
  if (entries_.size() >= next_sweep_) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      if (const auto entry = next++; entry->second.loan.expired()) {
        erase(entry);
      }
    }
    next_sweep_ = 2 * entries_.size();
  }
  const Storage& storage = *tensor.storage;
  const std::int64_t base =
      elements_before(reinterpret_cast<std::uintptr_t>(storage.address()), tensor.dtype);
  const Layout absolute{tensor.layout.shape, tensor.layout.strides, base + tensor.layout.offset};
  entries_.emplace(next_id_, Entry{&storage.home().services(), storage.generation(), absolute, base,
                                   tensor.dtype, tensor.storage, std::move(loan)});
  indices_[tensor.dtype].insert(absolute, next_id_++);
}

void ExternalMemory::erase(Entries::iterator entry) {
  indices_[entry->second.dtype].erase(entry->second.absolute, entry->first);
  entries_.erase(entry);
}

}  // namespace cuactor::detail
