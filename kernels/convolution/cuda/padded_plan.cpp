#include <memory>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/cuda/cudnn_plan.hpp>
#include <cuactor/kernels/convolution/cuda/padded.hpp>

namespace cuactor::detail {
namespace {

std::string name_of(std::int64_t channels) {
  return fmt::format("padded to {} channels", channels);
}

/// With x and w as the copies, which have no address yet.
Arguments with_copies(Arguments arguments, std::int64_t channels) {
  for (TensorView& tensor : std::span(arguments.tensors).first(2)) {
    tensor.shape[1] = channels;
    tensor = {Layout::packed(tensor.shape, Format::channels_last), nullptr, tensor.dtype};
  }
  return arguments;
}

class PaddedPlan final : public Plan {
 public:
  PaddedPlan(const Arguments& padded, std::unique_ptr<Plan> inner)
      : channels_(padded.tensors[0].shape[1]),
        w_place_(aligned_size(padded.tensors[0].bytes())),
        inner_place_(w_place_ + aligned_size(padded.tensors[1].bytes())),
        inner_(std::move(inner)) {
    passed_over = inner_->passed_over;
  }

  [[nodiscard]] std::string route() const override {
    return fmt::format("{}, then {}", name_of(channels_), inner_->route());
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return inner_place_ + inner_->workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    Arguments padded = with_copies(arguments, channels_);
    padded.tensors[0].data = workspace;
    padded.tensors[1].data = after(workspace, w_place_);
    CUACTOR_TRY(pad_channels(stream, {arguments.tensors[0], arguments.tensors[1]},
                             {padded.tensors[0], padded.tensors[1]}));
    return inner_->run(stream, padded, after(workspace, inner_place_));
  }

 private:
  std::int64_t channels_;
  std::size_t w_place_;
  std::size_t inner_place_;
  std::unique_ptr<Plan> inner_;
};

}  // namespace

std::vector<Route> padded_routes(const Arguments& arguments, const BuildConv& build) {
  const Convolution conv = for_engines(arguments);
  std::vector<Route> routes;
  for (const std::int64_t channels : {4, 8}) {
    if (size_of(conv.y.dtype) == sizeof(Half) && conv.groups == 1 && conv.x.shape[1] < channels &&
        suits_cudnn_evened(conv)) {
      routes.push_back({name_of(channels), [=]() -> Result<std::unique_ptr<Plan>> {
                          const Arguments padded = with_copies(arguments, channels);
                          Result<std::unique_ptr<Plan>> inner = build(padded);
                          CUACTOR_TRY(inner);
                          return std::make_unique<PaddedPlan>(padded, std::move(*inner));
                        }});
    }
  }
  return routes;
}

}  // namespace cuactor::detail
