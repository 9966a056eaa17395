#include <algorithm>
#include <array>
#include <optional>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/activation/cheap_activation.hpp>
#include <cuactor/kernels/activation/formulas.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/map.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>

namespace cuactor::detail {
namespace {

constexpr int activated_packs_each = 2;

// Each function below is applied to the values of a pack. With its curve chosen once for them all,
// and no offset calculator, an activation is bound by memory rather than arithmetic.

/// The hardware's own exponential and reciprocal are exact to the rounding of f16 and bf16.
__device__ float narrow_reciprocal(float x) {
  // Unlike `__fdividef`, this keeps the tiny results that bf16 can hold.
  asm("rcp.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

struct NarrowGelu {
  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    static_for<width>([&](int component) { values[component] = narrow_gelu(values[component]); });
  }
};

struct NarrowSigmoids {
  static bool has(Activation kind) {
    return kind == Activation::sigmoid || kind == Activation::swish ||
           kind == Activation::approximate_gelu;
  }

  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    static_for<width>([&](int component) {
      const float x = values[component];
      const float logit =
          kind == Activation::approximate_gelu ? Curves<float>::cubic_logit(x) : slope * x;
      const float gate = narrow_reciprocal(1 + __expf(-logit));
      values[component] = kind == Activation::sigmoid ? gate : x * gate;
    });
  }

  Activation kind;
  /// Swish's factor, and otherwise one.
  float slope;
};

struct NarrowMish {
  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    static_for<width>([&](int component) {
      const float x = values[component];
      const float power = __expf(x);
      const float rise = power * (power + 2);
      const float gate = rise * narrow_reciprocal(rise + 2);
      values[component] = x > Curves<float>::softplus_threshold ? x : x * gate;
    });
  }
};

/// Turns dy into dx, as `activation_gradient` does.
struct NarrowApproximateGeluGradient {
  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& dy,
                             const std::array<float, width>& x) const {
    static_for<width>([&](int component) {
      const float logit = Curves<float>::cubic_logit(x[component]);
      const float small = __expf(-std::abs(logit));
      dy[component] *= Curves<float>::approximate_gelu_slope(x[component], logit, small,
                                                             narrow_reciprocal(1 + small));
    });
  }
};

/// The formulas of `activate`, for a few curves.
template <Activation... kinds>
struct ExactCurves {
  static bool has(Activation kind) { return ((kind == kinds) || ...); }

  template <std::size_t width>
  __device__ void operator()(std::array<float, width>& values) const {
    const auto apply = [&](Activation kind) {
      ActivationFunction known = function;
      known.kind = kind;
      static_for<width>(
          [&](int component) { values[component] = activate(known, values[component]); });
    };
    ((function.kind == kinds ? apply(kinds) : void()), ...);
  }

  ActivationFunction function;
};

using CommonCurves =
    ExactCurves<Activation::sigmoid, Activation::gelu, Activation::approximate_gelu,
                Activation::swish, Activation::hard_sigmoid>;
using HardSigmoid = ExactCurves<Activation::hard_sigmoid>;

/// y = function(the first input, with the second if there is one).
template <class T, class Function, std::size_t arity>
__global__ void activate_packs(T* y, std::array<const T*, arity> inputs, std::int64_t packs,
                               Function function) {
  // It starts at the end, where what the kernel before it wrote is still in the cache. And it ends
  // at the start, which the next kernel reads first.
  const unsigned block = gridDim.x - 1 - blockIdx.x;
  const std::int64_t first =
      (static_cast<std::int64_t>(block) * block_threads * activated_packs_each) + threadIdx.x;
  follow_earlier_kernels();
  Pack<T> held[activated_packs_each][arity];
  static_for<activated_packs_each>([&](int turn) {
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      static_for<arity>([&](int input) {
        held[turn][input] = Pack<T>::load(inputs[input] + (pack * full_width<T>));
      });
    }
  });
  static_for<activated_packs_each>([&](int turn) {
    auto values = held[turn][0].widened();
    if constexpr (arity == 1) {
      function(values);
    } else {
      function(values, held[turn][1].widened());
    }
    if (const std::int64_t pack = first + (turn * block_threads); pack < packs) {
      Pack<T>::store(y + (pack * full_width<T>), values);
    }
  });
}

