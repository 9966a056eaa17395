#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <cuactor/device/context.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

class Budget;
struct RequestKind;

/// What a stream lends to the request that it is launching. When memory is short, the stream lets
/// earlier requests finish and launches the request again, so a request asks for memory before
/// it enqueues anything that it cannot repeat.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual Context& context() = 0;
  [[nodiscard]] virtual std::uint64_t generation() const = 0;
  virtual DeviceStream& stream() = 0;
  /// `budget` may be null.
  virtual Result<Memory> allocate(std::size_t bytes, const std::shared_ptr<Budget>& budget) = 0;
  virtual Result<Memory> allocate_pinned(std::size_t bytes) = 0;
  /// Device memory that is the request's until it finishes. Once per request.
  virtual Result<void*> workspace(std::size_t bytes) = 0;
  /// Pinned memory to stage a copy through. Null while the stream holds its share already.
  virtual Result<Memory> staging(std::size_t bytes) = 0;
  /// The request's plan, kept until it finishes. Null while that is being built.
  virtual Result<Plan*> plan(const RequestKind& kind, const Arguments& arguments) = 0;
};

}  // namespace cuactor::detail
