#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <ostream>
#include <utility>
#include <vector>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "kernels/convolution/convolution_case.hpp"
#include "support/worker.hpp"

namespace cuactor::test {
namespace {

using detail::ConvRoute;

/// A `ConvForward` under another kind.
template <Floating T>
struct Rerouted {
  ConvForward<T> conv;
  const detail::RequestKind* kind;
};

template <Floating T>
Future<void> submit(detail::SubmitQueue& queue, Rerouted<T>& request) {
  return detail::submit_conv(queue, *request.kind, request.conv);
}

template <ConvRoute best>
Result<std::unique_ptr<detail::Plan>> build_from(detail::Context& context,
                                                 const detail::Arguments& arguments) {
  return detail::build_conv_from(best, context, arguments);
}

template <ConvRoute best>
const detail::RequestKind* kind_from() {
  static const std::string name = "conv_from_" + std::to_string(static_cast<int>(best));
  static const detail::Kernel kernel{.mock = detail::conv_forward_kernel.mock,
                                     .cuda = {.build = CUACTOR_IF_CUDA(build_from<best>)},
                                     .name = name.c_str()};
  static const detail::RequestKind kind{
      .name = "Rerouted", .check = detail::conv_forward_kind.check, .kernel = &kernel};
  worker_kernels().push_back(&kernel);
  return &kind;
}

const std::array kinds{kind_from<ConvRoute::fused>(), kind_from<ConvRoute::own_activation>(),
                       kind_from<ConvRoute::wide_epilogue>(), kind_from<ConvRoute::own_epilogue>(),
                       kind_from<ConvRoute::own_kernel>()};

Result<void> send(const Sender& sender, const ConvCase& conv, const ConvOperands& operands) {
  return detail::visit_floating(conv.dtype, [&]<class T>() {
    const ConvForward<T> request{.x = operands.x.as<T>(),
                                 .w = operands.w.as<T>(),
                                 .y = operands.y.as<T>(),
                                 .padding = conv.padding,
                                 .stride = conv.stride,
                                 .dilation = conv.dilation,
                                 .groups = conv.groups,
                                 .bias = operands.bias.as<T>(),
                                 .residual = operands.residual.as<T>(),
                                 .activation = conv.fusion.activation,
                                 .activation_options = conv.fusion.options};
    return conv.best
               ? sender.send(Rerouted<T>{request, kinds[static_cast<std::size_t>(*conv.best)]})
                     .get()
               : sender.send(request).get();
  });
}

std::int64_t figure(const Dims& figures, std::size_t axis, std::int64_t otherwise) {
  return figures.empty() ? otherwise : figures[axis];
}

std::int64_t spatial_size(const Dims& shape) {
  std::int64_t product = 1;
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    product *= shape[axis];
  }
  return product;
}

Dims shape_of_y(const ConvCase& conv) {
  Dims y{conv.x[0], conv.w[0]};
  for (std::size_t axis = 0; axis + 2 < conv.x.size(); ++axis) {
    const std::int64_t padded = conv.x[axis + 2] + figure(conv.padding.before(), axis, 0) +
                                figure(conv.padding.after(), axis, 0);
    const std::int64_t span = ((conv.w[axis + 2] - 1) * figure(conv.dilation, axis, 1)) + 1;
    y.push_back(((padded - span) / figure(conv.stride, axis, 1)) + 1);
  }
  return y;
}

/// Which element of one channel of x this tap of this site reads. None in the padding.
std::optional<std::int64_t> source(const ConvCase& conv, const Dims& y, std::int64_t site,
                                   std::int64_t tap) {
  std::int64_t index = 0;
  std::int64_t weight = 1;
  for (std::size_t axis = y.size(); axis-- > 2;) {
    const std::int64_t at = (site % y[axis] * figure(conv.stride, axis - 2, 1)) +
                            (tap % conv.w[axis] * figure(conv.dilation, axis - 2, 1)) -
                            figure(conv.padding.before(), axis - 2, 0);
    if (at < 0 || at >= conv.x[axis]) {
      return std::nullopt;
    }
    index += at * weight;
    weight *= conv.x[axis];
    site /= y[axis];
    tap /= conv.w[axis];
  }
  return index;
}

/// Element `index` of y, in row-major order.
double reference(const ConvCase& conv, const ConvOperands& operands, std::int64_t index) {
  const auto at = [](const Operand& operand, std::int64_t place) {
    return operand.values[static_cast<std::size_t>(place)];
  };
  const Dims& y = operands.y.ref.layout.shape;
  const std::int64_t filter = index / spatial_size(y) % y[1];
  const std::int64_t image = index / spatial_size(y) / y[1];
  const std::int64_t channels = conv.w[1];
  const std::int64_t first = (image * conv.x[1]) + (filter / (y[1] / conv.groups) * channels);
  const std::int64_t taps = spatial_size(conv.w);
  const std::int64_t plane = spatial_size(conv.x);
  double sum = 0;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    const auto place = source(conv, y, index % spatial_size(y), tap);
    for (std::int64_t channel = 0; place && channel < channels; ++channel) {
      sum += at(operands.x, ((first + channel) * plane) + *place) *
             at(operands.w, (((filter * channels) + channel) * taps) + tap);
    }
  }
  sum += conv.fusion.bias ? at(operands.bias, filter) : 0;
  sum += conv.fusion.residual != Residual::none ? at(operands.residual, index) : 0;
  return detail::activate({conv.fusion.activation, conv.fusion.options}, sum);
}

