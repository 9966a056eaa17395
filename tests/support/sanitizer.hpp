#pragma once

#include <fstream>
#include <string>

namespace cuactor::test {

inline bool is_under_compute_sanitizer() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("libsanitizer-") != std::string::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace cuactor::test
