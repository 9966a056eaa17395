#pragma once

// Writes a formula as a model, in the order in which it is spelled:
//
//   Formula f;
//   const Term x = f.input({2, 3});
//   CHECK(f.steps(x * f.apply("Sigmoid", {x})) == StepTypes{"Swish"});

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "onnx/rewrite/rewrite_checks.hpp"

namespace cuactor::test::formulas {

class Formula;

/// A value of a formula.
struct Term {
  Formula* formula;
  std::string name;
};

class Formula {
 public:
  /// Its inputs, weights and numbers have this dtype, which is f32 or f16.
  explicit Formula(std::int64_t opset = 17, DType dtype = DType::f32)
      : writer(opset), opset_(opset), dtype_(dtype) {}

  Term input(const HostArray& values) {
    const std::string name = "input " + std::to_string(inputs.size());
    writer.input(name, values.dtype(), fixed_axes(values.shape()));
    inputs.push_back({name, values});
    return {this, name};
  }
  Term input(const Dims& shape) { return input(random(shape)); }
  Term constant(const HostArray& values) { return {this, writer.constant(values)}; }
  Term weight(const Dims& shape) { return constant(random(shape)); }
  Term number(double value) { return constant(array({}, {value})); }
  Term integers(const std::vector<std::int64_t>& values) { return {this, writer.integers(values)}; }

  [[nodiscard]] HostArray array(const Dims& shape, const std::vector<double>& values) const {
    return dtype_ == DType::f16 ? HostArray(shape, converted<Half>(values))
                                : HostArray(shape, converted<float>(values));
  }

  Term apply(const std::string& type, const std::vector<Term>& terms,
             const Attributes& attributes = {}) {
    ValueNames names(terms.size());
    std::ranges::transform(terms, names.begin(), &Term::name);
    return {this, writer.apply(type, names, attributes)};
  }
  Term cast(const Term& x, DType to) {
    return apply("Cast", {x}, {{"to", to == DType::f16 ? 10 : 1}});
  }
  Term reshape(const Term& x, const std::vector<std::int64_t>& shape) {
    return apply("Reshape", {x, integers(shape)});
  }
  Term transpose(const Term& x, const std::vector<std::int64_t>& order) {
    return apply("Transpose", {x}, {{"perm", order}});
  }
  Term mean(const Term& x, const std::vector<std::int64_t>& axes) {
    return opset_ < 18 ? apply("ReduceMean", {x}, {{"axes", axes}})
                       : apply("ReduceMean", {x, integers(axes)});
  }

  void output(const Term& y) { writer.output(y.name, dtype_); }
  /// Makes y an output, and then does as `rewritten_steps`.
  StepTypes steps(const Term& y, ModelOptions options = {}) {
    output(y);
    return rewritten_steps(writer, inputs, dtype_ == DType::f16 ? 5e-3 : 1e-5, std::move(options));
  }
  /// The same for a formula whose outputs may spell one thing in several ways.
  StepTypes steps_with_duplicates(const Term& y) {
    return steps(y, {.disabled_rewrites = {"duplicates"}});
  }

  ModelWriter writer;
  std::vector<ModelInput> inputs;

 private:
  HostArray random(const Dims& shape) {
    std::vector<double> values = random_floats(shape, ++seed_).to_reals();
    for (double& value : values) {
      value *= 4;
    }
    return array(shape, values);
  }

  std::int64_t opset_;
  DType dtype_;
  std::uint32_t seed_ = 0;
};

inline Term operator+(const Term& a, const Term& b) {
  return a.formula->apply("Add", {a, b});
}
inline Term operator-(const Term& a, const Term& b) {
  return a.formula->apply("Sub", {a, b});
}
inline Term operator*(const Term& a, const Term& b) {
  return a.formula->apply("Mul", {a, b});
}
inline Term operator/(const Term& a, const Term& b) {
  return a.formula->apply("Div", {a, b});
}
inline Term operator+(const Term& a, double b) {
  return a + a.formula->number(b);
}
inline Term operator*(const Term& a, double b) {
  return a * a.formula->number(b);
}
inline Term operator/(const Term& a, double b) {
  return a / a.formula->number(b);
}
inline Term operator+(double a, const Term& b) {
  return b.formula->number(a) + b;
}
inline Term operator*(double a, const Term& b) {
  return b.formula->number(a) * b;
}
inline Term operator/(double a, const Term& b) {
  return b.formula->number(a) / b;
}
inline Term power(const Term& x, double exponent) {
  return x.formula->apply("Pow", {x, x.formula->number(exponent)});
}
inline Term root(const Term& x) {
  return x.formula->apply("Sqrt", {x});
}

inline bool has_step(const StepTypes& steps, const std::string& type) {
  return std::ranges::find(steps, type) != steps.end();
}

}  // namespace cuactor::test::formulas
