#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/protocol/endpoints.hpp>
#include <cuactor/serving/protocol/messages.hpp>

namespace cuactor::detail::serving {
namespace {

Result<ModelId> model_id(const std::string& model, const std::string& version) {
  if (version.empty()) {
    return ModelId{model};
  }
  std::int64_t number = 0;
  const char* end = version.data() + version.size();
  if (const auto [rest, error] = std::from_chars(version.data(), end, number);
      error != std::errc() || rest != end) {
    return failure(ErrorCode::not_found, "the model {} has no version {}; versions are numbers",
                   printable(model), printable(version));
  }
  return ModelId{model, number};
}

bool has_loaded(ModelState state) {
  return state == ModelState::ready || state == ModelState::restarting;
}

Result<ModelStatus> loaded_model(const Repository& repository, const std::string& model,
                                 const std::string& version) {
  const Result<ModelId> id = model_id(model, version);
  CUACTOR_TRY(id);
  Result<ModelStatus> status = repository.status(*id);
  if (status && !has_loaded(status->state)) {
    return failure(ErrorCode::unavailable, "the model {} is not ready: its state is {}{}{}",
                   printable(model), to_string(status->state), status->error ? ": " : "",
                   status->error ? status->error->message : "");
  }
  return status;
}

Result<void> check_model_control(const ServerOptions& options, const std::string& repository) {
  if (!options.allow_model_control) {
    return failure(ErrorCode::permission_denied,
                   "this server does not allow loading and unloading over the network");
  }
  if (!repository.empty()) {
    return invalid("repository_name is {}, but must be empty", printable(repository));
  }
  return {};
}

/// Calls `function` on a thread that may wait for the disk.
template <class Function>
auto on_continuation_thread(Function function) {
  return Futures::settled<void>({}).then(
      [function = std::move(function)](const Result<void>& /*now*/) { return function(); });
}

/// Before the run, so that a mistaken name costs the device nothing.
Result<void> check_outputs(const Repository& repository, const ModelId& id,
                           const std::vector<std::string>& wanted) {
  const Result<ModelStatus> model = repository.status(id);
  if (!model || !has_loaded(model->state)) {
    return {};  // The run is going to say why.
  }
  std::vector<std::string> names;
  for (const TensorInfo& output : model->outputs) {
    names.push_back(output.name);
  }
  std::set<std::size_t> seen;
  return guarded([&]() -> Result<void> {
    for (const std::string& name : wanted) {
      if (!seen.insert(find_output(names, name)).second) {
        return invalid("the output {} is asked for twice", printable(name));
      }
    }
    return {};
  });
}

ModelOutputs chosen_outputs(ModelOutputs all, std::vector<std::string> wanted) {
  if (wanted.empty()) {
    return all;
  }
  std::vector<HostArray> arrays;
  arrays.reserve(wanted.size());
  for (const std::string& name : wanted) {
    arrays.push_back(all[name]);
  }
  return {std::move(wanted), std::move(arrays)};
}

}  // namespace

Endpoints::Endpoints(const Repository& repository, ServerOptions options)
    : repository_(repository), options_(std::move(options)) {}

bool Endpoints::is_ready() const {
  const Result<std::vector<VersionState>> versions = repository_.states();
  if (is_draining_ || !versions) {
    return false;
  }
  std::map<std::string_view, bool> can_answer;
  for (const VersionState& version : *versions) {
    if (has_loaded(version.state)) {  // They ascend, so the newest has the last word.
      can_answer[version.name] = version.state == ModelState::ready;
    } else if (version.state != ModelState::unloading && version.listed_since <= started_) {
      can_answer.emplace(version.name, false);
    }
  }
  return (!can_answer.empty() || options_.allow_model_control) &&
         std::ranges::all_of(can_answer, [](const auto& model) { return model.second; });
}

bool Endpoints::is_ready(const std::string& model, const std::string& version) const {
  const Result<ModelStatus> status = loaded_model(repository_, model, version);
  return !is_draining_ && status && status->state == ModelState::ready;
}

inference::ServerMetadataResponse Endpoints::server_metadata() {
  inference::ServerMetadataResponse message;
  message.set_name("cuactor");
  message.set_version(CUACTOR_VERSION);
  for (const char* extension :
       {"binary_tensor_data", "model_configuration", "model_repository", "statistics"}) {
    message.add_extensions(extension);
  }
  return message;
}

Result<inference::ModelMetadataResponse> Endpoints::model_metadata(
    const std::string& model, const std::string& version) const {
  const Result<ModelStatus> status = loaded_model(repository_, model, version);
  CUACTOR_TRY(status);
  inference::ModelMetadataResponse message = metadata_message(*status);
  for (const ModelStatus& other : repository_.list(model)) {
    if (has_loaded(other.state) && (version.empty() || other.version == status->version)) {
      message.add_versions(std::to_string(other.version));
    }
  }
  return message;
}

Result<inference::ModelConfigResponse> Endpoints::model_config(const std::string& model,
                                                               const std::string& version) const {
  const Result<ModelStatus> status = loaded_model(repository_, model, version);
  CUACTOR_TRY(status);
  inference::ModelConfigResponse message;
  *message.mutable_config() = config_message(*status);
  return message;
}

Result<inference::ModelStatisticsResponse> Endpoints::statistics(const std::string& model,
                                                                 const std::string& version) const {
  std::optional<std::int64_t> only;
  if (!model.empty()) {
    const Result<ModelStatus> status = loaded_model(repository_, model, version);
    CUACTOR_TRY(status);
    only = version.empty() ? std::nullopt : std::optional(status->version);
  }
  inference::ModelStatisticsResponse message;
  for (const ModelStatus& each : model.empty() ? repository_.list() : repository_.list(model)) {
    if (has_loaded(each.state) && each.version == only.value_or(each.version)) {
      *message.add_model_stats() = statistics_message(each);
    }
  }
  return message;
}

Future<inference::RepositoryIndexResponse> Endpoints::index(bool only_ready) const {
  return on_continuation_thread([only_ready, repository = repository_, folders = options_.folders] {
    inference::RepositoryIndexResponse message;
    std::set<std::string> listed;
    for (const ModelStatus& model : repository.list()) {
      listed.insert(model.name);
      if (!only_ready || model.state == ModelState::ready) {
        *message.add_models() = index_message(model);
      }
    }
    if (only_ready) {
      return message;
    }
    // A folder that has gone must not hide the models that are still serving.
    const Result<std::vector<StoredModel>> stored = folders.scan();
    for (const StoredModel& model : stored ? *stored : std::vector<StoredModel>{}) {
      if (!listed.contains(model.name)) {
        auto* entry = message.add_models();
        entry->set_name(printable_message(model.name));
        entry->set_state("UNAVAILABLE");
        entry->set_reason(model.error ? printable_message(model.error->message) : "unloaded");
      }
    }
    return message;
  });
}

Future<void> Endpoints::load(const inference::RepositoryModelLoadRequest& request) const {
  if (Result<void> allowed = check_model_control(options_, request.repository_name()); !allowed) {
    return Futures::settled(std::move(allowed));
  }
  if (!request.parameters().empty()) {
    return Futures::settled<void>(
        invalid("a model is loaded from the server's folders alone, without the parameter {}",
                printable(request.parameters().begin()->first)));
  }
  return on_continuation_thread(
      [name = request.model_name(), repository = repository_, folders = options_.folders] {
        return folders.load(repository, name);
      });
}

Future<void> Endpoints::unload(const inference::RepositoryModelUnloadRequest& request) const {
  if (Result<void> allowed = check_model_control(options_, request.repository_name()); !allowed) {
    return Futures::settled(std::move(allowed));
  }
  return repository_.unload({request.model_name()})
      .then(
          [name = request.model_name(), folders = options_.folders](const Result<void>& unloaded) {
            // Callers unload to be sure, also a model that is only on disk.
            const bool was_not_loaded = !unloaded && unloaded.error().code == ErrorCode::not_found;
            return was_not_loaded && folders.find(name) ? Result<void>{} : unloaded;
          });
}

Result<void> Endpoints::admits(const std::string& model, const std::string& version) const {
  const Result<ModelId> id = model_id(model, version);
  return id ? repository_.admits(*id) : id.error();
}

Future<InferResponse> Endpoints::infer(InferRequest request, SendOptions options) const {
  Result<ModelId> id = model_id(request.model, request.version);
  if (id && !request.outputs.empty()) {
    if (const Result<void> checked = check_outputs(repository_, *id, request.outputs); !checked) {
      id = checked.error();
    }
  }
  if (!id) {
    return Futures::settled<InferResponse>(id.error());
  }
  if (request.timeout && request.timeout->count() > 0) {  // To Triton's clients, zero is none.
    options.deadline = std::min(options.deadline.value_or(Clock::time_point::max()),
                                deadline_after(*request.timeout));
  }
  ServedRun run = repository_.start_run(*id, std::move(request.inputs), options);
  Promise<InferResponse> promise(Futures::shared_state(run.outputs)->strand());
  Future<InferResponse> answer = Futures::of(promise);
  // Not `then`, which would cost each request one more change of threads.
  Futures::observe(
      std::move(run.outputs), [promise = std::move(promise), version = run.version,
                               request = std::move(request)](Result<ModelOutputs> outputs) mutable {
        promise.settle(guarded([&]() -> Result<InferResponse> {
          CUACTOR_TRY(outputs);
          return InferResponse{std::move(request.model), version, std::move(request.id),
                               chosen_outputs(std::move(*outputs), std::move(request.outputs))};
        }));
      });
  return answer;
}

}  // namespace cuactor::detail::serving
