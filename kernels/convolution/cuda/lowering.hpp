#pragma once

// An i8 convolution as matrix products into i32, one per group: a row of inputs for each site of y,
// by a row of weights for each filter. Rows run tap by tap, and zeros pad every matrix to whole
// packs, which is what tensor cores take. Each step below is a number of jobs, one for a thread.

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/convolution/problem.hpp>

namespace cuactor::detail {

class Lowering {
 public:
  static constexpr int pack_size = full_width<std::int8_t>;
  using Pack = AlignedVector<std::int8_t, pack_size>;

  /// w and y must have elements.
  explicit Lowering(const Convolution& conv)
      : problem_(conv),
        groups_(conv.groups),
        packs_(parts(problem_.taps() * problem_.channels(), pack_size)),
        width_(parts(problem_.filters(), pack_size) * pack_size),
        x_channels_last_(conv.x.strides[1] < conv.x.strides[conv.x.rank() - 1]),
        y_channels_last_(conv.y.strides[1] < conv.y.strides[conv.y.rank() - 1]) {
    constexpr std::int64_t tile_bytes = std::int64_t{64} << 20;
    const std::int64_t row_bytes = groups_ * ((packs_ * pack_size) + (width_ * 4));
    rows_ = parts(sites(), parts(sites(), std::max<std::int64_t>(tile_bytes / row_bytes, 1)));
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t sites() const { return problem_.sites(); }
  /// The sites of one tile. The last tile may reach past y's end.
  [[nodiscard]] std::int64_t rows() const { return rows_; }

  /// The three matrices, all row-major.
  [[nodiscard]] Dims weights() const { return {groups_, width_, packs_ * pack_size}; }
  [[nodiscard]] Dims inputs() const { return {groups_, rows_, packs_ * pack_size}; }
  [[nodiscard]] Dims sums() const { return {groups_, rows_, width_}; }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t weight_jobs() const {
    return groups_ * width_ * packs_;
  }
  CUACTOR_HOST_DEVICE void pack_weights(Pack* weights, std::int64_t job) const {
    const std::int64_t filter = job / packs_ % width_;
    const std::int64_t first = job / packs_ / width_ * problem_.filters();
    weights[job] = filter >= problem_.filters()
                       ? Pack{}
                       : gather(job % packs_, problem_.weight_step(), [&](const Point& tap) {
                           return problem_.weights(first + filter, tap);
                         });
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t input_jobs() const {
    return groups_ * rows_ * packs_;
  }
  /// For the tile that starts at site `start`.
  CUACTOR_HOST_DEVICE void pack_inputs(Pack* inputs, std::int64_t start, std::int64_t job) const {
    const Place place = locate(job, packs_, x_channels_last_);
    Pack pack{};
    if (start + place.row < sites()) {
      const auto site = problem_.site(start + place.row);
      pack = gather(place.column, problem_.input_step(),
                    [&](const Point& tap) { return problem_.inputs(site, tap, place.group); });
    }
    inputs[(((place.group * rows_) + place.row) * packs_) + place.column] = pack;
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t output_jobs() const {
    return groups_ * rows_ * (width_ / sums_per_job);
  }
  CUACTOR_HOST_DEVICE void finish(const std::int32_t* sums, std::int64_t start,
                                  std::int64_t job) const {
    const Place place = locate(job, width_ / sums_per_job, y_channels_last_);
    const std::int64_t filter = place.column * sums_per_job;
    if (start + place.row < sites() && filter < problem_.filters()) {
      const std::int64_t left = problem_.filters() - filter;
      problem_.finish(problem_.site(start + place.row), (place.group * problem_.filters()) + filter,
                      left < sums_per_job ? left : sums_per_job,
                      sums + (((place.group * rows_) + place.row) * width_) + filter);
    }
  }

 private:
  using Point = ConvProblem<std::int8_t>::Point;

  /// One 32-byte sector of memory.
  static constexpr int sums_per_job = 8;

  struct Place {
    std::int64_t group;
    std::int64_t row;
    std::int64_t column;
  };

  static std::int64_t parts(std::int64_t count, std::int64_t size) {
    return ((count - 1) / size) + 1;
  }

  /// Neighbouring jobs get what lies close together in the caller's tensor.
  [[nodiscard]] CUACTOR_HOST_DEVICE Place locate(std::int64_t job, std::int64_t columns,
                                                 bool along_rows) const {
    const std::int64_t group = job / (rows_ * columns);
    const std::int64_t rest = job - (group * rows_ * columns);
    return along_rows ? Place{group, rest / columns, rest % columns}
                      : Place{group, rest % rows_, rest / rows_};
  }

  /// Pack `number` of a row. `source(tap)` gives the tap's first channel, or null for zeros.
  template <class Source>
  [[nodiscard]] CUACTOR_HOST_DEVICE Pack gather(std::int64_t number, std::int64_t step,
                                                const Source& source) const {
    const std::int64_t channels = problem_.channels();
    std::int64_t taps_done = number * pack_size / channels;
    std::int64_t channel = number * pack_size % channels;
    Point tap = problem_.tap_at(taps_done);
    const std::int8_t* from = source(tap);
    if (from != nullptr && step == 1 && channel + pack_size <= channels &&
        reinterpret_cast<std::uintptr_t>(from + channel) % pack_size == 0) {
      return Pack::load(from + channel);
    }
    Pack pack{};
    for (std::int8_t& value : pack.values) {
      if (from != nullptr) {
        value = from[channel * step];
      }
      if (++channel == channels) {
        channel = 0;
        problem_.advance(tap);
        from = ++taps_done < problem_.taps() ? source(tap) : nullptr;
      }
    }
    return pack;
  }

  ConvProblem<std::int8_t> problem_;
  std::int64_t groups_;
  /// The packs in a row of inputs or weights, and the sums in a row.
  std::int64_t packs_;
  std::int64_t width_;
  std::int64_t rows_ = 0;
  bool x_channels_last_;
  bool y_channels_last_;
};

}  // namespace cuactor::detail
