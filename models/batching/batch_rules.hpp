#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/batching/row_proofs.hpp>
#include <cuactor/models/run/session.hpp>

namespace cuactor::detail::ir {

/// How a run fits into a batch.
struct Placement {
  struct Length {
    std::int64_t own;
    std::int64_t padded;
  };

  /// Those of its inputs, after padding.
  Shapes shapes{};
  std::string kind{};
  std::size_t rows = 0;
  /// Those of a full batch of its kind.
  std::size_t most_rows = 0;
  /// For each padded axis.
  std::vector<Length> lengths{};
  /// Null unless it is padded.
  const OutputCuts* cuts = nullptr;
};

/// Decides which of a model's runs may share a batch, and in what shape. Thread-safe.
class BatchRules {
 public:
  explicit BatchRules(std::shared_ptr<Session> session);

  [[nodiscard]] const std::shared_ptr<Session>& session() const { return session_; }
  [[nodiscard]] const BatchingOptions& options() const {
    return session_->program().options().batching;
  }
  [[nodiscard]] const InputPadding& padding() const { return padding_; }
  RowProofs& proofs() { return proofs_; }

  /// No run is padded until a probe has shown that to be harmless. Only the first call counts.
  void start_padding(OutputCuts cuts);
  [[nodiscard]] bool is_padding() const { return is_padding_; }

  /// A run that has a batch to itself needs no proof and no copy, and `Model::prepare` has its very
  /// shape. So it is filled up only if the options give buckets, or a warm-up has prepared them.
  void start_filling_singles() { fills_singles_ = true; }

  /// Nothing for a run that has to go alone, as it is.
  std::optional<Placement> place(Shapes shapes);
  /// What a batch of that many rows, which starts with `first`, is filled up to.
  std::size_t size_for(const Placement& first, std::size_t rows, bool is_single);
  /// All such sizes.
  [[nodiscard]] std::vector<std::size_t> sizes_for(const Placement& first) const;

  /// The shapes of a run's inputs, in the file's order.
  [[nodiscard]] Shapes shapes_of(const RunValues& inputs) const;

 private:
  std::shared_ptr<Session> session_;
  InputPadding padding_;
  std::vector<std::size_t> buckets_;
  RowProofs proofs_;
  std::atomic<bool> fills_singles_;

  std::once_flag cuts_are_set_;
  OutputCuts cuts_;
  std::atomic<bool> is_padding_{false};
};

}  // namespace cuactor::detail::ir
