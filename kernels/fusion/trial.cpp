#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/fusion/trial.hpp>

namespace cuactor::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array specials{std::numeric_limits<double>::quiet_NaN(), infinity, -infinity};
/// Inputs repeat after a prime number of elements, so that rows and channels differ.
constexpr std::size_t period = 4093;
/// How much of each output is compared, from its start, where the special values show.
constexpr std::size_t most_compared = 16384;

/// Room for one plan rounding every value, and the other none.
double tolerance(DType dtype, const PlanOptions& options) {
  if (dtype == DType::bf16) {
    return 8e-2;
  }
  return dtype == DType::f16 || options.allow_tf32 ? 1e-2 : 1e-4;
}

class Trial {
 public:
  Trial(DeviceStream& stream, const Arguments& arguments, const PlanOptions& options)
      : stream_(&stream),
        nodes_(fusion_nodes(arguments)),
        arguments_(arguments),
        dtype_(arguments.tensors[0].dtype),
        tolerance_(tolerance(dtype_, options)) {}

  /// The caller waits for the stream before it drops this, whatever the outcome.
  Result<void> run(Context& context, Plan& candidate, Plan& reference) {
    plans_ = {&candidate, &reference};
    CUACTOR_TRY(allocate(context));
    CUACTOR_TRY(fill_tensors());
    CUACTOR_TRY(compare_outputs("ordinary numbers"));
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index].operation != FusionOperation::input || meets_padding(index)) {
        continue;
      }
      void* first = arguments_.tensors[nodes_[index].tensor].data;
      for (std::size_t special = 0; special < specials.size(); ++special) {
        CUACTOR_TRY(stream_->copy(first, on_host(special), size_of(dtype_)));
        CUACTOR_TRY(compare_outputs(fmt::format("{} in node {}", specials[special], index)));
      }
      CUACTOR_TRY(stream_->copy(first, numbers_for(index), size_of(dtype_)));
    }
    return {};
  }

 private:
  // Host memory holds the specials, two periods of numbers, and a result of each plan.
  static constexpr std::size_t results_start = specials.size() + (2 * period);

  [[nodiscard]] void* on_host(std::size_t index) const {
    return after(host_.get(), index * size_of(dtype_));
  }
  [[nodiscard]] void* numbers_for(std::size_t node) const {
    return on_host(specials.size() + (node * 1009 % period));
  }
  [[nodiscard]] std::size_t span_of(const TensorView& tensor) const {
    return static_cast<std::size_t>(tensor.extent()) * size_of(dtype_);
  }

  /// Whether a filter's NaN or infinity counts over padding depends on the engine.
  [[nodiscard]] bool meets_padding(std::size_t index) const {
    return std::ranges::any_of(nodes_, [&](const FusionNode& node) {
      return node.operation == FusionOperation::convolution && node.operands[1] == index;
    });
  }

  Result<void> allocate(Context& context) {
    std::vector<std::size_t> places;
    std::size_t bytes = 0;
    for (const TensorView& tensor : arguments_.tensors) {
      places.push_back(bytes + tensor.alignment());
      bytes = aligned_size(places.back() + span_of(tensor));
    }
    const Result<Memory> device = context.memory().allocate_for_trial(
        bytes + std::max(plans_[0]->workspace_bytes(), plans_[1]->workspace_bytes()), *stream_);
    CUACTOR_TRY(device);
    device_ = *device;
    workspace_ = after(device_.get(), bytes);
    for (std::size_t index = 0; index < places.size(); ++index) {
      arguments_.tensors[index].data = after(device_.get(), places[index]);
    }
    const Result<Memory> host =
        context.pinned().allocate((results_start + (2 * most_compared)) * size_of(dtype_));
    CUACTOR_TRY(host);
    host_ = *host;
    return {};
  }

  Result<void> fill_tensors() {
    visit_floating(dtype_, [&]<class T>() {
      std::minstd_rand engine;
      std::uniform_real_distribution<double> uniform(-1, 1);
      for (std::size_t index = 0; index < results_start; ++index) {
        *static_cast<T*>(on_host(index)) =
            convert<T>(index < specials.size() ? specials[index] : uniform(engine));
      }
    });
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index].operation != FusionOperation::input) {
        continue;
      }
      const TensorView& tensor = arguments_.tensors[nodes_[index].tensor];
      const std::size_t bytes = span_of(tensor);
      std::size_t filled = std::min(bytes, period * size_of(dtype_));
      CUACTOR_TRY(stream_->copy(tensor.data, numbers_for(index), filled));
      for (; filled < bytes; filled *= 2) {
        CUACTOR_TRY(stream_->copy(after(tensor.data, filled), tensor.data,
                                  std::min(filled, bytes - filled)));
      }
    }
    return {};
  }

  Result<void> compare_outputs(std::string_view given) {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (nodes_[index].operation != FusionOperation::output) {
        continue;
      }
      const TensorView& output = arguments_.tensors[nodes_[index].tensor];
      const std::size_t count = std::min(static_cast<std::size_t>(output.extent()), most_compared);
      for (std::size_t plan = 0; plan < plans_.size(); ++plan) {
        // Gaps then agree, and an element that a plan fails to write does not.
        CUACTOR_TRY(stream_->zero(output.data, count * size_of(dtype_)));
        CUACTOR_TRY(plans_[plan]->run(*stream_, arguments_, workspace_));
        CUACTOR_TRY(stream_->copy(on_host(results_start + (plan * most_compared)), output.data,
                                  count * size_of(dtype_)));
      }
      CUACTOR_TRY(stream_->synchronize());
      if (const Result<void> same = compare_results(count); !same) {
        return within(fmt::format("in a trial with {}, node {}", given, index), same.error());
      }
    }
    return {};
  }

  [[nodiscard]] Result<void> compare_results(std::size_t count) const {
    const auto result = [&](std::size_t plan, std::size_t index) {
      return visit_floating(dtype_, [&]<class T>() {
        return convert<double>(
            *static_cast<const T*>(on_host(results_start + (plan * most_compared) + index)));
      });
    };
    // What cancels to nearly nothing still carries the rounding of its terms.
    double typical = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const double wanted = result(1, index);
      typical += std::isfinite(wanted) ? std::abs(wanted) / static_cast<double>(count) : 0;
    }
    for (std::size_t index = 0; index < count; ++index) {
      const double got = result(0, index);
      const double wanted = result(1, index);
      if (std::isfinite(wanted)
              ? !(std::abs(got - wanted) <= tolerance_ * (std::abs(wanted) + typical + 0.5))
              : got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
        return failure(ErrorCode::unsupported, "element {} is {}, not {}", index, got, wanted);
      }
    }
    return {};
  }

  DeviceStream* stream_;
  std::vector<FusionNode> nodes_;
  Arguments arguments_;
  DType dtype_;
  double tolerance_;
  std::array<Plan*, 2> plans_{};
  Memory device_;
  Memory host_;
  void* workspace_ = nullptr;
};

}  // namespace

Result<void> compare_fusion_plans(Context& context, DeviceStream& stream,
                                  const Arguments& arguments, Plan& candidate, Plan& reference) {
  Trial trial(stream, arguments, context.plan_options());
  Result<void> verdict = guarded([&] { return trial.run(context, candidate, reference); });
  CUACTOR_TRY(stream.synchronize());
  return verdict;
}

}  // namespace cuactor::detail
