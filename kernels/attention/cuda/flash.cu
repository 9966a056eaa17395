#include <algorithm>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/attention/cuda/flash.hpp>
#include <cuactor/kernels/attention/cuda/flash_backward.cuh>
#include <cuactor/kernels/attention/cuda/flash_forward.cuh>

namespace cuactor::detail::attention::flash {
namespace {

constexpr std::int64_t widest_head = 128;

std::int64_t wider_head(const Problem& p) {
  return std::max(p.q.columns(), p.v.columns());
}

/// The instances for one dtype and width of head, and their shared memory.
struct Kernels {
  void (*forward)(FlashProblem, KeyShares);
  void (*notes)(FlashProblem);
  void (*by_keys)(FlashProblem);
  void (*by_queries)(FlashProblem);
  std::size_t shared_bytes;
};

template <class T, int width>
Kernels instances(const FlashProblem& p) {
  Kernels kernels{.forward = forward<T, width>, .shared_bytes = ForwardRoom<T, width>::bytes(p)};
  if constexpr (!is_f32<T>) {
    // Narrow heads are rare in training, so they get no instances of their own.
    constexpr int wide = std::max(width, 64);
    if (p.backward) {
      kernels = {nullptr, write_notes<T>, backward<T, wide, true>, backward<T, wide, false>,
                 BackwardRoom<T, wide>::bytes(p)};
    }
  }
  return kernels;
}

template <class T>
Kernels instances(const FlashProblem& p) {
  if (wider_head(p) <= 32) {
    return instances<T, 32>(p);
  }
  return wider_head(p) <= 64 ? instances<T, 64>(p) : instances<T, widest_head>(p);
}

Kernels kernels_for(const FlashProblem& p) {
  if (p.q.dtype == DType::f32) {
    return instances<float>(p);
  }
  return p.q.dtype == DType::f16 ? instances<Half>(p) : instances<BFloat16>(p);
}

/// What a block may have on the current device, or 0 if that is not known.
int shared_memory_limit() {
  int device = 0;
  int bytes = 0;
  const bool known =
      check(cudaGetDevice(&device), "cudaGetDevice") &&
      check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
            "cudaDeviceGetAttribute");
  return known ? bytes : 0;
}

/// Why the kernels cannot run it on any device, or null.
const char* obstacle(const Problem& p) {
  constexpr std::int64_t most = 1 << 30;
  if (p.q.dtype == DType::f64 || (p.q.dtype == DType::f32 && p.backward)) {
    return "it takes only f16 and bf16, and f32 in the forward pass";
  }
  if (p.given.soft_cap != 0) {
    return "it applies no soft cap";
  }
  if (p.is_empty()) {
    return "a tensor is empty";
  }
  if (wider_head(p) > widest_head) {
    return "a head is wider than 128";
  }
  if (p.rows() > most || p.keys > most / (p.backward ? p.batches * p.key_heads : 1)) {
    return "there are too many queries or keys for 32-bit indices";
  }
  const auto all_in_pieces = [](std::initializer_list<const Operand*> tensors) {
    return std::ranges::all_of(tensors, [](const Operand* tensor) { return in_pieces(*tensor); });
  };
  if (!all_in_pieces({&p.q, &p.k, &p.v, &p.y}) ||
      (p.backward && !all_in_pieces({&p.dy, &p.dq, &p.dk, &p.dv}))) {
    return "a tensor's rows do not divide into aligned runs of 8 elements";
  }
  return nullptr;
}

}  // namespace

Result<void> prepare(const Arguments& arguments) {
  if (const char* reason = obstacle(Problem(arguments))) {
    return Error{ErrorCode::unsupported, reason};
  }
  if (loaded_architecture() < 80) {
    return Error{ErrorCode::unsupported, "it needs code for compute capability 8.0"};
  }
  const int limit = shared_memory_limit();
  const FlashProblem p(arguments);
  const Kernels kernels = kernels_for(p);
  if (kernels.shared_bytes > static_cast<std::size_t>(limit)) {
    return Error{ErrorCode::unsupported, "the device has too little shared memory"};
  }
  // All requests set the same limit, so that none lowers it for another.
  const auto allow = [&](auto* kernel) {
    return check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
                 "cudaFuncSetAttribute");
  };
  if (!p.backward) {
    return allow(kernels.forward);
  }
  const Result<void> allowed = allow(kernels.by_keys);
  return allowed ? allow(kernels.by_queries) : allowed;
}

bool suits_better_than_cudnn(const Arguments& arguments) {
  const Problem p(arguments);
  if (p.backward) {
    return false;
  }
  // cuDNN's products are faster, but only long sequences repay the repacking and the check.
  const std::int64_t shorter = std::min(p.queries, p.keys);
  if (is_given(arguments, Slot::bias) || is_given(arguments, Slot::boolean_mask)) {
    return shorter <= 1024;
  }
  if (is_given(arguments, Slot::query_lengths) || is_given(arguments, Slot::key_lengths)) {
    return shorter <= 512;
  }
  return p.queries <= step_size;
}

std::int64_t key_shares_for(const Problem& problem) {
  constexpr std::int64_t most_shares = 32;
  // Up to here, a block is done with its keys before a second launch could merge them.
  constexpr std::int64_t few_tiles = 4;
  const std::int64_t tiles = divide_up(problem.keys, tile_rows);
  if (problem.backward || tiles <= few_tiles) {
    return 1;
  }
  const std::int64_t blocks_to_fill_a_gpu =
      wider_head(problem) * size_of(problem.q.dtype) <= 128 ? 512 : 256;
  const std::int64_t rows = problem.queries * problem.group;
  const std::int64_t jobs = problem.batches * problem.key_heads * divide_up(rows, tile_rows);
  // The results of many rows cost as much to write and merge as a few tiles do to compute.
  const std::int64_t least_tiles_each = rows <= step_size ? 1 : few_tiles;
  return std::clamp<std::int64_t>(std::min(blocks_to_fill_a_gpu / jobs, tiles / least_tiles_each),
                                  1, most_shares);
}

Result<void> enqueue(DeviceStream& stream, const Arguments& arguments, const KeyShares& shares) {
  const FlashProblem p(arguments);
  const Kernels kernels = kernels_for(p);
  const auto blocks = [&](const Divisor& tiles) {
    return static_cast<unsigned>(p.batches * p.key_heads * tiles.value());
  };
  if (p.backward) {
    launch_kernel(stream, kernels.notes, {blocks(p.row_tiles), threads}, p);
    launch_kernel(stream, kernels.by_keys, {blocks(p.key_tiles), threads, kernels.shared_bytes}, p);
    launch_kernel(stream, kernels.by_queries, {blocks(p.row_tiles), threads, kernels.shared_bytes},
                  p);
    return enqueue_own_kernels(stream, p, Work::nothing);
  }
  const dim3 grid(blocks(p.row_tiles), static_cast<unsigned>(shares.count));
  launch_kernel(
      stream, kernels.forward,
      {.blocks = grid, .threads = threads, .shared_bytes = kernels.shared_bytes, .early = true}, p,
      shares);
  return shares.count == 1 ? check_launch("attention's kernels") : enqueue_merge(stream, p, shares);
}

}  // namespace cuactor::detail::attention::flash
