#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "kernels/fusion/fusion_case.hpp"

namespace cuactor::test {
namespace {

struct Drawn {
  std::string name;
  Dims shape;
  /// About the largest of its elements.
  double size = 1;
  /// The most error that it carries, in roundings of the number one.
  double error = 0;
};

double count_of(const Dims& shape) {
  return static_cast<double>(detail::Layout{.shape = shape}.count());
}

/// Grows a graph, each node from the last one.
class FusionDrawer {
 public:
  FusionDrawer(Draws& draws, bool for_cudnn) : draws_(&draws), for_cudnn_(for_cudnn) {}

  OperationCase draw() {
    Dims shape = Dims::filled(static_cast<std::size_t>(between(for_cudnn_ ? 3 : 0, 5)), 1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = axis == 1 || axis + 1 == shape.size() ? width() : between(1, 3);
    }
    values_.push_back(input(shape));
    if (for_cudnn_) {
      if (between(0, 4) == 0) {
        pointwise();
      }
      any_node(between(0, 4));
    }
    for (std::int64_t left = between(1, for_cudnn_ ? 3 : 6); left > 0; --left) {
      any_node(between(for_cudnn_ ? 4 : 0, for_cudnn_ && left > 1 ? 8 : 9));
      if (left == 1 || between(0, 4) == 0) {
        given_.outputs[last().name] = {last().shape};
        // The tolerance is four roundings.
        given_.scale = std::max(given_.scale, last().error / 4);
      }
    }
    return given_;
  }

 private:
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return draws_->between(least, most);
  }
  std::int64_t width() {
    return for_cudnn_ ? 8 * between(1, 2) : between(0, 24) == 0 ? 0 : between(1, 8);
  }
  [[nodiscard]] Drawn last() const { return values_.back(); }
  [[nodiscard]] std::string next_name() const { return "v" + std::to_string(values_.size()); }

  Drawn input(const Dims& shape) {
    const std::string name = "x" + std::to_string(given_.inputs.size());
    given_.inputs[name] = random_array(*draws_, shape);
    return {name, shape};
  }

  /// Sets a parameter of the next node.
  std::int64_t set(const char* parameter, std::int64_t value) {
    given_.parameters[next_name() + "." + parameter].push_back(static_cast<double>(value));
    return value;
  }

  void add(const std::string& call, const Dims& shape, double size, double error) {
    given_.operation += (given_.operation.empty() ? "" : ";") + next_name() + "=" + call;
    values_.push_back({next_name(), shape, size, error + size});
  }

  void any_node(std::int64_t kind) {
    const Drawn x = last();
    // Larger values could overflow f16.
    if (x.size > 30) {
      set("function", static_cast<std::int64_t>(Activation::tanh));
      add("activation(" + x.name + ")", x.shape, 1, x.error);
    } else if (kind == 0 && x.shape.size() >= 3 && x.shape[x.shape.size() - 1] > 0) {
      convolution(x);
    } else if (kind <= 2 && x.shape.size() >= 2) {
      matmul(x);
    } else if (kind == 3 && !x.shape.empty()) {
      norm(x);
    } else if (kind == 9) {
      sum(x);
    } else {
      pointwise();
    }
  }

  void convolution(const Drawn& x) {
    const std::int64_t groups =
        set("groups", x.shape[1] % 2 == 0 && !for_cudnn_ ? between(1, 2) : 1);
    Dims w{groups * width(), x.shape[1] / groups};
    Dims y{x.shape[0], w[0]};
    for (std::size_t axis = 2; axis < x.shape.size(); ++axis) {
      const std::int64_t before = set("padding", between(x.shape[axis] == 0 ? 1 : 0, 1));
      const std::int64_t padded =
          x.shape[axis] + before + set("after", for_cudnn_ ? before : between(0, 1));
      w.push_back(between(1, std::min<std::int64_t>(padded, 3)));
      y.push_back(((padded - w[axis]) / set("stride", between(1, 2))) + 1);
    }
    const double growth = 1 + std::sqrt(count_of(w) / std::max(static_cast<double>(w[0]), 1.0));
    add("convolution(" + x.name + "," + input(w).name + ")", y, growth * x.size, growth * x.error);
  }

