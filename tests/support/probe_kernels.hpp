#pragma once

#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>

struct CUstream_st;

namespace cuactor::test {

/// The flags of a gate, in pinned memory.
enum GateFlag : std::uint8_t { gate_open, gate_reached, gate_timed_out, gate_flags };

/// The flags go as a tensor, since a worker has another address for them.
struct GateParameters {
  std::int64_t timeout_ns;
};

struct AddOneParameters {
  std::int64_t threads;
};

Result<void> gate_on_cuda(detail::DeviceStream& stream, const detail::Arguments& arguments);
Result<void> mix_on_cuda(detail::DeviceStream& stream, const detail::Arguments& arguments);
Result<void> add_one_on_cuda(detail::DeviceStream& stream, const detail::Arguments& arguments);
Result<void> fault_on_cuda(detail::DeviceStream& stream, const detail::Arguments& arguments);
/// y = x * scale, for a custom request.
void scale_on_cuda(CUstream_st* stream, const float* x, float* y, std::int64_t count, float scale);

}  // namespace cuactor::test
