#pragma once

// Requests of the application's own. docs/custom-requests.md has the whole story.

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/device/properties.hpp>
#include <cuactor/messages/custom/members.hpp>
#include <cuactor/messages/request/request.hpp>

// What cudaStream_t, cudnnHandle_t and cublasLtHandle_t point to.
struct CUstream_st;
struct cudnnContext;
struct cublasLtContext;

namespace cuactor {

namespace detail {
struct Arguments;
class CustomRequestPlan;
class DeviceStream;
}  // namespace detail

/// What a request says about itself. Ordering, lifetime and failure marks follow from it, so it
/// must name every tensor that the request touches.
class Description {
 public:
  /// One declared tensor.
  class Entry {
   public:
    /// It may be left out.
    Entry& optional() {
      role_.optional = true;
      return *this;
    }
    /// This input may be the very same view as an output. Any other overlap is refused.
    Entry& in_place() {
      role_.in_place = true;
      return *this;
    }

   private:
    friend Description;
    friend detail::CustomRequestPlan;
    friend class Launch;

    std::string name_;
    detail::Role role_;
    detail::TensorRef tensor_;
  };

  template <ElementOrAny T>
  Entry& reads(std::string_view name, const Tensor<T>& tensor) {
    return add(name, detail::Access::read, detail::Tensors::ref(tensor));
  }
  /// Overwrites every element, and reads none.
  template <ElementOrAny T>
  Entry& writes(std::string_view name, const Tensor<T>& tensor) {
    return add(name, detail::Access::write, detail::Tensors::ref(tensor));
  }
  /// Reads and writes, or writes only some elements.
  template <ElementOrAny T>
  Entry& updates(std::string_view name, const Tensor<T>& tensor) {
    return add(name, detail::Access::update, detail::Tensors::ref(tensor));
  }
  /// Asks for device memory, which `Launch::scratch` gives.
  void scratch(std::size_t bytes) { scratch_bytes_ = bytes; }

 private:
  friend detail::CustomRequestPlan;
  friend class Launch;

  Entry& add(std::string_view name, detail::Access access, const detail::TensorRef& tensor);

  std::vector<std::unique_ptr<Entry>> entries_;
  std::size_t scratch_bytes_ = 0;
};

/// What a request gets while it enqueues its work. The addresses are the device's: only the
/// enqueued work may use them. Each call throws `Exception` on a mistake, which fails the request.
class Launch {
 public:
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  /// The first element of a declared tensor, or null if that is left out.
  template <Element T>
  [[nodiscard]] const T* input(const Tensor<T>& tensor) const {
    return static_cast<const T*>(find(detail::Tensors::ref(tensor), false));
  }
  /// The same for one that is declared as written or updated.
  template <Element T>
  [[nodiscard]] T* output(const Tensor<T>& tensor) const {
    return static_cast<T*>(find(detail::Tensors::ref(tensor), true));
  }
  /// The same two, for a tensor whose dtype is a value.
  [[nodiscard]] const void* input(const AnyTensor& tensor) const {
    return find(detail::Tensors::ref(tensor), false);
  }
  [[nodiscard]] void* output(const AnyTensor& tensor) const {
    return find(detail::Tensors::ref(tensor), true);
  }
  /// Aligned to 256 bytes, with arbitrary contents, and the request's own until it has finished.
  [[nodiscard]] void* scratch() const { return scratch_; }

 protected:
  Launch(const Description& description, const detail::Arguments& arguments,
         detail::DeviceStream& stream, void* scratch)
      : description_(&description), arguments_(&arguments), stream_(&stream), scratch_(scratch) {}
  ~Launch() = default;

  [[nodiscard]] detail::DeviceStream& device_stream() const { return *stream_; }

 private:
  [[nodiscard]] void* find(const detail::TensorRef& tensor, bool written) const;

  const Description* description_;
  const detail::Arguments* arguments_;
  detail::DeviceStream* stream_;
  void* scratch_;
};

class CudaLaunch final : public Launch {
 public:
  /// A `cudaStream_t`. Enqueue all work on it, and never wait for it.
  [[nodiscard]] CUstream_st* stream() const;
  /// A `cudnnHandle_t` that launches on that stream.
  [[nodiscard]] cudnnContext* cudnn() const;
  /// A `cublasLtHandle_t`.
  [[nodiscard]] cublasLtContext* cublas_lt() const;

 private:
  friend detail::CustomRequestPlan;
  using Launch::Launch;
};

class MockLaunch final : public Launch {
 public:
  /// Enqueues the mock's form of a kernel. It runs later, so capture by value; the request itself
  /// lives until then. If it throws, the device is lost, as after a kernel fault.
  void enqueue(std::function<void()> kernel) const;

 private:
  friend detail::CustomRequestPlan;
  using Launch::Launch;
};

/// A request type of the application's own. Beside these members it has `run_on_cuda(CudaLaunch&)`,
/// `run_on_mock(MockLaunch&)` or both, and may have `check()`. All are const, and those three
/// return `void` or `Result<void>`. For an isolated device it also lists its data in `members()`.
template <class R>
concept CustomRequest = requires(const R& request, Description& description) {
  { request.name } -> std::convertible_to<std::string_view>;
  request.describe(description);
};

namespace detail {

/// A custom request without its type. Each function but `describe` may be empty.
struct Custom {
  std::string name;
  std::function<void(Description&)> describe;
  std::function<Result<void>()> check{};
  std::function<Result<void>(CudaLaunch&)> run_on_cuda{};
  std::function<Result<void>(MockLaunch&)> run_on_mock{};
  /// Why it cannot cross to a worker process. If null, `form` and `carry` are set.
  const char* obstacle = nullptr;
  std::string (*form)() = nullptr;
  std::function<void(Packer&)> carry{};
};

Future<void> submit_custom(SubmitQueue& queue, Custom custom);

template <class R, class Method, class... Parameters>
Result<void> call_method(const R& request, Method method, Parameters&... parameters) {
  if constexpr (std::is_void_v<std::invoke_result_t<Method, const R&, Parameters&...>>) {
    std::invoke(method, request, parameters...);
    return {};
  } else {
    return std::invoke(method, request, parameters...);
  }
}

// A method is found by its name alone, so that a wrong signature is a compile error.
template <CustomRequest R>
Custom erase_custom(R& request) {
  constexpr bool has_cuda = requires { &R::run_on_cuda; };
  constexpr bool has_mock = requires { &R::run_on_mock; };
  static_assert(has_cuda || has_mock, "a request needs run_on_cuda, run_on_mock or both");
  const auto held = std::make_shared<R>(std::move(request));
  Custom custom{std::string(held->name),
                [held](Description& description) { std::as_const(*held).describe(description); }};
  if constexpr (requires { &R::check; }) {
    custom.check = [held] { return call_method(*held, &R::check); };
  }
  if constexpr (has_cuda) {
    custom.run_on_cuda = [held](CudaLaunch& launch) {
      return call_method(*held, &R::run_on_cuda, launch);
    };
  }
  if constexpr (has_mock) {
    custom.run_on_mock = [held](MockLaunch& launch) {
      return call_method(*held, &R::run_on_mock, launch);
    };
  }
  custom.obstacle = obstacle_to_crossing<R>();
  if constexpr (Crosses<R>) {
    custom.form = &Member<R>::form;
    custom.carry = [held](Packer& packer) { Member<R>::carry(packer, *held); };
  }
  return custom;
}

template <CustomRequest R>
Future<void> submit(SubmitQueue& queue, R& request) {
  return submit_custom(queue, erase_custom(request));
}

}  // namespace detail
}  // namespace cuactor
