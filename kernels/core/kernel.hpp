#pragma once

// What every operation's host and CUDA versions look like from above.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <cuactor/base/dtype.hpp>
#include <cuactor/base/layout.hpp>
#include <cuactor/device/context.hpp>

namespace cuactor::detail {

/// A tensor as a kernel sees it.
struct TensorView : Layout {
  /// The first element: `offset` is already added. Null while a request is checked.
  void* data = nullptr;
  DType dtype = DType::f32;
  /// False for an optional tensor that the caller left out.
  bool present = true;

  [[nodiscard]] const Layout& layout() const { return *this; }
  /// The largest power of two, up to 16, that divides the first element's address.
  [[nodiscard]] std::size_t alignment() const {
    const auto bits = reinterpret_cast<std::uintptr_t>(data) | 16U;
    return bits & (~bits + 1);
  }
  /// The size of the elements, gaps not counted.
  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(count()) * size_of(dtype);
  }
};

class CustomPlan;

/// What a graph's replay adds to the seed and the offset of every dropout in it.
struct Reseeding {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

/// A request without its type: its tensors, in the order of its description, and its parameters.
struct Arguments {
  std::vector<TensorView> tensors;
  std::vector<std::byte> parameter_bytes;
  /// Set for a request that runs the user's own code.
  std::shared_ptr<CustomPlan> custom_plan{};
  /// In device memory. Null outside a graph.
  const Reseeding* reseeding = nullptr;

  template <class Parameters>
  [[nodiscard]] Parameters parameters() const {
    static_assert(std::is_trivially_copyable_v<Parameters>);
    Parameters value;
    std::memcpy(static_cast<void*>(&value), parameter_bytes.data(), sizeof value);
    return value;
  }
};

/// The reverse of `Arguments::parameters`, for code that calls a kernel without a request.
template <class Parameters>
std::vector<std::byte> bytes_of(const Parameters& parameters) {
  const auto bytes = std::as_bytes(std::span(&parameters, 1));
  return {bytes.begin(), bytes.end()};
}

/// A prepared way to run one operation. It serves all arguments that differ from those it was built
/// for in their addresses alone, alignment kept. One stream runs it, and keeps it alive until the
/// device is done.
class Plan {
 public:
  virtual ~Plan() = default;
  /// What runs the operation, for the log: "cuDNN, fused", say.
  [[nodiscard]] virtual std::string route() const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes() const { return 0; }
  /// Enqueues the work. `workspace` is aligned to 256 bytes and holds garbage.
  virtual Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) = 0;

  /// The better routes and engines, each with why it was not taken.
  std::vector<std::string> passed_over;
};

/// The plan that a request of the user's own brings along, in place of a `Kernel`. It belongs to
/// that one request, and keeps alive all that the request names. In a graph it runs again for each
/// set of addresses, on tensors that differ in nothing else.
class CustomPlan : public Plan {
 public:
  [[nodiscard]] virtual const char* name() const = 0;
  /// Nonzero if running it does nothing on the host, and all custom plans with this value do the
  /// same for equal arguments.
  [[nodiscard]] virtual std::uint64_t identity() const { return 0; }
  /// As `RequestKind::check`.
  [[nodiscard]] virtual Result<void> check(const Arguments& arguments) const = 0;
};

/// One backend's version of an operation. Exactly one member is set. Both get checked arguments in
/// which some written tensor has elements; an input may have none.
struct Implementation {
  /// Enqueues the work at once, on the stream's actor. It must not wait.
  Result<void> (*launch)(DeviceStream& stream, const Arguments& arguments) = nullptr;
  /// Builds a plan, away from the stream's actor. It may be slow, and must not touch the tensors.
  Result<std::unique_ptr<Plan>> (*build)(Context& context, const Arguments& arguments) = nullptr;
};

/// An operation, on both backends.
struct Kernel {
  Implementation mock;
  Implementation cuda;
  /// What a worker process knows it by. One without a name cannot run on an isolated device.
  const char* name = nullptr;

  [[nodiscard]] const Implementation& on(Backend backend) const {
    return backend == Backend::cuda ? cuda : mock;
  }
  [[nodiscard]] bool needs_plan(Backend backend) const { return on(backend).launch == nullptr; }

  /// These call the right version, in the process that holds the device.
  Result<void> launch(DeviceStream& stream, const Arguments& arguments) const;
  Result<std::unique_ptr<Plan>> build(Context& context, const Arguments& arguments) const;
};

}  // namespace cuactor::detail

/// Names a CUDA function where a build without CUDA has none: `{.launch = CUACTOR_IF_CUDA(f)}`.
#if CUACTOR_WITH_CUDA
#define CUACTOR_IF_CUDA(function) function
#else
#define CUACTOR_IF_CUDA(function) nullptr
#endif
