#pragma once

// What is a `Batcher`'s own: its inputs are single rows of one shape, and it has a graph for each
// bucket.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/service/batching/counters.hpp>
#include <cuactor/service/batching/graphs.hpp>
#include <cuactor/service/batching/rebuilds.hpp>

namespace cuactor::detail {

class RowInput final : public BatchInput {
 public:
  RowInput(Traits traits, std::unique_ptr<BatchReply> reply, SendOptions options)
      : BatchInput(std::move(traits), std::move(options),
                   {.cancelled = "the input was cancelled before its batch started",
                    .expired = "the input's deadline passed before its batch started"}),
        reply_(std::move(reply)) {}
  static RowInput& of(const std::shared_ptr<BatchInput>& input) {
    return static_cast<RowInput&>(*input);
  }

  /// Its sender's until it is filled.
  PinnedRow& row() { return row_; }
  BatchReply& reply() { return *reply_; }

 private:
  void settle(const Result<void>& outcome) override {
    reply_->settle(outcome ? outcome : within("Batcher", outcome.error()));
  }

  std::unique_ptr<BatchReply> reply_;
  PinnedRow row_;
};

class GraphRunner final : public BatchRunner {
 public:
  GraphRunner(const Device& device, BatchRecipe recipe, BatcherHandle::Model model,
              std::shared_ptr<BatchCounters> counters);

  /// Builds the graphs, before there is an actor. A restart will notify `actor`.
  Result<void> prepare(const std::shared_ptr<Wakeup>& actor);

  // For handles, on any thread.

  [[nodiscard]] const std::shared_ptr<Strand>& strand() const { return strand_; }
  [[nodiscard]] const BatchInput::Traits& traits() const { return traits_; }
  [[nodiscard]] Result<void> check(std::span<const std::byte> values) const;
  /// Copies the values into a pinned row.
  Result<void> fill(RowInput& input, std::span<const std::byte> values);
  /// When the last handle is gone, and with it perhaps what the model refers to.
  void dismiss();

  // For the actor.

  bool is_ready(std::uint64_t generation) override { return graphs_ && generation_ == generation; }
  [[nodiscard]] Clock::time_point rebuild_due(std::uint64_t generation) const override {
    return rebuilds_.due(generation);
  }
  Result<void> rebuild(std::uint64_t generation) override;
  void stage(const BatchInputs& waiting) override;
  Future<void> launch(const std::shared_ptr<Batch>& batch) override;
  Result<void> finish(const Batch& batch, const Result<void>& outcome) override;
  void end() override;

 private:
  Result<void> build(std::uint64_t generation);
  void forget_model();
  /// Those behind a withdrawn input move up a row, and so have to be uploaded again.
  void forget_moved_rows(const BatchInputs& inputs);
  /// Uploads `inputs` up to `end` to the rows of the same numbers, neighbours in one copy.
  void upload(const BatchInputs& inputs, std::size_t end);
  [[nodiscard]] Result<void> outcome_of(const BatchGraphs::Run& run) const;

  Device device_;
  DeviceRecord* record_;
  Dims input_shape_;
  DType dtype_;
  BatchInput::Traits traits_;
  std::shared_ptr<Strand> strand_;
  std::shared_ptr<BatchCounters> counters_;
  RowSource rows_;

  std::recursive_mutex model_mutex_;
  std::shared_ptr<BatcherHandle::Model> model_;

  // The actor's own.
  std::optional<BatchRecipe> recipe_;
  std::unique_ptr<BatchGraphs> graphs_;
  std::uint64_t generation_ = 0;
  /// The numbers of the inputs that are in the first rows of the staging tensor.
  std::vector<std::uint64_t> uploaded_;
  std::map<const Batch*, BatchGraphs::Run> running_;
  Subscription restarts_;
  BatchRebuilds rebuilds_{*record_};
};

}  // namespace cuactor::detail
