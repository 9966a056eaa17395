#include <algorithm>
#include <memory>
#include <string>

#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/common/host_loop.hpp>
#include <cuactor/kernels/nms/nms.hpp>
#include <cuactor/kernels/nms/rows.hpp>
#include <cuactor/kernels/nms/selection.hpp>

namespace cuactor::detail {
namespace {

/// The mock's block of threads. It goes backwards, so that the steps cannot come to rely on an
/// order that a GPU does not keep.
struct NmsHostBlock {
  template <class Index, class Function>
  static void for_each(Index count, const Function& function) {
    while (count > 0) {
      function(--count);
    }
  }
  static std::int32_t increment(std::int32_t& counter) { return counter++; }
  static void set_bits(std::uint32_t& word, std::uint32_t bits) { word |= bits; }
};

template <class Real>
void select_boxes_on_host(const Arguments& arguments, const NmsProblem& problem, void* workspace) {
  const NmsSelection<Real> selection(arguments, problem, workspace);
  const auto shared = std::make_unique<typename NmsSelection<Real>::Shared>();
  for (std::int64_t list = 0; list < problem.lists; ++list) {
    selection.select(NmsHostBlock{}, *shared, list);
  }
}

void nms_on_host(const Arguments& arguments, const NmsProblem& problem, void* workspace) {
  const bool wide = arguments.tensors[0].dtype == DType::f64;
  (wide ? select_boxes_on_host<double> : select_boxes_on_host<float>)(arguments, problem,
                                                                      workspace);
  const NmsRows rows(arguments, problem, workspace);
  NmsRows::Shared shared{};
  rows.accumulate(NmsHostBlock{}, shared);
  HostLoop{}(arguments.tensors[2].shape[0], rows);
}

/// Unlike most of the mock's plans, it has a workspace, which is the same as on a GPU.
class NmsHostPlan final : public Plan {
 public:
  explicit NmsHostPlan(const Arguments& arguments) : problem_(NmsProblem::of(arguments)) {}

  [[nodiscard]] std::string route() const override { return "mock"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return problem_.workspace_bytes; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    return as_mock(stream).enqueue(
        [arguments, problem = problem_, workspace] { nms_on_host(arguments, problem, workspace); });
  }

 private:
  NmsProblem problem_;
};

Result<std::unique_ptr<Plan>> plan_nms_on_host(Context& /*context*/, const Arguments& arguments) {
  return std::unique_ptr<Plan>(std::make_unique<NmsHostPlan>(arguments));
}

}  // namespace

NmsProblem NmsProblem::of(const Arguments& arguments) {
  const TensorView& scores = arguments.tensors[1];
  const std::int64_t most =
      std::min(arguments.parameters<NmsParameters>().max_per_class, scores.shape[2]);
  NmsProblem problem{.lists = most == 0 ? 0 : scores.shape[0] * scores.shape[1],
                     .classes = scores.shape[1],
                     .boxes = static_cast<std::int32_t>(scores.shape[2]),
                     .most = static_cast<std::int32_t>(most)};
  // Adds a part with so many items for each list, and gives its start.
  const auto add_part = [&](std::int64_t items, std::size_t item_bytes) {
    const auto count = static_cast<std::size_t>(problem.lists * items);
    const std::size_t start = problem.workspace_bytes;
    problem.workspace_bytes +=
        aligned_size(std::min(count, beyond_any_device / item_bytes) * item_bytes);
    problem.workspace_bytes = std::min(problem.workspace_bytes, beyond_any_device);
    return start;
  };
  const bool wide = scores.dtype == DType::f64;
  add_part(1, sizeof(std::int64_t));
  problem.candidates_at =
      add_part(problem.boxes, wide ? sizeof(NmsCandidate<double>) : sizeof(NmsCandidate<float>));
  problem.rectangles_at =
      add_part(most, wide ? sizeof(NmsRectangle<double>) : sizeof(NmsRectangle<float>));
  problem.selections_at = add_part(most, sizeof(std::int32_t));
  return problem;
}

const Kernel nms_kernel{.mock = {.build = plan_nms_on_host},
                        .cuda = {.build = CUACTOR_IF_CUDA(plan_nms_on_cuda)},
                        .name = "non_max_suppression"};

}  // namespace cuactor::detail
