#include <algorithm>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/attention/cuda/flash.hpp>
#include <cuactor/kernels/attention/cuda/flash_backward.cuh>
#include <cuactor/kernels/attention/cuda/flash_few_rows.cuh>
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
  void (*few_rows)(FlashProblem, KeyShares, FewRowsGrid);
  void (*notes)(FlashProblem);
  void (*by_keys)(FlashProblem);
  void (*by_queries)(FlashProblem);
  std::size_t shared_bytes;
};

template <class T, int width>
Kernels instances(const FlashProblem& p, const Split& split) {
  // Narrow heads are rare in training and decoding, so they get no instances of their own.
  constexpr int wide = std::max(width, 64);
  if constexpr (!is_f32<T> || wide == 64) {
    if (p.backward) {
      return {.notes = write_notes<T>,
              .by_keys = backward<T, wide, true>,
              .by_queries = backward<T, wide, false>,
              .shared_bytes = BackwardRoom<T, wide>::bytes(p)};
    }
  }
  if constexpr (!is_f32<T>) {
    if (split.among_warps) {
      return {.few_rows = forward_few_rows<T, wide>, .shared_bytes = sizeof(FewRowsRoom<wide>)};
    }
  }
  if constexpr (!is_f32<T> && width <= 64) {
    if (split.tiles == 2) {
      return {.forward = forward<T, width, 2>, .shared_bytes = ForwardRoom<T, width, 2>::bytes(p)};
    }
  }
  return {.forward = forward<T, width, 1>, .shared_bytes = ForwardRoom<T, width, 1>::bytes(p)};
}

template <class T>
Kernels instances(const FlashProblem& p, const Split& split) {
  if (wider_head(p) <= 32) {
    return instances<T, 32>(p, split);
  }
  return wider_head(p) <= 64 ? instances<T, 64>(p, split) : instances<T, widest_head>(p, split);
}

Kernels kernels_for(const FlashProblem& p, const Split& split) {
  if (p.q.dtype == DType::f32) {
    return instances<float>(p, split);
  }
  return p.q.dtype == DType::f16 ? instances<Half>(p, split) : instances<BFloat16>(p, split);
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
  constexpr std::int64_t most = 1 << 28;
  if (p.q.dtype == DType::f64) {
    return "it takes no f64";
  }
  if (p.q.dtype == DType::f32 && p.backward && wider_head(p) > 64) {
    return "its backward pass in f32 takes no head wider than 64";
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
    return std::ranges::all_of(tensors, [](const Operand* tensor) {
      return tensor->in_pieces && tensor->strides[2] <= most;
    });
  };
  if (!all_in_pieces({&p.q, &p.k, &p.v, &p.y}) ||
      (p.backward && !all_in_pieces({&p.dy, &p.dq, &p.dk, &p.dv}))) {
    return "a tensor's rows do not divide into aligned runs of 8 elements, or lie too far apart";
  }
  return nullptr;
}

/// The blocks that would fill a GPU, if each has 16 rows and gives its warps turns at the keys.
Split split_among_warps(const Problem& p, std::int64_t jobs) {
  constexpr std::int64_t most_blocks = 64;
  // Up to this many turns for each block, a second launch costs more than more blocks save.
  constexpr std::int64_t few_turns = 4;
  // The same for the merge within a cluster.
  constexpr std::int64_t most_turns_alone = 2;
  const std::int64_t turns = divide_up(p.keys, turn_keys);
  const std::int64_t blocks_to_fill_a_gpu = wider_head(p) <= 64 ? 256 : 128;
  const std::int64_t blocks =
      turns <= most_turns_alone
          ? 1
          : std::clamp<std::int64_t>(std::min(blocks_to_fill_a_gpu / jobs, turns), 1, most_blocks);
  if (loaded_architecture() >= 90 &&
      (blocks <= few_rows_warps || turns <= few_turns * few_rows_warps)) {
    return {true, std::min<std::int64_t>(blocks, few_rows_warps), true};
  }
  return {true, blocks, false};
}

/// The same if each has a tile of rows, and each warp its own rows.
Split split_among_blocks(const Problem& p) {
  constexpr std::int64_t most_blocks = 32;
  // Up to here, a block is done with its keys before a second launch could merge them.
  constexpr std::int64_t few_tiles = 4;
  const std::int64_t tiles = divide_up(p.keys, tile_rows);
  if (tiles <= few_tiles) {
    return {};
  }
  const std::int64_t blocks_to_fill_a_gpu = wider_head(p) * size_of(p.q.dtype) <= 128 ? 512 : 256;
  const std::int64_t rows = p.queries * p.group;
  const std::int64_t jobs = p.batches * p.key_heads * divide_up(rows, tile_rows);
  // The results of many rows cost as much to write and merge as a few tiles do to compute.
  const std::int64_t least_tiles_each = rows <= step_size ? 1 : few_tiles;
  return {.blocks = std::clamp<std::int64_t>(
              std::min(blocks_to_fill_a_gpu / jobs, tiles / least_tiles_each), 1, most_blocks)};
}

}  // namespace

