#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/models/run/border_casts.hpp>
#include <cuactor/models/run/recorded_segment.hpp>

namespace cuactor::detail::ir {

RecordedSegment::RecordedSegment(const Sender& stream, const Segment& segment, Constants& constants,
                                 const GraphPool& pool)
    : label_(fmt::format("{} to {}", describe(segment.steps[segment.order.front()].node),
                         describe(segment.steps[segment.order.back()].node))),
      copied_(segment.inputs.size()) {
  const BorderCasts casts(segment);
  const auto body = [&](const Recorder& recorder) {
    for (const Port& port : segment.inputs) {
      inputs_.push_back(casts.tensor_for(recorder, port.in_segment));
    }
    sent_ = send_segment(recorder, segment, inputs_, constants, held_, {}, casts.steps());
  };
  graph_ = stream.record_graph(body, {.pool = pool});
}

Future<void> RecordedSegment::settled() const {
  return join({Futures::shared_state(graph_)});
}

const SentSegment& RecordedSegment::replay(const Sender& stream,
                                           const std::vector<ValueRef>& inputs,
                                           std::string_view label) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (copied_[index].lock() != inputs[index]) {
      copied_[index] = inputs[index];
      if (inputs_[index].dtype() != inputs[index]->dtype) {
        on_device(stream, *inputs[index]);  // An upload cannot cast.
      }
      copy_into(stream, *inputs[index], inputs_[index]);
    }
  }
  const RequestLabel labelled(label.empty() ? label_ : fmt::format("{}: {}", label, label_));
  stream.send(*graph_.get());
  return sent_;
}

}  // namespace cuactor::detail::ir
