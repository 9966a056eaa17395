#include <utility>

#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/models/run/constants.hpp>

namespace cuactor::detail::ir {
namespace {

/// Does nothing with its tensor but fail if that holds a failure.
const RequestKind check_constant_kind{
    .name = "CheckConstant", .check = nullptr, .kernel = nullptr, .accepts = dtypes::all};

}  // namespace

std::shared_ptr<const AnyTensor> Constants::find(std::uint64_t fingerprint) const {
  const auto found = computed_.find(fingerprint);
  return found == computed_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<const AnyTensor> Constants::add(std::uint64_t fingerprint, AnyTensor tensor) {
  if (computed_.size() >= sweep_at_) {
    std::erase_if(computed_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * (computed_.size() + 32);
  }
  AnyTensor checked = tensor;
  Futures::observe(submit_call(Senders::queue(*stream_), check_constant_kind,
                               {reads("the constant", checked).optional()}),
                   [has_failed = has_failed_](const Result<void>& outcome) {
                     if (!outcome) {
                       *has_failed = true;
                     }
                   });
  auto shared = std::make_shared<const AnyTensor>(std::move(tensor));
  computed_[fingerprint] = shared;
  return shared;
}

void Constants::clear() {
  computed_.clear();
  has_failed_ = std::make_shared<std::atomic<bool>>(false);
}

}  // namespace cuactor::detail::ir
