#pragma once

#include <map>
#include <string>
#include <vector>

namespace cuactor {

/// CUDA C++ for `Device::compile`. It is C++20 unless an option says otherwise, and can include the
/// toolkit's headers, such as `<cuda_fp16.h>`.
struct KernelSource {
  std::string source{};
  /// NVRTC's, one to a string: "-DTILE=16", "--use_fast_math". With "-I" nothing is cached, since
  /// those files may change.
  std::vector<std::string> options{};
  /// The text of each header, by the name under which it is included.
  std::map<std::string, std::string> headers{};
  /// The template kernels to make, such as "scale<float>".
  std::vector<std::string> instantiate{};
  /// What messages call the source.
  std::string name = "kernel.cu";
  /// Such as "sm_90a" or "compute_80". Empty stands for the device's own.
  std::string architecture{};
};

}  // namespace cuactor
