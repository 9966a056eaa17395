#pragma once

#include <cstddef>

namespace cuactor::detail::ir {

/// What the reader accepts. A small file can describe a vast model, through functions that call
/// each other or through sparse tensors, so these bound the time and memory that a hostile one
/// takes.
struct ReadLimits {
  /// Protobuf's own limit. External data does not count.
  std::size_t file_bytes = (std::size_t{1} << 31U) - 1;
  /// In all graphs. A function's nodes count once for each call.
  std::size_t nodes = 1'000'000;
  /// The inputs, outputs and attributes of all nodes, and the like of graphs and functions.
  std::size_t entries = 5'000'000;
  /// Of subgraphs and calls of functions, together.
  std::size_t nesting = 64;
  /// By how much the bodies of the functions, counted once for each call, may exceed the file.
  std::size_t inlined_bytes = std::size_t{256} << 20U;
  /// Of all sparse tensors, once they are dense.
  std::size_t sparse_bytes = std::size_t{256} << 20U;
  /// Each keeps a descriptor open.
  std::size_t external_files = 4096;
  /// In `ModelFile::unsupported`.
  std::size_t reasons = 32;
};

}  // namespace cuactor::detail::ir
