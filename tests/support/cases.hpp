#pragma once

// A request as data: names and numbers, without a layout. tests/fixtures/cases.py writes
// the same thing from PyTorch.

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/dtype.hpp>

namespace cuactor::test {

struct Array {
  Dims shape{};
  /// In row-major order. An output that has no expected values yet leaves them out.
  std::vector<double> values{};
  /// Set for a tensor that has this dtype whatever the case runs in, such as indices or a mask.
  std::optional<DType> dtype{};
};

using Arrays = std::map<std::string, Array>;

struct OperationCase {
  std::string operation{};
  /// A number, flag or enumerator is a list of one.
  std::map<std::string, std::vector<double>> parameters{};
  Arrays inputs{};
  /// One that is among the inputs too is updated. The others start as NaN.
  Arrays outputs{};
  /// For an output that is to be the very same view as an input, that input.
  std::map<std::string, std::string> in_place{};
  /// The size of the terms that make up an output, as `check_elements` takes it.
  double scale = 1;
  /// Those that the case runs in. With none, it runs in the floating ones.
  std::vector<DType> dtypes{};
};

/// Shows all but the tensors' values.
std::ostream& operator<<(std::ostream& out, const OperationCase& given);

/// The cases of fixtures/<family>.txt in CUACTOR_TEST_DATA if that is set, or else those in the
/// source tree. Throws if the file is missing, damaged or of another version.
std::vector<OperationCase> read_fixtures(const std::string& family);

}  // namespace cuactor::test
