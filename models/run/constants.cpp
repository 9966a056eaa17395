#include <utility>

#include <cuactor/models/run/constants.hpp>

namespace cuactor::detail::ir {

std::shared_ptr<const AnyTensor> Constants::find(std::uint64_t fingerprint) const {
  const auto found = computed_.find(fingerprint);
  return found == computed_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<const AnyTensor> Constants::add(std::uint64_t fingerprint, AnyTensor tensor) {
  if (computed_.size() >= sweep_at_) {
    std::erase_if(computed_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * (computed_.size() + 32);
  }
  auto shared = std::make_shared<const AnyTensor>(std::move(tensor));
  computed_[fingerprint] = shared;
  return shared;
}

}  // namespace cuactor::detail::ir
