#include <cuactor/base/status.hpp>
#include <cuactor/kernels/cudnn/cuda/attention.hpp>
#include <cuactor/kernels/cudnn/cuda/frontend.hpp>

namespace cuactor::detail {
namespace {

template <class Attributes>
Attributes attention_attributes(CudnnGraph::Frontend& frontend, const CudnnAttention& attention) {
  frontend.operations += fmt::format("attention {} {} {}", attention.bottom_right,
                                     attention.before.value_or(-1), attention.after.value_or(-1));
  Attributes attributes;
  attributes.set_name("attention").set_attn_scale(attention.scale);
  if (attention.bias) {
    attributes.set_bias(frontend.at(*attention.bias));
  }
  if (attention.lengths) {
    attributes.set_padding_mask(true)
        .set_seq_len_q(frontend.at((*attention.lengths)[0]))
        .set_seq_len_kv(frontend.at((*attention.lengths)[1]));
  }
  if (attention.bottom_right) {
    attributes.set_diagonal_alignment(fe::DiagonalAlignment_t::BOTTOM_RIGHT);
  }
  if (attention.before) {
    // cuDNN's left bound counts the diagonal, and its right bound does not.
    attributes.set_diagonal_band_left_bound(*attention.before + 1);
  }
  if (attention.after) {
    attributes.set_diagonal_band_right_bound(*attention.after);
  }
  return attributes;
}

}  // namespace

void add_attention(CudnnGraph& graph, const CudnnAttention& attention, const TensorView& y,
                   const TensorView& log_sum_exp) {
  CudnnGraph::Frontend& frontend = graph.frontend();
  const auto [result, statistics] = frontend.graph.sdpa(
      frontend.at(attention.q), frontend.at(attention.k), frontend.at(attention.v),
      attention_attributes<fe::graph::SDPA_attributes>(frontend, attention)
          .set_generate_stats(log_sum_exp.present));
  graph.output(frontend.keep(result), y);
  if (log_sum_exp.present) {
    graph.output(frontend.keep(statistics), log_sum_exp);
  }
}

std::array<CudnnGraph::Value, 3> add_attention_gradients(CudnnGraph& graph,
                                                         const CudnnAttention& attention,
                                                         CudnnGraph::Value y, CudnnGraph::Value dy,
                                                         CudnnGraph::Value log_sum_exp,
                                                         bool deterministic) {
  CudnnGraph::Frontend& frontend = graph.frontend();
  const auto [dq, dk, dv] = frontend.graph.sdpa_backward(
      frontend.at(attention.q), frontend.at(attention.k), frontend.at(attention.v), frontend.at(y),
      frontend.at(dy), frontend.at(log_sum_exp),
      attention_attributes<fe::graph::SDPA_backward_attributes>(frontend, attention)
          .set_deterministic_algorithm(deterministic));
  return {frontend.keep(dq), frontend.keep(dk), frontend.keep(dv)};
}

}  // namespace cuactor::detail
