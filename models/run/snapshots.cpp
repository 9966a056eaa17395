#include <algorithm>
#include <utility>
#include <vector>

#include <cuactor/base/async/when_all.hpp>
#include <cuactor/messages/queue/over_bound.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/models/run/snapshots.hpp>

namespace cuactor::detail::ir {
namespace {

bool has_ended_in_failure(const Future<void>& future) {
  return future.valid() && Futures::is_ready(future) && !future.get();
}

}  // namespace

Snapshots::Snapshots(const Sender& stream, const RunValues& inputs) {
  const OverBound over_bound;
  std::vector<Future<void>> copies;
  for (const auto& [id, input] : inputs) {
    if (input->tensor.is_set()) {
      tensors_[id] = stream.uninitialized(input->dtype, input->shape);
      copies.push_back(copy_into(stream, *input, tensors_[id]));
    }
  }
  if (!copies.empty()) {
    taken_ = when_all(std::move(copies));
  }
}

bool Snapshots::has_failed() const {
  return has_ended_in_failure(taken_);
}

bool Snapshots::lacks_memory() const {
  return std::ranges::any_of(
      tensors_, [](const auto& each) { return has_ended_in_failure(each.second.ready()); });
}

bool Snapshots::are_lost() const {
  return std::ranges::any_of(tensors_, [](const auto& each) {
    const auto& storage = Tensors::ref(each.second).storage;
    return storage && storage->is_stale();
  });
}

void Snapshots::replace_in(RunValues& inputs) const {
  for (const auto& [id, tensor] : tensors_) {
    inputs[id]->tensor = tensor;
  }
}

}  // namespace cuactor::detail::ir
