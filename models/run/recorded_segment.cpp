#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/models/run/recorded_segment.hpp>

namespace cuactor::detail::ir {

RecordedSegment::RecordedSegment(const Sender& stream, const Segment& segment, Constants& constants,
                                 const GraphPool& pool)
    : label_(fmt::format("{} to {}", describe(segment.steps[segment.order.front()].node),
                         describe(segment.steps[segment.order.back()].node))),
      copied_(segment.inputs.size()) {
  const auto body = [&](const Recorder& recorder) {
    for (const Port& port : segment.inputs) {
      const Value& input = segment.values[port.in_segment];
      inputs_.push_back(recorder.uninitialized(input.dtype, input.shape));
    }
    sent_ = send_segment(recorder, segment, inputs_, constants, held_);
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
      copy_into(stream, *inputs[index], inputs_[index]);
    }
  }
  const RequestLabel labelled(label.empty() ? label_ : fmt::format("{}: {}", label, label_));
  stream.send(*graph_.get());
  return sent_;
}

}  // namespace cuactor::detail::ir
