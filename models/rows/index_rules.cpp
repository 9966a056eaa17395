// Gathers and scatters. Indices may run along the batch axis only if they are constants, and each
// stays in its own row. That is how exporters spell mask[arange(batch), positions].

#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

/// Input 1 holds coordinates of `width` figures each, and figure `column` runs along the axis where
/// input 0 has its rows. This gives the rows of those coordinates, if each row's point to where its
/// own elements lie in the batch.
Rows rows_of_own_coordinates(RuleCall& call, const Rows& data, std::size_t width,
                             std::size_t column) {
  if (call.is_data(1)) {
    call.refuse("indexes the batch axis with data, which could point into another row");
  }
  if (call.is_uniform(1)) {
    call.refuse();
  }
  const HostArray batch = call.elements(1, Run::batch);
  const HostArray single = call.elements(1, Run::single);
  const std::vector<std::int64_t> in_batch = batch.to_integers();
  const std::vector<std::int64_t> alone = single.to_integers();
  const std::int64_t size = call.shape(0)[data.axis];
  const auto from_start = [](std::int64_t index, std::int64_t length) {
    return index < 0 ? index + length : index;
  };
  const auto is_own = [&](std::size_t element, std::size_t counterpart, std::int64_t row) {
    if (counterpart % width != column) {
      return in_batch[element] == alone[counterpart];
    }
    const std::int64_t position = from_start(alone[counterpart], size);
    return position >= 0 && position < size &&
           from_start(in_batch[element], size * call.count()) ==
               position_in_batch(position, row, call.count(), data.inner.value_or(size));
  };
  const std::optional<Rows> rows = find_rows(batch.shape(), single.shape(), call.count(), is_own);
  if (!rows) {
    call.refuse();
  }
  return *rows;
}

/// The output's rows lie as those of the indices do, that many axes further on.
void give_rows_of_indices(RuleCall& call, const Rows& indices, std::size_t offset) {
  if (call.growing_output_axis() != indices.axis + offset) {
    call.refuse();
  }
  call.give({indices.axis + offset, indices.inner});
}

/// Letters that `labels_for` does not use.
Labels other_labels(std::size_t rank) {
  return Labels("ABCDEFGH").substr(0, rank);
}

void gather(RuleCall& call) {
  const std::size_t axis = call.axis(0);
  if (const std::optional<Rows> data = call.rows(0); data && data->axis == axis) {
    return give_rows_of_indices(call, rows_of_own_coordinates(call, *data, 1, 0), axis);
  }
  call.label(0, labels_for(call.rank(0), {axis}));
  call.label(1, other_labels(call.rank(1)));
  call.follow();
}

void gather_elements(RuleCall& call) {
  call.label(0, labels_for(call.rank(0), {call.axis(0)}));
  call.label(1, labels_for(call.rank(1)));
  call.follow();
}

void scatter_elements(RuleCall& call) {
  for (const std::size_t index : {0U, 1U, 2U}) {
    call.label(index, labels_for(call.rank(0), {call.axis(0)}));
  }
  call.follow();
}

/// How many figures a coordinate has.
std::size_t coordinate_width(const RuleCall& call) {
  return static_cast<std::size_t>(call.shape(1)[call.rank(1) - 1]);
}

void gather_nd(RuleCall& call) {
  const auto shared = static_cast<std::size_t>(call.attributes().integer("batch_dims", 0));
  const std::size_t width = coordinate_width(call);
  if (const std::optional<Rows> data = call.rows(0);
      data && data->axis >= shared && data->axis < shared + width) {
    const Rows indices = rows_of_own_coordinates(call, *data, width, data->axis - shared);
    if (indices.axis < shared || indices.axis + 1 == call.rank(1)) {
      call.refuse();
    }
    return give_rows_of_indices(call, indices, 0);
  }
  Labels indices = other_labels(call.rank(1));
  indices.back() = whole;
  call.label(0, indices.substr(0, shared) + Labels(width, whole) +
                    labels_for(call.rank(0) - shared - width));
  call.label(1, indices);
  call.follow();
}

void scatter_nd(RuleCall& call) {
  const std::size_t width = coordinate_width(call);
  const std::optional<Rows> data = call.rows(0);
  if (!data || data->axis >= width) {
    const Labels rest = labels_for(call.rank(0) - width);
    call.label(0, Labels(width, whole) + rest);
    call.label(2, Labels(call.rank(1) - 1, whole) + rest);
    return call.follow();
  }
  const Rows indices = rows_of_own_coordinates(call, *data, width, data->axis);
  const std::optional<Rows> updates = call.rows(2);
  if (indices.axis + 1 == call.rank(1) || !updates || updates->axis != indices.axis ||
      (updates->inner && updates->inner != indices.inner)) {
    call.refuse();
  }
  call.give({data->axis, data->inner.value_or(call.shape(0)[data->axis])});
}

}  // namespace

void add_index_rules(RuleTable& table) {
  table.add({gather, "gathers across"}, "Gather");
  table.add({gather_elements, "gathers across"}, "GatherElements");
  table.add({gather_nd, "gathers across"}, "GatherND");
  table.add({scatter_elements, "scatters across"}, "Scatter ScatterElements");
  table.add({scatter_nd, "scatters across"}, "ScatterND");
}

}  // namespace cuactor::detail::ir::proof
