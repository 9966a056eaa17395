#pragma once

// A pass is a function that names its work, in order, to a `Schedule`. It is called once without
// memory, to build the plans of its products and sums and to measure its workspace, and then for
// every run.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/rnn/views.hpp>

namespace cuactor::detail::rnn {

struct Layer;

/// By their plan keys.
using Plans = std::map<std::string, std::unique_ptr<Plan>>;

/// Work whose output is absent or empty is left out, as is all work after a failure.
class Schedule {
 public:
  /// Builds into `plans`, and enqueues nothing.
  Schedule(Plans& plans, Context& context) : plans_(&plans), context_(&context) {}
  /// Enqueues. `workspace` is that of the plans.
  Schedule(Plans& plans, DeviceStream& stream, void* workspace)
      : plans_(&plans), stream_(&stream), workspace_(workspace) {}

  /// y = a b
  void multiply(const TensorView& a, const TensorView& b, const TensorView& y);
  /// Adds up a matrix's rows.
  void sum(const TensorView& x, const TensorView& y);
  void copy(const TensorView& from, const TensorView& to);
  /// Zeroes a whole tensor of an `Arena`, gaps included.
  void zero(const TensorView& tensor);
  /// Takes the jobs of jobs.hpp.
  template <class Job>
  void run(DType dtype, const Job& job);
  /// Runs `ForwardSteps` or `BackwardSteps` as one kernel. False if the device cannot, or would
  /// gain nothing.
  template <class Steps>
  bool try_run(DType dtype, const Steps& job);

  /// How many of a sequence's steps to name. While plans are built, later steps add none, since
  /// their alignments repeat.
  [[nodiscard]] std::int64_t steps_of(std::int64_t steps) const {
    return stream_ == nullptr ? std::min<std::int64_t>(steps, 17) : steps;
  }
  [[nodiscard]] const Result<void>& status() const { return status_; }

 private:
  [[nodiscard]] bool enqueues() const { return status_ && stream_ != nullptr; }
  Result<void> call(const Kernel& kernel, const Arguments& arguments);

  Plans* plans_;
  Context* context_ = nullptr;
  DeviceStream* stream_ = nullptr;
  void* workspace_ = nullptr;
  std::string key_;
  Result<void> status_;
};

inline constexpr const char* resident_route = "resident weights";
/// For a GPU: a plan whose parameters are the `Steps` of such a layer, or `unsupported`.
template <class Steps>
Result<std::unique_ptr<Plan>> build_resident(const Context& context, DType dtype,
                                             const Layer& layer);

using Pass = void (*)(const Arguments& arguments, Arena& workspace, Schedule& schedule);

Result<std::unique_ptr<Plan>> build_pass(Pass pass, Context& context, const Arguments& arguments);

}  // namespace cuactor::detail::rnn