  void matmul(const Drawn& x) {
    const std::size_t rank = x.shape.size();
    Dims y = x.shape;
    y[rank - 1] = width();
    Dims b = y;
    b[rank - 2] = x.shape[rank - 1];
    b[0] = rank > 2 && between(0, 3) == 0 ? 1 : b[0];
    const double growth = 1 + std::sqrt(b[rank - 2]);
    const Drawn other = input(between(0, 1) == 0 ? b : Dims{b[rank - 2], b[rank - 1]});
    add("matmul(" + x.name + "," + other.name + ")", y, growth * x.size, growth * x.error);
  }

  void norm(const Drawn& x) {
    std::string call = draws_->one_of(std::array{"layer_norm(", "rms_norm("}) + x.name;
    Dims weights;
    if (x.shape.size() > 1 && between(0, 2) == 0) {
      call = "group_norm(" + x.name;
      weights = {x.shape[1]};
      set("groups", x.shape[1] % 2 == 0 ? 2 : 1);
    } else {
      weights = Dims(
          std::span(x.shape.end() - set("axes", between(1, std::ssize(x.shape))), x.shape.end()));
    }
    // This bounds what a small variance makes of an earlier rounding.
    set("epsilon", 1);
    for (std::int64_t left = between(0, 2); left > 0; --left) {
      call += "," + input(weights).name;
    }
    add(call + ")", x.shape, 4, 2 * x.error);
  }

  void sum(const Drawn& x) {
    const bool keep = set("keep_axes", between(0, 1)) != 0;
    const std::int64_t sure = between(0, std::max<std::int64_t>(std::ssize(x.shape) - 1, 0));
    Dims y;
    double terms = 1;
    for (std::int64_t axis = 0; const std::int64_t size : x.shape) {
      if (axis == sure ||
          (terms * static_cast<double>(size) < 500 && between(0, 1) == 0 && axis > sure)) {
        set("axes", axis);
        terms *= static_cast<double>(size);
        if (keep) {
          y.push_back(1);
        }
      } else {
        y.push_back(size);
      }
      ++axis;
    }
    add("sum(" + x.name + ")", y, terms * x.size, terms * x.error);
  }

  /// An earlier value of x's shape, or a new input that broadcasts to it.
  Drawn partner_of(const Drawn& x) {
    if (Drawn earlier = draws_->one_of(values_); earlier.shape == x.shape && between(0, 1) == 0) {
      return earlier;
    }
    Dims shape;
    const std::int64_t kept = between(-1, 1);
    for (std::int64_t axis = 0; const std::int64_t size : x.shape) {
      const bool whole = for_cudnn_ ? kept == 0 || axis == (kept < 0 ? std::ssize(x.shape) - 1 : 1)
                                    : between(0, 2) > 0;
      if (whole || !shape.empty()) {
        shape.push_back(whole ? size : 1);
      }
      ++axis;
    }
    return input(shape);
  }

  void pointwise() {
    const Drawn x = last();
    const std::int64_t kind = between(0, 5);
    if (kind == 0) {
      given_.parameters[next_name() + ".factor"] = {-0.3};
      return add("scale(" + x.name + ")", x.shape, x.size, x.error);
    }
    if (kind <= 2) {
      set("function", between(0, static_cast<std::int64_t>(Activation::softplus)));
      return add("activation(" + x.name + ")", x.shape, x.size + 1, 1.2 * x.error);
    }
    const Drawn other = partner_of(x);
    const std::string operands = between(0, 1) == 0 ? "(" + x.name + "," + other.name + ")"
                                                    : "(" + other.name + "," + x.name + ")";
    if (kind == 3) {
      return add("multiply" + operands, x.shape, x.size * other.size,
                 (x.error * other.size) + (other.error * x.size));
    }
    add((kind == 4 ? "add" : "subtract") + operands, x.shape, x.size + other.size,
        x.error + other.error);
  }

  Draws* draws_;
  bool for_cudnn_;
  OperationCase given_;
  std::vector<Drawn> values_;
};

}  // namespace

OperationCase draw_fusion(Draws& draws, bool for_cudnn) {
  return FusionDrawer(draws, for_cudnn).draw();
}

}  // namespace cuactor::test
