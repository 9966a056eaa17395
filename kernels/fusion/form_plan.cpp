#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/fusion/form.hpp>

namespace cuactor::detail {
namespace {

bool lies_as(const TensorView& tensor, const Layout& layout) {
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != layout.strides[axis]) {
      return false;
    }
  }
  return tensor.alignment() == TensorView{}.alignment();
}

class FormPlan final : public Plan {
 public:
  FormPlan(const FusionForm& form, std::span<const TensorView> tensors, std::unique_ptr<Plan> plan)
      : origins_(form.origins), arguments_{form.tensors, {}}, plan_(std::move(plan)) {
    for (const FusionForm::Origin& origin : origins_) {
      const TensorView& tensor = tensors[origin.tensor];
      operands_.push_back({{origin.layout, nullptr, tensor.dtype}});
      if (origin.in_place || !lies_as(tensor, origin.layout)) {
        operands_.back().place = std::exchange(bytes_, bytes_ + aligned_size(tensor.bytes()));
      }
    }
  }

  [[nodiscard]] std::string route() const override {
    std::string route = plan_->route();
    return route.insert(std::min(route.find(';'), route.size()), bytes_ > 0 ? ", repacked" : "");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return bytes_ + plan_->workspace_bytes();
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    for (std::size_t index = 0; index < origins_.size(); ++index) {
      const TensorView& tensor = arguments.tensors[origins_[index].tensor];
      if (origins_[index].written) {
        operands_[index].locate(tensor, workspace);
      } else {
        CUACTOR_TRY(operands_[index].load(stream, tensor, workspace));
      }
      arguments_.tensors[index].data = operands_[index].data;
    }
    CUACTOR_TRY(plan_->run(stream, arguments_, after(workspace, bytes_)));
    for (std::size_t index = 0; index < origins_.size(); ++index) {
      if (origins_[index].written && operands_[index].place) {
        CUACTOR_TRY(
            enqueue_copy(stream, operands_[index], arguments.tensors[origins_[index].tensor]));
      }
    }
    return {};
  }

 private:
  std::vector<FusionForm::Origin> origins_;
  std::vector<CudnnOperand> operands_;
  Arguments arguments_;
  std::unique_ptr<Plan> plan_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Plan> adapt_form_plan(const FusionForm& form, std::span<const TensorView> tensors,
                                      std::unique_ptr<Plan> plan) {
  return std::make_unique<FormPlan>(form, tensors, std::move(plan));
}

}  // namespace cuactor::detail
