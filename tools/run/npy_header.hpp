#pragma once

// The start of a .npy file: a signature, a version, and a Python dictionary such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include <cstddef>
#include <string>
#include <string_view>

#include <cuactor/models.hpp>

namespace run {

struct NpyHeader {
  cuactor::DType dtype = cuactor::DType::f32;
  cuactor::Dims shape{};
  bool is_big_endian = false;
  /// Whether the first axis varies fastest.
  bool is_fortran_order = false;
  /// Where the elements start in the file.
  std::size_t size = 0;
};

/// Throws with a message that is to follow the file's name.
NpyHeader parse_npy_header(std::string_view file);
/// For little-endian elements in row-major order.
std::string format_npy_header(cuactor::DType dtype, const cuactor::Dims& shape);

/// Such as "float32". NumPy has no bf16, so that is "float32" too.
std::string_view numpy_name(cuactor::DType dtype);

}  // namespace run
