#pragma once

// What the routes that do without cuDNN have in common.

#include <functional>
#include <memory>

#include <cuactor/kernels/convolution/convolution.hpp>

namespace cuactor::detail {

/// A plan that another can also run, on a convolution that it has derived from its own.
class ConvPlan : public Plan {
 public:
  /// Convolves `for_engines(arguments)`.
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) final;
  virtual Result<void> convolve(DeviceStream& stream, const Convolution& conv, void* workspace) = 0;
};

/// A plan of one kernel, which applies only a `CheapActivation`. Any other takes a pass over y.
class ConvKernelPlan : public ConvPlan {
 public:
  Result<void> convolve(DeviceStream& stream, const Convolution& conv, void* workspace) final;

 private:
  virtual Result<void> launch(DeviceStream& stream, const Convolution& conv) = 0;
};

using BuildConvPlan = std::function<Result<std::unique_ptr<ConvPlan>>(const Convolution& conv)>;

/// The formats in which a plan needs its tensors, which must also be aligned and have no gaps.
struct ConvFormats {
  /// Whether x and w must be channels last. Otherwise they are left as they are.
  bool inputs_last = true;
  /// Of y and the residual.
  Format outputs = Format::channels_last;
};

/// The plan that `build` gives, between copies of those tensors that are not in these formats.
Result<std::unique_ptr<Plan>> build_repacked(const Convolution& conv, const ConvFormats& formats,
                                             const BuildConvPlan& build);

}  // namespace cuactor::detail
