#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>

#include <cuactor/messages/sender.hpp>
#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

/// The constants that one segment needs, by fingerprint. They stay on the device while it has them.
using HeldConstants = std::unordered_map<std::uint64_t, std::shared_ptr<const AnyTensor>>;

/// A model's constants on the device: its weights, and what was computed from them, such as a
/// filter with its batch norm folded in. All segments share them. One thread uses it at a time.
class Constants {
 public:
  /// They are computed on `stream`, also while a graph is being recorded. It must outlive this.
  Constants(const Sender& stream, std::map<ValueId, AnyTensor> weights)
      : stream_(&stream), weights_(std::move(weights)) {}

  [[nodiscard]] const Sender& stream() const { return *stream_; }
  [[nodiscard]] const AnyTensor& weight(ValueId initializer) const {
    return weights_.at(initializer);
  }

  /// Null unless some segment holds it.
  [[nodiscard]] std::shared_ptr<const AnyTensor> find(std::uint64_t fingerprint) const;
  std::shared_ptr<const AnyTensor> add(std::uint64_t fingerprint, AnyTensor tensor);

  /// Whether the device has failed to compute one. It must then be cleared, and so must all that
  /// hold its constants.
  [[nodiscard]] bool has_failed() const { return *has_failed_; }
  /// Forgets all but the weights.
  void clear();

  std::uint64_t next_random_offset() { return random_offsets_++; }

 private:
  const Sender* stream_;
  std::map<ValueId, AnyTensor> weights_;
  std::unordered_map<std::uint64_t, std::weak_ptr<const AnyTensor>> computed_;
  /// The size at which the entries that nobody holds are next removed.
  std::size_t sweep_at_ = 0;
  std::uint64_t random_offsets_ = 0;
  /// Set by the stream's actor.
  std::shared_ptr<std::atomic<bool>> has_failed_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace cuactor::detail::ir
