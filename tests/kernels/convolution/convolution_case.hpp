#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/messages/ops/convolution.hpp>

#include "support/fixture.hpp"
#include "support/operands.hpp"

namespace cuactor::test {

enum class Residual : std::uint8_t { none, separate, in_place };

struct ConvFusion {
  bool bias = false;
  Residual residual = Residual::none;
  Activation activation = Activation::identity;
  ActivationOptions options{};
};

inline constexpr ConvFusion all_fused{true, Residual::separate, Activation::relu};

struct ConvPlacements {
  Placement x = Placement::row_major;
  Placement w = x;
  Placement y = x;
  Placement residual = y;
  Placement bias = x;
};

struct ConvCase {
  DType dtype = DType::f32;
  Dims x{};
  Dims w{};
  Padding padding{};
  Dims stride{};
  Dims dilation{};
  std::int64_t groups = 1;
  ConvFusion fusion{};
  ConvPlacements placements{};
  /// Keeps a GPU off the routes before this one.
  std::optional<detail::ConvRoute> best{};
};

std::ostream& operator<<(std::ostream& out, const ConvCase& conv);

struct ConvOperands {
  Operand x;
  Operand w;
  Operand y;
  Operand bias;
  Operand residual;
};

/// A device on which convolutions are checked against a plain f64 computation.
class ConvBench {
 public:
  explicit ConvBench(const PlanOptions& plans = {});

  [[nodiscard]] const Device& gpu() const { return device_.gpu; }
  /// Seeded inputs, scaled so that the sums are about as large as the bias and the residual.
  ConvOperands operands(const ConvCase& conv);

  /// Runs the case and checks y. On a GPU, it also checks that a plan was built whose route starts
  /// with `route`, if there is one.
  void check(const ConvCase& conv, std::string_view route = {});
  void check(const ConvCase& conv, const ConvOperands& operands, std::string_view route = {});
  /// The log's lines on the plans built since the last call or check.
  std::string take_plans();

 private:
  class Log;

  /// It alone owns its `Log`, since ThreadSanitizer does not see libspdlog let go of a shared one.
  std::shared_ptr<spdlog::logger> logger_;
  TestDevice device_;
  std::uint32_t seed_ = 0;
};

}  // namespace cuactor::test
