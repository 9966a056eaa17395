#pragma once

// The checks that every family of operations gets: against PyTorch, against the mock, and against
// finite differences. A family supplies one function that turns a `Call` into its request.

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/cases.hpp"
#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test {

/// A case whose tensors are on a device.
struct Call {
  const OperationCase& given;
  DType dtype;
  std::map<std::string, Operand> operands{};
  /// Whether an output has been made wrong on purpose.
  bool spoilt = false;

  [[nodiscard]] bool is(const std::string& operation) const { return given.operation == operation; }
  /// Not set, if the case has none of that name.
  template <ElementOrAny T = Any>
  [[nodiscard]] Tensor<T> tensor(const std::string& name) const {
    return operand(name).as<T>();
  }
  [[nodiscard]] const Operand& operand(const std::string& name) const;

  [[nodiscard]] double number(const std::string& name, double otherwise = 0) const;
  [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t otherwise = 0) const;
  [[nodiscard]] bool flag(const std::string& name) const { return number(name) != 0; }
  [[nodiscard]] Dims dims(const std::string& name) const;
};

struct Family {
  /// That of its module in tests/fixtures.
  std::string name;
  /// Sends the request.
  Future<void> (*send)(const Sender& sender, const Call& call);
  /// The tensors that hold `Accumulator<T>` rather than `T`.
  std::set<std::string> wide{};
  /// Those of the device under test.
  PlanOptions plans{};
};

/// Seeded values, uniform in [mean - spread, mean + spread).
Array random_array(Draws& draws, const Dims& shape, double spread = 1, double mean = 0);
/// Seeded whole numbers, both ends included.
Array random_integers(Draws& draws, const Dims& shape, std::int64_t least, std::int64_t most,
                      std::optional<DType> dtype = {});
/// From `least` to `most` axes, and mostly a few thousand elements at most. Sizes of zero, one and
/// multiples of eight all come up.
Dims random_shape(Draws& draws, std::int64_t least, std::int64_t most);

/// Runs a case with all tensors in one placement, and gives its outputs.
Arrays run_case(const Sender& sender, const Family& family, const OperationCase& given, DType dtype,
                Placement placement = Placement::row_major);

/// Runs each of the family's fixtures in every dtype and placement: all, or those whose
/// operation starts with `only`.
void check_fixtures(const Family& family, const std::string& only = {});

/// Compares the backend under test with the mock on the same rounded inputs: in f64, or for
/// integers in their own dtype. Each case runs in each of its dtypes and every placement, and its
/// outputs need only their shapes.
void check_against_mock(const Family& family, const std::vector<OperationCase>& cases);

/// The same for drawn cases, each in a drawn dtype with drawn strides and offsets. It draws `count`
/// of them on the mock, and five times as many on a GPU. Some are first sent with a spoilt output,
/// which must be refused, and some run in a graph.
void check_random_cases(const Family& family, const std::function<OperationCase(Draws&)>& draw,
                        int count = 100);

/// Checks the operation `backward` against central differences of a small case, in f64. It is given
/// the case's parameters, inputs and outputs under their names, and a random "d<name>" for each of
/// the outputs in `of`. It must write "d<name>" for each of the inputs in `by`.
void check_gradients(const Family& family, const OperationCase& forward,
                     const std::string& backward, const std::vector<std::string>& of,
                     const std::vector<std::string>& by);

}  // namespace cuactor::test
