// Each group is a matrix product: one row of inputs per site of y, by one row of weights per
// filter. The gradients are the two other products of the same three matrices.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include <cuactor/kernels/convolution/problem.hpp>
#include <cuactor/kernels/gemm/gemm.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

/// Bounds on the sites that one product takes: in elements per matrix, and in rows.
constexpr std::int64_t tile_elements = 1 << 20;
constexpr std::int64_t tile_rows = 256;

/// Lays one row out tap by tap. `source(tap)` gives the tap's first channel, or null for zeros.
template <class T, class Source>
void gather(const ConvProblem<T>& problem, RealOf<T>* row, std::int64_t step,
            const Source& source) {
  const std::int64_t channels = problem.channels();
  typename ConvProblem<T>::Point tap{};
  for (std::int64_t index = 0; index < problem.taps(); ++index, row += channels) {
    const T* from = source(tap);
    if (from == nullptr) {
      std::fill_n(row, channels, 0);
    } else if (step == 1) {
      std::transform(from, from + channels, row, [](T value) { return widen(value); });
    } else {
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        row[channel] = widen(from[channel * step]);
      }
    }
    problem.advance(tap);
  }
}

/// The matrices of one group, for one tile of sites at a time.
template <class T>
struct Matrices {
  using Real = RealOf<T>;

  explicit Matrices(const Convolution& conv)
      : problem(conv),
        filters(problem.filters()),
        depth(problem.taps() * problem.channels()),
        tile(std::clamp<std::int64_t>(tile_elements / std::max({depth, filters, std::int64_t{1}}),
                                      1, tile_rows)),
        weights(static_cast<std::size_t>(filters * depth)),
        inputs(static_cast<std::size_t>(std::min(tile, problem.sites()) * depth)),
        outputs(static_cast<std::size_t>(std::min(tile, problem.sites()) * filters)) {}

  /// Calls `function(start, rows)` for each tile.
  template <class Function>
  void for_each_tile(const Function& function) const {
    for (std::int64_t start = 0; start < problem.sites(); start += tile) {
      function(start, std::min(tile, problem.sites() - start));
    }
  }

  void load_weights(std::int64_t group) {
    for (std::int64_t filter = 0; filter < filters; ++filter) {
      gather(problem, weights.data() + (filter * depth), problem.weight_step(),
             [&](const auto& tap) { return problem.weights((group * filters) + filter, tap); });
    }
  }

  void load_inputs(std::int64_t group, std::int64_t start, std::int64_t rows) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto site = problem.site(start + row);
      gather(problem, inputs.data() + (row * depth), problem.input_step(),
             [&](const auto& tap) { return problem.inputs(site, tap, group); });
    }
  }

  void load_outputs(std::int64_t group, std::int64_t start, std::int64_t rows) {
    Real* to = outputs.data();
    for (std::int64_t row = 0; row < rows; ++row) {
      const T* from = problem.output(problem.site(start + row), group * filters);
      for (std::int64_t filter = 0; filter < filters; ++filter) {
        *to++ = widen(from[filter * problem.output_step()]);
      }
    }
  }

  ConvProblem<T> problem;
  std::int64_t filters;
  std::int64_t depth;
  std::int64_t tile;
  std::vector<Real> weights;  // filters by depth
  std::vector<Real> inputs;   // tile by depth
  std::vector<Real> outputs;  // tile by filters
};

template <class T>
void convolve(const Convolution& conv) {
  Matrices<T> held(conv);
  for (std::int64_t group = 0; group < conv.groups; ++group) {
    held.load_weights(group);
    held.for_each_tile([&](std::int64_t start, std::int64_t rows) {
      held.load_inputs(group, start, rows);
      gemm(Gemm<RealOf<T>>{.m = rows,
                           .n = held.filters,
                           .k = held.depth,
                           .a = {held.inputs.data(), held.depth},
                           .b = {held.weights.data(), held.depth, true},
                           .c = held.outputs.data(),
                           .c_leading = held.filters});
      for (std::int64_t row = 0; row < rows; ++row) {
        held.problem.finish(held.problem.site(start + row), group * held.filters, held.filters,
                            held.outputs.data() + (row * held.filters));
      }
    });
  }
}

