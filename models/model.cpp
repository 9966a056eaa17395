// A first, plain runner: each run specializes anew, and waits on a background thread.

#include <algorithm>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/model.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/rewrite/rewrites.hpp>
#include <cuactor/models/run/send_segment.hpp>
#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor {
namespace detail::ir {

template <class T, class Work>
Future<T> on_pool(Work work) {
  Promise<T> promise(nullptr);
  Future<T> future = Futures::of(promise);
  ThreadPool::for_devices().post(
      [promise = std::move(promise), work = std::optional(std::move(work))]() mutable {
        Result<T> result = guarded([&]() -> Result<T> { return (*work)(); });
        work.reset();
        promise.settle(std::move(result));
      });
  return future;
}

class Session {
 public:
  Session(Stream to, ModelFile given, ModelOptions chosen)
      : stream(std::move(to)),
        options(std::move(chosen)),
        custom(options.operators),
        file(std::move(given)) {
    bind_operators(file, custom).value();
    std::vector<TensorToLoad> large;
    std::vector<ValueId> ids;
    for (const auto& [id, stored] : file.initializers) {
      if (!(initializers[id] = initializer_value(id, stored).value()).known) {
        large.push_back({stored});
        ids.push_back(id);
      }
    }
    const std::vector<AnyTensor> loaded = load_tensors(stream, large).get().value();
    for (std::size_t index = 0; index < ids.size(); ++index) {
      weights[ids[index]] = loaded[index];
    }
  }

  static Model open(const Stream& stream, ModelFile file, const ModelOptions& options) {
    return Model(std::make_shared<Session>(stream, std::move(file), options));
  }

  ValueId input_named(const std::string& name) const {
    const auto found = std::ranges::find(file.inputs, name, &TensorInfo::name);
    return file.graph.inputs.at(static_cast<std::size_t>(found - file.inputs.begin()));
  }

  Segment segment_at(std::size_t start, const ValueMap& values) const {
    ValueMap live;
    for (const ValueId id : live_values(file.graph, start, initializers)) {
      live[id] = values.at(id);
    }
    SegmentBuilder builder(stream);
    specialize(builder, file.graph, start, live, initializers);
    rewrite(builder, options.disabled_rewrites);
    return std::move(builder.segment());
  }

  HostArray download(const AnyTensor& tensor) const {
    return {tensor.dtype(), tensor.shape(), stream.download_bytes(tensor).get().value()};
  }

  ModelOutputs run(const std::vector<ModelInput>& inputs) const {
    ValueMap values = initializers;
    std::map<ValueId, AnyTensor> tensors = weights;
    for (const ModelInput& input : inputs) {
      const auto& array = std::get<HostArray>(input.value);
      const ValueId id = input_named(input.name);
      values[id] = {array.dtype(), array.shape()};
      tensors[id] = stream.upload_bytes(array.dtype(), array.shape(),
                                        {array.bytes().begin(), array.bytes().end()});
    }
    Constants constants(stream, weights);
    for (std::size_t start = 0; start < file.graph.nodes.size();) {
      const Segment segment = segment_at(start, values);
      std::vector<AnyTensor> given;
      for (const Port& port : segment.inputs) {
        given.push_back(tensors.at(port.in_file));
      }
      HeldConstants held;
      const SentSegment sent = send_segment(stream, segment, given, constants, held);
      if (sent.statuses.is_set()) {
        check_statuses(segment, stream.download(sent.statuses).get().value()).value();
      }
      for (std::size_t index = 0; index < sent.outputs.size(); ++index) {
        const Value& value = segment.values[segment.outputs[index].in_segment];
        values[segment.outputs[index].in_file] =
            value.known ? value : Value{value.dtype, value.shape};
        tensors[segment.outputs[index].in_file] = sent.outputs[index];
      }
      for (const ValueId id : segment.awaited) {
        values[id] = known_value(download(tensors.at(id)));
      }
      start = segment.end;
      if (start < file.graph.nodes.size() && segment.awaited.empty()) {
        decline("{} is not built yet", file.graph.nodes[start].type);
      }
    }
    std::vector<std::string> names;
    std::vector<HostArray> arrays;
    for (std::size_t index = 0; index < file.outputs.size(); ++index) {
      const ValueId id = file.graph.outputs[index];
      names.push_back(file.outputs[index].name);
      arrays.push_back(values.at(id).known ? *values.at(id).known : download(tensors.at(id)));
    }
    return {names, arrays};
  }

  std::vector<ModelStep> explain(const std::vector<InputShape>& shapes) const {
    ValueMap values;
    for (std::size_t index = 0; index < file.inputs.size(); ++index) {
      const auto given = std::ranges::find(shapes, file.inputs[index].name, &InputShape::name);
      if (given == shapes.end()) {
        reject("the shape of {} is missing", file.inputs[index].name);
      }
      values[file.graph.inputs[index]] = {file.inputs[index].dtype, given->shape};
    }
    const Segment segment = segment_at(0, values);
    const Evaluator steps_go(stream);
    const Evaluator constants_go(stream);
    std::vector<AnyTensor> given;
    for (const Port& port : segment.inputs) {
      const Value& value = segment.values[port.in_segment];
      given.push_back(steps_go.unknown(value.dtype, value.shape));
    }
    Constants constants(constants_go, weights);
    HeldConstants held;
    std::vector<ModelStep> steps;
    send_segment(steps_go, segment, given, constants, held, [&](const Step& step) {
      steps_go.check();
      const Value& first = segment.values[*std::ranges::min_element(step.node.outputs)];
      steps.push_back(
          {step.node.type, step.node.names, steps_go.requests(), first.dtype, first.shape});
      steps_go.clear();
    });
    return steps;
  }

  Stream stream;
  ModelOptions options;
  CustomOperators custom;
  ModelFile file;
  ValueMap initializers;
  std::map<ValueId, AnyTensor> weights;
};

}  // namespace detail::ir

Future<Model> Model::load(const Device& device, std::filesystem::path file, ModelOptions options) {
  return load(device.dedicated_stream(), std::move(file), std::move(options));
}

Future<Model> Model::load(const Device& device, SharedBytes bytes, ModelOptions options) {
  return load(device.dedicated_stream(), std::move(bytes), std::move(options));
}

Future<Model> Model::load(const Stream& stream, std::filesystem::path file, ModelOptions options) {
  return detail::ir::on_pool<Model>([=] {
    const SharedBytes bytes = SharedBytes::map(file).value();
    return detail::ir::Session::open(
        stream, detail::ir::read_onnx(bytes, file, file.parent_path()).value(), options);
  });
}

Future<Model> Model::load(const Stream& stream, SharedBytes bytes, ModelOptions options) {
  return detail::ir::on_pool<Model>([=] {
    return detail::ir::Session::open(
        stream, detail::ir::read_onnx(bytes, "the model", std::nullopt).value(), options);
  });
}

const std::vector<TensorInfo>& Model::inputs() const {
  return session_->file.inputs;
}

const std::vector<TensorInfo>& Model::outputs() const {
  return session_->file.outputs;
}

Future<ModelOutputs> Model::run(std::vector<ModelInput> inputs,
                                const SendOptions& /*options*/) const {
  return detail::ir::on_pool<ModelOutputs>(
      [=, session = session_] { return session->run(inputs); });
}

Future<std::vector<ModelStep>> Model::explain(std::vector<InputShape> shapes) const {
  return detail::ir::on_pool<std::vector<ModelStep>>(
      [=, session = session_] { return session->explain(shapes); });
}

}  // namespace cuactor