/// Compares all of a small y. Of a large one, it compares a spread of elements and every NaN.
void compare(const ConvCase& conv, const ConvOperands& operands, const std::vector<double>& y) {
  constexpr std::size_t few = 20'000;
  constexpr std::size_t prime_step = 101;
  std::vector<double> actual;
  std::vector<double> expected;
  for (std::size_t index = 0; index < y.size(); ++index) {
    if (y.size() <= few || index % prime_step == 0 || index + 1 == y.size() ||
        std::isnan(y[index])) {
      actual.push_back(y[index]);
      expected.push_back(reference(conv, operands, static_cast<std::int64_t>(index)));
    }
  }
  check_elements(actual, expected, conv.dtype);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const ConvCase& conv) {
  constexpr std::array residuals{"", ", residual", ", residual in place"};
  const ConvPlacements& placed = conv.placements;
  out << to_string(conv.dtype) << " x " << conv.x << ' ' << placed.x << ", w " << conv.w << ' '
      << placed.w << ", y " << placed.y << ", padding " << conv.padding.before() << " and "
      << conv.padding.after() << ", stride " << conv.stride << ", dilation " << conv.dilation
      << ", groups " << conv.groups << residuals[static_cast<std::size_t>(conv.fusion.residual)];
  if (conv.fusion.residual == Residual::separate) {
    out << ' ' << placed.residual;
  }
  if (conv.fusion.bias) {
    out << ", bias " << placed.bias;
  }
  return out << ", activation " << static_cast<std::int64_t>(conv.fusion.activation);
}

/// Keeps the lines that tell of plans.
class ConvBench::Log final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  static std::shared_ptr<spdlog::logger> make_logger() {
    auto logger = std::make_shared<spdlog::logger>("plans", std::make_shared<Log>());
    logger->set_level(spdlog::level::debug);
    return logger;
  }

  std::string take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string_view line(message.payload.data(), message.payload.size());
    if (line.find("built a plan") != std::string_view::npos) {
      lines_ += line;
    }
  }
  void flush_() override {}

  std::string lines_;
};

ConvBench::ConvBench(const PlanOptions& plans)
    : logger_(Log::make_logger()), device_({.plans = plans}, {.logger = logger_}) {}

std::string ConvBench::take_plans() {
  return dynamic_cast<Log&>(*logger_->sinks().front()).take();
}

ConvOperands ConvBench::operands(const ConvCase& conv) {
  const ConvPlacements& placed = conv.placements;
  const auto random = [&](const Dims& shape, Placement placement, double scale = 1) {
    return random_operand(gpu(), conv.dtype, shape, placement, ++seed_, scale);
  };
  const Dims y = shape_of_y(conv);
  const double depth = std::max(static_cast<double>(conv.w[1] * spatial_size(conv.w)), 1.0);
  ConvOperands made{.x = random(conv.x, placed.x),
                    .w = random(conv.w, placed.w, 2 / std::sqrt(depth))};
  if (conv.fusion.bias) {
    made.bias = random({conv.w[0]}, placed.bias);
  }
  if (conv.fusion.residual == Residual::in_place) {
    made.y = made.residual = random(y, placed.y);
    return made;
  }
  if (conv.fusion.residual == Residual::separate) {
    made.residual = random(y, placed.residual);
  }
  made.y = nan_operand(gpu(), conv.dtype, y, placed.y);
  return made;
}

void ConvBench::check(const ConvCase& conv, std::string_view route) {
  check(conv, operands(conv), route);
}

void ConvBench::check(const ConvCase& conv, const ConvOperands& operands, std::string_view route) {
  const Result<void> done = send(gpu(), conv, operands);
  const std::string plan = take_plans();
  INFO(conv << '\n' << plan << '\n' << (done ? "" : done.error().message));
  CHECK(done.has_value());
  if (done) {
    compare(conv, operands, read(gpu(), operands.y));
  }
  if (backend() == Backend::cuda && !route.empty()) {
    // cuDNN fuses nothing in f64.
    const std::string expected(conv.dtype == DType::f64 && route.starts_with("cuDNN") ? "cuDNN"
                                                                                      : route);
    CAPTURE(expected);
    CHECK(plan.find("ms (" + expected) != std::string::npos);
  }
}

}  // namespace cuactor::test