/// The reverse of `gather`: adds a row to the elements of x, channels last, that it would come
/// from.
template <class Real>
void scatter(const ConvProblem<Real>& problem, const Real* row, std::int64_t site,
             std::int64_t group) {
  const std::int64_t channels = problem.channels();
  const auto place = problem.site(site);
  typename ConvProblem<Real>::Point tap{};
  for (std::int64_t index = 0; index < problem.taps(); ++index, row += channels) {
    if (Real* to = problem.inputs(place, tap, group)) {
      std::transform(row, row + channels, to, to, std::plus());
    }
    problem.advance(tap);
  }
}

template <class T>
void data_gradient(const Convolution& conv) {
  using Real = RealOf<T>;
  std::vector<Real> sums(static_cast<std::size_t>(conv.x.count()));
  Convolution wide = conv;
  wide.x = {Layout::packed(conv.x.shape, Format::channels_last), sums.data()};
  const ConvProblem<Real> target(wide);
  Matrices<T> held(conv);
  for (std::int64_t group = 0; group < conv.groups; ++group) {
    held.load_weights(group);
    held.for_each_tile([&](std::int64_t start, std::int64_t rows) {
      held.load_outputs(group, start, rows);
      gemm(Gemm<Real>{.m = rows,
                      .n = held.depth,
                      .k = held.filters,
                      .a = {held.outputs.data(), held.filters},
                      .b = {held.weights.data(), held.depth},
                      .c = held.inputs.data(),
                      .c_leading = held.depth});
      for (std::int64_t row = 0; row < rows; ++row) {
        scatter(target, held.inputs.data() + (row * held.depth), start + row, group);
      }
    });
  }
  OffsetCalculator<2>({&conv.x, &wide.x}).for_each([&](const OffsetCalculator<2>::Offsets& at) {
    blend_into<1>(static_cast<T*>(conv.x.data) + at[0], conv.blend,
                  [&](int) { return sums[static_cast<std::size_t>(at[1])]; });
  });
}

template <class T>
void filter_gradient(const Convolution& conv) {
  Matrices<T> held(conv);
  const ConvProblem<T>& problem = held.problem;
  for (std::int64_t group = 0; group < conv.groups; ++group) {
    std::ranges::fill(held.weights, 0);
    held.for_each_tile([&](std::int64_t start, std::int64_t rows) {
      held.load_inputs(group, start, rows);
      held.load_outputs(group, start, rows);
      gemm(Gemm<RealOf<T>>{.m = held.filters,
                           .n = held.depth,
                           .k = rows,
                           .a = {held.outputs.data(), held.filters, true},
                           .b = {held.inputs.data(), held.depth},
                           .c = held.weights.data(),
                           .c_leading = held.depth,
                           .accumulate = true});
    });
    const RealOf<T>* sum = held.weights.data();
    for (std::int64_t row = 0; row < held.filters * problem.taps(); ++row) {
      const std::int64_t filter = (group * held.filters) + (row / problem.taps());
      const auto tap = problem.tap_at(row);
      for (std::int64_t channel = 0; channel < problem.channels(); ++channel) {
        problem.finish_weight(filter, channel, tap, *sum++);
      }
    }
  }
}

}  // namespace

void convolve_on_host(const Arguments& arguments) {
  const Convolution conv(arguments);
  visit_floating_or_int8(conv.y.dtype, [&]<class T>() { convolve<T>(conv); });
}

void data_gradient_on_host(const Arguments& arguments) {
  const Convolution conv(arguments);
  visit_floating(conv.y.dtype, [&]<class T>() { data_gradient<T>(conv); });
}

void filter_gradient_on_host(const Arguments& arguments) {
  const Convolution conv(arguments);
  if (conv.w.count() > 0) {
    visit_floating(conv.y.dtype, [&]<class T>() { filter_gradient<T>(conv); });
  }
  if (conv.bias.present) {
    reduce_on_host(conv.bias_sum());
  }
}

}  // namespace cuactor::detail