Split unshared(const Problem& problem) {
  // With fewer pairs of tiles, too much of a GPU would be idle.
  constexpr std::int64_t least_pairs = 256;
  // From here on, it matters little that an odd tile's partner is empty.
  constexpr std::int64_t many_tiles = 8;
  const std::int64_t tiles = divide_up(problem.queries * problem.group, tile_rows);
  const bool has_instance =
      !problem.backward && problem.q.dtype != DType::f32 && wider_head(problem) <= 64;
  // Both need registers or shared memory for each row, and were slower with two tiles.
  const bool is_heavy = problem.given.dropout != 0 || problem.bias_varies_by_row();
  const bool pairs = has_instance && !is_heavy && (tiles % 2 == 0 || tiles > many_tiles) &&
                     problem.batches * problem.key_heads * (tiles / 2) >= least_pairs;
  return {.tiles = pairs ? 2 : 1};
}

Split split_for(const Problem& problem) {
  if (problem.backward || obstacle(problem) != nullptr) {
    return {};
  }
  // The kernel for few rows reads the keys again for every 16 rows. That pays as long as each block
  // has about a multiprocessor to itself, and a turn or two to take.
  constexpr std::int64_t few_jobs = 160;
  const std::int64_t rows = problem.queries * problem.group;
  const std::int64_t jobs = problem.batches * problem.key_heads * divide_up(rows, step_size);
  const bool small = jobs <= few_jobs && jobs * divide_up(problem.keys, turn_keys) <= 2 * few_jobs;
  if (problem.q.dtype != DType::f32 && (rows <= step_size || small)) {
    return split_among_warps(problem, jobs);
  }
  const Split whole = unshared(problem);
  return whole.tiles > 1 ? whole : split_among_blocks(problem);
}

Result<void> prepare(const Arguments& arguments, const Split& split) {
  if (const char* reason = obstacle(Problem(arguments))) {
    return Error{ErrorCode::unsupported, reason};
  }
  if (loaded_architecture() < 80) {
    return Error{ErrorCode::unsupported, "it needs code for compute capability 8.0"};
  }
  const int limit = shared_memory_limit();
  const FlashProblem p(arguments, split.tiles);
  const Kernels kernels = kernels_for(p, split);
  if (kernels.shared_bytes > static_cast<std::size_t>(limit)) {
    return Error{ErrorCode::unsupported, "the device has too little shared memory"};
  }
  // All requests set the same limit, so that none lowers it for another.
  const auto allow = [&](auto* kernel) {
    return check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
                 "cudaFuncSetAttribute");
  };
  if (!p.backward) {
    return split.among_warps ? allow(kernels.few_rows) : allow(kernels.forward);
  }
  const Result<void> allowed = allow(kernels.by_keys);
  return allowed ? allow(kernels.by_queries) : allowed;
}

bool suits_better_than_cudnn(const Arguments& arguments) {
  const Problem p(arguments);
  if (p.backward) {
    return false;
  }
  // cuDNN's products are faster, above all for wide heads. But it takes longer to start, and only
  // much work in long sequences repays the repacking and the check.
  const bool has_bias = is_given(arguments, Slot::bias) || is_given(arguments, Slot::boolean_mask);
  const bool checked = has_bias || is_given(arguments, Slot::query_lengths) ||
                       is_given(arguments, Slot::key_lengths);
  const double multiplications = static_cast<double>(p.rows()) * static_cast<double>(p.keys) *
                                 static_cast<double>(p.q.columns() + p.v.columns());
  if (p.queries <= step_size || multiplications <= (checked ? 0x1p30 : 0x1p28)) {
    return true;
  }
  const bool is_narrow = wider_head(p) <= 64;
  const std::int64_t longest_with_bias = is_narrow ? 1024 : 256;
  const std::int64_t longest_with_lengths = is_narrow ? 256 : 128;
  const std::int64_t longest = has_bias ? longest_with_bias : longest_with_lengths;
  return checked && std::min(p.queries, p.keys) <= longest;
}

Result<void> enqueue(DeviceStream& stream, const Arguments& arguments, const Split& split,
                     const KeyShares& shares) {
  const FlashProblem p(arguments, split.tiles);
  const Kernels kernels = kernels_for(p, split);
  const auto blocks = [&](const Divisor& tiles) {
    return static_cast<unsigned>(p.batches * p.key_heads * tiles.value());
  };
  if (p.backward) {
    launch_kernel(stream, kernels.notes, {blocks(p.row_blocks), threads}, p);
    launch_kernel(stream, kernels.by_keys, {blocks(p.key_blocks), threads, kernels.shared_bytes},
                  p);
    launch_kernel(stream, kernels.by_queries, {blocks(p.row_blocks), threads, kernels.shared_bytes},
                  p);
    return enqueue_bias_gradients(stream, p);
  }
  Grid grid{.shared_bytes = kernels.shared_bytes, .early = true};
  const auto sharing = static_cast<unsigned>(split.blocks);
  if (split.among_warps) {
    const FewRowsGrid places{Divisor(divide_up(p.queries * p.group, step_size)), Divisor(sharing)};
    grid.blocks = blocks(places.row_tiles) * sharing;
    grid.threads = few_rows_threads;
    grid.cluster = split.in_cluster ? sharing : 1;
    launch_kernel(stream, kernels.few_rows, grid, p, shares, places);
  } else {
    grid.blocks = dim3(blocks(p.row_blocks), sharing);
    grid.threads = threads;
    launch_kernel(stream, kernels.forward, grid, p, shares);
  }
  return shares.count == 1 ? check_launch("attention's kernels") : enqueue_merge(stream, p, shares);
}

}  // namespace cuactor::detail::attention::flash
