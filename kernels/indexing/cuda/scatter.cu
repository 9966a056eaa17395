#include <array>
#include <optional>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/indexing/scatter.hpp>

namespace cuactor::detail {
namespace {

class ScatterPlan final : public Plan {
 public:
  explicit ScatterPlan(const ScatterSchedule& schedule)
      : route_(schedule.route()), bytes_(schedule.workspace_bytes()) {}

  [[nodiscard]] std::string route() const override {
    constexpr std::array names{"own kernel", "own kernel, with atomics",
                               "own kernels, with a tally of the indices"};
    return names[static_cast<std::size_t>(route_)];
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    // A pass must not run after one that failed, since it would take garbage for the tally.
    std::optional<Error> failed;
    ScatterSchedule(arguments).for_each_pass(workspace, [&](const auto& job) {
      if (failed) {
        return;
      }
      for_each_on_cuda(stream, job.count(), job);
      if (const Result<void> launched = check_launch("a scatter kernel"); !launched) {
        failed = launched.error();
      }
    });
    return failed ? Result<void>(*failed) : Result<void>{};
  }

 private:
  ScatterRoute route_;
  std::size_t bytes_;
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_scatter_on_cuda(Context& /*context*/,
                                                   const Arguments& arguments) {
  return std::make_unique<ScatterPlan>(ScatterSchedule(arguments));
}

}  // namespace cuactor::detail
