#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <cuactor/messages/request/cancel_state.hpp>
#include <cuactor/models/run/iterations.hpp>
#include <cuactor/models/run/session.hpp>
#include <cuactor/models/run/steps.hpp>

namespace cuactor::detail::ir {

enum class Goal : std::uint8_t {
  host_outputs,
  batch_outputs,  ///< The same, but large ones go to pinned memory, to be split from there.
  device_outputs,
  preparation,  ///< Records the first segment, and runs it on zeros.
  warm_up,      ///< Runs by plain requests, which builds their plans.
  profile,      ///< The same, with their times.
};

/// What must settle before a run can go on. One that has settled already means another thread.
using Wait = std::optional<Future<void>>;

/// One attempt at a run. It walks the model's graph, segment by segment, and the subgraphs of
/// branches and loops. It never waits, but says what for, and keeps its place in a stack of frames.
/// One thread uses it at a time.
class Interpreter {
 public:
  /// The session must outlive it, and so must `cancel` unless that is null.
  Interpreter(Session& session, CancelState* cancel, Goal goal, RunValues inputs, bool may_record);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  /// Goes on as far as it can, and gives nothing once it is done. On the thread of the model's
  /// caller it does only what is quick. It throws `Exception` if the run fails. Replays have
  /// `label` before their own.
  Wait proceed(bool is_callers_thread, std::string_view label);
  [[nodiscard]] bool has_sent() const { return has_sent_; }
  /// Once it is done: the graph's outputs, and a profile's steps.
  [[nodiscard]] const std::vector<ValueRef>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<ModelStep>& steps() const { return timer_.steps(); }

  /// After `proceed` threw. It settles when all that was sent has ended.
  Future<void> abandon();
  /// After that: the failure of an earlier request if there is one, or else what was `thrown`.
  Error first_failure(const Error& thrown);

 private:
  /// A graph that is being run.
  struct Frame {
    const Graph* graph;
    /// Those that are live at `next`.
    RunValues values;
    std::size_t next = 0;
    /// The segment that ended at `next`, until the node there can be specialized or is done.
    SegmentRef before{};
    /// Set while that node iterates.
    std::optional<Iterations> loop{};

    /// Drops the other values. The list is sorted.
    void keep_only(const std::vector<ValueId>& live);
  };

  Wait step();
  void check_may_go_on() const;
  void begin_sending();
  /// Waits for all that is outstanding.
  Wait wait_for_device();
  /// The same unless the host has these.
  Wait fetch(const std::vector<ValueRef>& values);
  [[nodiscard]] ValueRef value_in(const Frame& frame, ValueId id) const;

  [[nodiscard]] SegmentJob job_for(const Frame& frame, SegmentRef cached);
  Wait send_next_segment(Frame& frame);
  Wait await_values(Frame& frame);
  Wait deliver(std::vector<ValueRef> outputs);

  // These are in subgraphs.cpp.
  [[nodiscard]] RunValues captures_of(const Graph& subgraph, const Frame& frame) const;
  Wait enter_subgraph(Frame& frame);
  Wait iterate(Frame& frame, const Node& node);
  void finish_node(Frame& frame, const std::vector<ValueRef>& results);
  Wait leave_graph();

  Session* session_;
  CancelState* cancel_;
  Goal goal_;
  bool may_record_;
  std::uint64_t generation_;

  StepTimer timer_;
  Outstanding outstanding_;
  std::vector<Frame> frames_;
  std::vector<ValueRef> outputs_;
  /// These two are the arguments of `proceed`.
  bool is_callers_thread_ = false;
  std::string_view label_;
  bool has_sent_ = false;
  /// Those that were begun since the last wait for the device.
  std::size_t iterations_ahead_ = 0;
  bool is_waiting_for_device_ = false;
};

}  // namespace cuactor::detail::ir
