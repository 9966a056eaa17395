#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/service/batching/attempts.hpp>
#include <cuactor/service/batching/input_queue.hpp>

namespace cuactor::detail {

/// Takes inputs from the queue through batches to their answers, and decides which batch starts
/// when. It never waits. It is the actor's alone.
class BatchScheduler {
 public:
  /// All of these must outlive it.
  BatchScheduler(const BatchPolicy& policy, InputQueue& queue, BatchRunner& runner,
                 const BatchAttempts& attempts, std::shared_ptr<Wakeup> wakeup)
      : policy_(&policy),
        queue_(&queue),
        runner_(&runner),
        attempts_(&attempts),
        wakeup_(std::move(wakeup)) {}

  [[nodiscard]] bool has_waiting() const { return !waiting_.empty() || !repeats_.empty(); }
  [[nodiscard]] std::size_t running() const { return running_.size() + (lone_kind_ ? 1 : 0); }
  [[nodiscard]] bool has_answers() const { return !answers_.empty(); }
  [[nodiscard]] bool is_idle() const { return !has_waiting() && running() == 0 && !has_answers(); }

  /// Takes in what has happened: new inputs, withdrawn ones, and finished batches.
  Phase catch_up();

  /// Sends the batches that are due, and stages the next. Gives the time at which one becomes due
  /// by the clock alone.
  Clock::time_point launch(bool is_closing);

  /// Each answer may have a thread to wake, so the actor gives few at a time.
  void answer(std::size_t most);
  void fail_waiting(const Error& error);
  void fail_running(const Error& error);

 private:
  struct Answer {
    std::shared_ptr<BatchInput> input;
    Result<void> outcome;
  };
  /// The batch that one kind's inputs would make now.
  struct Candidate {
    /// Null if there is none.
    const BatchInput* oldest = nullptr;
    bool is_full = false;
  };

  /// It looks at every input that waits, so it is called only when there is one to find.
  void drop_withdrawn();
  void finish_ready_batches();

  /// An input whose caller is still copying it is passed over. With `taken`, the batch's inputs
  /// move there.
  static Candidate candidate_among(BatchInputs& inputs, BatchInputs* taken = nullptr);
  /// How many unfinished batches have a kind that `matches`.
  template <class Matches>
  [[nodiscard]] std::size_t count_running(const Matches& matches) const;
  [[nodiscard]] bool has_room_for(const BatchInput& input) const;

  /// Both say whether they took inputs for a batch. The second lowers `due` if not.
  bool launch_repeat();
  bool launch_oldest(bool is_closing, Clock::time_point& due);
  void send(BatchInputs inputs);

  const BatchPolicy* policy_;
  InputQueue* queue_;
  BatchRunner* runner_;
  const BatchAttempts* attempts_;
  std::shared_ptr<Wakeup> wakeup_;

  /// By kind, in the order of their coming. No list is empty, here or in `repeats_`.
  std::map<std::string, BatchInputs> waiting_;
  /// What is to be sent again. It goes before all else.
  std::deque<BatchInputs> repeats_;
  std::vector<BatchAttempts::Launched> running_;
  std::optional<std::string> lone_kind_;
  std::deque<Answer> answers_;
};

}  // namespace cuactor::detail
