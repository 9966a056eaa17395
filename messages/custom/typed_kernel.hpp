#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <cuactor/device/code/launch_config.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

class KernelCall;
class Module;

/// The tensors that a kernel's pointer can stand for.
enum class Strides : std::uint8_t {
  contiguous,  ///< Row-major and without gaps. Any other tensor is refused.
  any,         ///< The kernel gets the first element's address, and must know the strides itself.
};

/// In a kernel's signature, a `const T*` to a tensor that it only reads.
template <Element T, Strides = Strides::contiguous>
struct In {};
/// A `T*` to a tensor of which it overwrites every element, and reads none.
template <Element T, Strides = Strides::contiguous>
struct Out {};
/// A `T*` to a tensor that it reads and writes, or writes in part.
template <Element T, Strides = Strides::contiguous>
struct InOut {};

namespace detail {

struct BoundKernel;

/// One entry of a signature, as a value.
struct KernelParameter {
  enum class Kind : std::uint8_t { tensor, integer, floating, other };

  Kind kind = Kind::other;
  std::size_t bytes = 0;
  // For a tensor.
  DType dtype = DType::f32;
  Access access = Access::read;
  Strides strides = Strides::contiguous;
};

/// The arguments of one call, each kind in the order of the signature.
struct KernelArguments {
  std::vector<TensorRef> tensors;
  std::vector<std::byte> scalars;
};

/// Takes the address of each argument's bytes, as `cuLaunchKernel` does.
using Twin = std::function<void(const LaunchConfig&, std::span<void* const>)>;

template <class Scalar>
struct ParameterTraits {
  static_assert(std::is_trivially_copyable_v<Scalar> && !std::is_pointer_v<Scalar> &&
                    !std::is_array_v<Scalar>,
                "a kernel's parameter is In<T>, Out<T>, InOut<T>, a number or a plain struct");
  using Value = Scalar;
  static constexpr KernelParameter parameter{
      std::is_floating_point_v<Scalar>                       ? KernelParameter::Kind::floating
      : std::is_integral_v<Scalar> || std::is_enum_v<Scalar> ? KernelParameter::Kind::integer
                                                             : KernelParameter::Kind::other,
      sizeof(Scalar)};

  template <class Argument>
  static void append(KernelArguments& arguments, const Argument& argument) {
    static_assert(
        std::convertible_to<Argument, Scalar> && requires { Scalar{argument}; },
        "a kernel's argument must convert to its parameter's type without narrowing");
    const Scalar value = argument;
    const std::size_t end = arguments.scalars.size();
    arguments.scalars.resize(end + sizeof value);
    std::memcpy(arguments.scalars.data() + end, &value, sizeof value);
  }
};

template <Element T, Access access, Strides strides>
struct TensorTraits {
  using Value = std::conditional_t<access == Access::read, const T*, T*>;
  static constexpr KernelParameter parameter{KernelParameter::Kind::tensor, sizeof(void*),
                                             dtype_of<T>, access, strides};

  static void append(KernelArguments& arguments, const Tensor<T>& tensor) {
    arguments.tensors.push_back(Tensors::ref(tensor));
  }
};

template <Element T, Strides strides>
struct ParameterTraits<In<T, strides>> : TensorTraits<T, Access::read, strides> {};
template <Element T, Strides strides>
struct ParameterTraits<Out<T, strides>> : TensorTraits<T, Access::write, strides> {};
template <Element T, Strides strides>
struct ParameterTraits<InOut<T, strides>> : TensorTraits<T, Access::update, strides> {};

/// What a kernel and its twin get for a parameter.
template <class Parameter>
using KernelValue = typename ParameterTraits<Parameter>::Value;

template <class Value>
Value value_at(const void* address) {
  std::array<std::byte, sizeof(Value)> bytes{};
  std::memcpy(bytes.data(), address, bytes.size());
  return std::bit_cast<Value>(bytes);
}

template <class... Parameters, class Function>
Twin erase_twin(Function twin) {
  return [twin = std::move(twin)](const LaunchConfig& config, std::span<void* const> values) {
    [&]<std::size_t... index>(std::index_sequence<index...> /*indices*/) {
      twin(config, value_at<KernelValue<Parameters>>(values[index])...);
    }(std::index_sequence_for<Parameters...>{});
  };
}

std::shared_ptr<const BoundKernel> with_twin(const BoundKernel& kernel, Twin twin);
Future<void> submit(SubmitQueue& queue, KernelCall& call);

}  // namespace detail

template <class... Parameters>
class TypedKernel;

/// A request to run a kernel once, from calling a `TypedKernel`.
class [[nodiscard]] KernelCall {
 private:
  template <class... Parameters>
  friend class TypedKernel;
  friend Future<void> detail::submit(detail::SubmitQueue& queue, KernelCall& call);

  KernelCall(std::shared_ptr<const detail::BoundKernel> kernel, const LaunchConfig& config)
      : kernel_(std::move(kernel)), config_(config) {}

  std::shared_ptr<const detail::BoundKernel> kernel_;
  LaunchConfig config_;
  detail::KernelArguments arguments_;
};

/// A kernel with its signature, from `Module::kernel`. It is thread-safe and cheap to copy, and
/// keeps its module loaded.
template <class... Parameters>
class TypedKernel {
 public:
  // Declared so that a move copies, and no handle is ever empty.
  TypedKernel(const TypedKernel&) = default;
  TypedKernel& operator=(const TypedKernel&) = default;
  ~TypedKernel() = default;

  /// The request, for `send`. It takes a `Tensor<T>` for each `In<T>`, `Out<T>` and `InOut<T>`.
  template <class... Arguments>
  KernelCall operator()(const LaunchConfig& config, const Arguments&... arguments) const {
    static_assert(sizeof...(Arguments) == sizeof...(Parameters),
                  "a kernel takes one argument for each parameter of its signature");
    KernelCall call(kernel_, config);
    constexpr std::size_t tensors =
        (0U + ... + (std::is_pointer_v<detail::KernelValue<Parameters>> ? 1U : 0U));
    call.arguments_.tensors.reserve(tensors);
    call.arguments_.scalars.reserve(
        (sizeof config + ... + sizeof(detail::KernelValue<Parameters>)));
    (detail::ParameterTraits<Parameters>::append(call.arguments_, arguments), ...);
    return call;
  }

  /// The same kernel, with a function that the mock calls in its place, once for the whole grid:
  /// `twin(config, arguments...)`, with a host pointer for each tensor. Several streams may call
  /// it at once. If it throws, the device is lost, as after a kernel fault.
  template <std::invocable<const LaunchConfig&, detail::KernelValue<Parameters>...> Function>
  [[nodiscard]] TypedKernel with_twin(Function twin) const {
    return TypedKernel(
        detail::with_twin(*kernel_, detail::erase_twin<Parameters...>(std::move(twin))));
  }

 private:
  friend Module;
  explicit TypedKernel(std::shared_ptr<const detail::BoundKernel> kernel)
      : kernel_(std::move(kernel)) {}

  std::shared_ptr<const detail::BoundKernel> kernel_;
};

}  // namespace cuactor
