#include <algorithm>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/messages/queue/background.hpp>
#include <cuactor/models/batching/model_batcher.hpp>
#include <cuactor/models/run/inputs.hpp>
#include <cuactor/models/run/session.hpp>

namespace cuactor::detail::ir {
namespace {

/// If the file fixes the shapes of all inputs, a mistake in it need not wait for the first run.
void specialize_if_fixed(Program& program) {
  const ModelFile& file = program.file();
  const Result<void> specialized = guarded([&]() -> Result<void> {
    if (std::ranges::all_of(file.inputs, has_fixed_shape)) {
      program.segment(file.graph, 0, checked_shapes(file, {}));
    }
    return {};
  });
  if (!specialized) {
    throw Exception(within(file.name, specialized.error()));
  }
}

Future<std::shared_ptr<Session>> load_weights_of(std::shared_ptr<Program> program) {
  WeightsToLoad wanted = program->weights();
  Future<std::vector<AnyTensor>> loading = TensorLoader::run<std::vector<AnyTensor>>(
      "load_tensors", program->stream(),
      [buffers = std::move(wanted.buffers)](TensorLoader& loader) {
        return loader.load_joined(buffers);
      });
  return std::move(loading).then(
      [program = std::move(program), ids = std::move(wanted.ids)](
          Result<std::vector<AnyTensor>> loaded) mutable -> Result<std::shared_ptr<Session>> {
        if (!loaded) {
          return within(std::exchange(program, nullptr)->file().name, loaded.error());
        }
        std::map<ValueId, AnyTensor> weights;
        for (std::size_t index = 0; index < ids.size(); ++index) {
          weights[ids[index]] = std::move((*loaded)[index]);
        }
        return std::make_shared<Session>(std::move(program), std::move(weights));
      });
}

}  // namespace

Session::Session(std::shared_ptr<Program> program, std::map<ValueId, AnyTensor> weights)
    : program_(std::move(program)),
      weights_(std::move(weights)),
      dispatcher_(program_->stream(), program_->options(), weights_) {}

Future<Model> Session::load(const Stream& stream, const std::string& name,
                            std::function<Result<ModelFile>()> read, ModelOptions options) {
  if (const Result<void> open = Handles::record(stream).device().status(); !open) {
    return Futures::settled<Model>(within(name, open.error()));
  }
  auto make_program =
      [stream, read = std::move(read), options = std::move(options)](
          const BoundContext& /*bound*/) mutable -> Result<std::shared_ptr<Program>> {
    auto program = std::make_shared<Program>(stream, read().value(), std::move(options));
    check_batching(*program);
    specialize_if_fixed(*program);
    return program;
  };
  return in_background<std::shared_ptr<Program>>(Senders::queue(stream), std::move(make_program))
      .then([](Result<std::shared_ptr<Program>> program) {
        return load_weights_of(std::move(program).value());
      })
      .then([](Result<std::shared_ptr<Session>> session) {
        return ModelBatcher::start(std::move(session).value());
      })
      .then([](Result<std::shared_ptr<ModelBatcher>> batcher) {
        return Model(std::move(batcher).value());
      });
}

DeviceRecord& Session::device() const {
  return Handles::record(stream()).device();
}

Result<void> Session::status() const {
  return device().status();
}

bool Session::is_called_by_hook() const {
  return device().recovery().lets_pass(Senders::queue(stream()));
}

std::uint64_t Session::generation() const {
  return Senders::queue(stream()).services().generation();
}

std::shared_ptr<Strand> Session::make_strand() const {
  return std::make_shared<Strand>(device().continuations());
}

Future<void> Session::new_strand_turn() const {
  Promise<void> promise(make_strand());
  Future<void> turn = Futures::of(promise);
  promise.settle({});
  return turn;
}

}  // namespace cuactor::detail::ir