/// Whether all tensors are one run of whole, aligned vectors, and the last is simply overwritten.
bool are_flat_packs(std::span<const TensorView> tensors, const Blend& blend) {
  const TensorView& y = tensors.back();
  return blend.alpha == 1 && blend.beta == 0 && y.bytes() % vector_bytes == 0 &&
         std::ranges::all_of(tensors, [&](const TensorView& tensor) {
           return tensor.alignment() == vector_bytes &&
                  OffsetCalculator<2>({&y, &tensor}).is_flat();
         });
}

template <class T, class Function, class... Inputs>
Result<void> enqueue_packs(DeviceStream& stream, const Function& function, const TensorView& y,
                           const Inputs&... inputs) {
  const std::int64_t packs = y.count() / full_width<T>;
  const auto blocks = static_cast<unsigned>(divide_up(packs, block_threads * activated_packs_each));
  launch_kernel(stream, activate_packs<T, Function, sizeof...(inputs)>,
                {.blocks = blocks, .early = true}, static_cast<T*>(y.data),
                {static_cast<const T*>(inputs.data)...}, packs, function);
  return check_launch("the activation kernel for whole vectors");
}

/// For f16 and bf16.
template <class Function, class... Inputs>
Result<void> enqueue_narrow_packs(DeviceStream& stream, const Function& function,
                                  const TensorView& y, const Inputs&... inputs) {
  return y.dtype == DType::f16 ? enqueue_packs<Half>(stream, function, y, inputs...)
                               : enqueue_packs<BFloat16>(stream, function, y, inputs...);
}

Result<void> enqueue_forward(DeviceStream& stream, std::span<const TensorView> tensors,
                             const ActivationParameters& given) {
  const TensorView& x = tensors[0];
  const TensorView& y = tensors[1];
  const std::optional<CheapActivation> cheap = CheapActivation::of(given.activation);
  const Activation kind = given.activation.kind;
  const bool flat = are_flat_packs(tensors, given.blend);
  if (flat && y.dtype == DType::f32) {
    if (cheap) {
      return enqueue_packs<float>(stream, *cheap, y, x);
    }
    if (CommonCurves::has(kind)) {
      return enqueue_packs<float>(stream, CommonCurves{given.activation}, y, x);
    }
  }
  if (flat && size_of(y.dtype) == sizeof(Half)) {
    if (cheap) {
      return enqueue_narrow_packs(stream, *cheap, y, x);
    }
    if (kind == Activation::gelu) {
      return enqueue_narrow_packs(stream, NarrowGelu{}, y, x);
    }
    if (kind == Activation::mish) {
      return enqueue_narrow_packs(stream, NarrowMish{}, y, x);
    }
    if (HardSigmoid::has(kind)) {
      return enqueue_narrow_packs(stream, HardSigmoid{given.activation}, y, x);
    }
    if (NarrowSigmoids::has(kind)) {
      const auto slope = static_cast<float>(kind == Activation::swish ? given.activation.first : 1);
      return enqueue_narrow_packs(stream, NarrowSigmoids{kind, slope}, y, x);
    }
  }
  visit_floating_or_int8(tensors[0].dtype, [&]<class T>() {
    map_on_cuda<T>(stream, tensors, Activate{given.activation}, given.blend);
  });
  return check_launch("the activation kernel");
}

}  // namespace

Result<void> activation_forward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return enqueue_forward(stream, arguments.tensors, arguments.parameters<ActivationParameters>());
}

Result<void> activate_on_cuda(DeviceStream& stream, const TensorView& y,
                              const ActivationFunction& activation) {
  return enqueue_forward(stream, std::array{y, y}, {activation});
}

Result<void> activation_backward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const auto given = arguments.parameters<ActivationParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& dy = arguments.tensors[1];
  const TensorView& dx = arguments.tensors[2];
  if (given.activation.kind == Activation::approximate_gelu && size_of(x.dtype) == sizeof(Half) &&
      are_flat_packs(arguments.tensors, given.blend)) {
    return enqueue_narrow_packs(stream, NarrowApproximateGeluGradient{}, dx, dy, x);
  }
  visit_floating(x.dtype, [&]<class T>() {
    map_on_cuda<T>(stream, arguments.tensors, ActivationGradient{given.activation}, given.blend);
  });
  return check_launch("the activation's backward kernel");
}

}  // namespace cuactor::detail
