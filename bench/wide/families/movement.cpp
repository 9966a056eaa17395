#include "families.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

/// Copies x, with its axes in the setting's `order`, into a row-major tensor.
void permute(Workload& work) {
  const AnyTensor source = work.input("x").permute(work.row.dims("order"));
  work.outputs = {work.gpu.uninitialized(work.dtype, source.shape())};
  work.time(Copy<Any>{.source = source, .destination = work.outputs.front()});
}

void concat(Workload& work) {
  work.time_y(Concatenate<Any>{.inputs = {work.input("a"), work.input("b")},
                               .axis = work.row.integer("axis")});
}

/// Both ends of each spatial axis get the same amount.
void pad(Workload& work) {
  Dims amounts{0, 0};
  for (const std::int64_t amount : work.row.spatial("pad")) {
    amounts.push_back(amount);
  }
  const auto mode = choose<PadMode>(work.row.text("mode"), {{"constant", PadMode::constant},
                                                            {"reflect", PadMode::reflect},
                                                            {"replicate", PadMode::edge}});
  work.time_y(Pad<Any>{.x = work.input("x"), .before = amounts, .after = amounts, .mode = mode});
}

void tile(Workload& work) {
  work.time_y(Tile<Any>{.x = work.input("x"), .repeats = work.row.dims("repeats")});
}

void flip(Workload& work) {
  work.time_y(Flip<Any>{.x = work.input("x"), .axes = work.row.dims("axes")});
}

void triangle(Workload& work) {
  work.time_y(Triangle<Any>{.x = work.input("x")});
}

template <class AnyGather>
void gather(Workload& work) {
  const AnyTensor x = work.input("x");
  const std::int64_t axis = work.row.integer("axis");
  const std::int64_t size = x.shape()[static_cast<std::size_t>(axis)];
  work.time_y(AnyGather{.x = x,
                        .indices = work.indices(work.row.dims("indices"), size),
                        .status = index_status(work.gpu),
                        .axis = axis});
}

/// Adds into a copy of x, so that every call gives the same result.
template <class AnyScatter>
void scatter_add(Workload& work) {
  const AnyTensor x = work.input("x");
  const AnyTensor destination = work.output_like(x);
  const std::int64_t axis = work.row.integer("axis");
  const std::int64_t size = x.shape()[static_cast<std::size_t>(axis)];
  work.time(Copy<Any>{.source = x, .destination = destination});
  work.time(AnyScatter{.updates = work.input("updates"),
                       .indices = work.indices(work.row.dims("indices"), size),
                       .destination = destination,
                       .status = index_status(work.gpu),
                       .axis = axis,
                       .reduction = ScatterReduction::add});
}

void non_zero(Workload& work) {
  const AnyTensor x = work.input("x", work.row.dims("x"), {0, 2});
  const auto [coordinates, count] = work.gpu.compute(NonZero<Any>{.x = x});
  work.outputs = {coordinates.permute({1, 0})};
  work.time(NonZero<Any>{.x = x, .coordinates = coordinates, .count = count});
}

/// By the name of the mode in PyTorch.
Interpolation interpolation_of(const Row& row) {
  using enum Interpolation;
  return choose<Interpolation>(row.text("mode"), {{"nearest", nearest},
                                                  {"linear", linear},
                                                  {"bilinear", linear},
                                                  {"trilinear", linear},
                                                  {"bicubic", cubic}});
}

void resize(Workload& work) {
  const Row& row = work.row;
  Resize<Any> request{.x = work.input("x"),
                      .sizes = row.spatial("size"),
                      .interpolation = interpolation_of(row),
                      .exclude_outside = row.has("antialias"),
                      .antialias = row.has("antialias")};
  if (request.interpolation == Interpolation::nearest) {
    request.coordinates = ResizeCoordinates::asymmetric;
    request.rounding = NearestRounding::floor;
  } else if (row.has("align_corners")) {
    request.coordinates = ResizeCoordinates::align_corners;
  }
  work.time_y(request);
}

void grid_sample(Workload& work) {
  const Values points{.low = -1, .high = 1, .format = Format::row_major};
  work.time_y(GridSample<Any>{.x = work.input("x"),
                              .grid = work.input("grid", work.row.dims("grid"), points),
                              .interpolation = interpolation_of(work.row)});
}

}  // namespace

Families movement_families() {
  return {{"permute", permute},
          {"concat", concat},
          {"pad", pad},
          {"tile", tile},
          {"flip", flip},
          {"triangle", triangle},
          {"gather", gather<Gather<Any>>},
          {"gather_elements", gather<GatherElements<Any>>},
          {"index_add", scatter_add<Scatter<Any>>},
          {"scatter_add", scatter_add<ScatterElements<Any>>},
          {"non_zero", non_zero},
          {"resize", resize},
          {"grid_sample", grid_sample}};
}

}  // namespace cuactor::bench::wide
