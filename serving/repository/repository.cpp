#include <algorithm>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/repository_state.hpp>

namespace cuactor {
namespace detail::serving {
namespace {

/// So that a name and a version fit into a label without being cut.
constexpr std::size_t longest_model_name = 100;

Result<void> check_model_source(const ModelSource& source) {
  const std::string& name = source.name;
  if (name.empty()) {
    return invalid("a model's name must not be empty");
  }
  if (name.size() > longest_model_name) {
    return invalid("the model name {} has {} bytes, but must have at most {}", printable(name),
                   name.size(), longest_model_name);
  }
  if (printable(name) != name || name.find_first_of("/\t\n") != std::string::npos) {
    std::string shown = printable(name);
    std::ranges::replace(shown, '\n', ' ');
    return invalid("the model name {} must be UTF-8, without control characters or '/'", shown);
  }
  if (source.version < 1) {
    return invalid("{}: version is {}, but must be at least 1", name, source.version);
  }
  if (source.file.empty() == !source.load) {
    return invalid("{}: needs either a file or a load function, but has {}", name,
                   source.load ? "both" : "neither");
  }
  return {};
}

/// Lists the version as loading, and appends the operation that is going to load it.
Future<void> prepare_load(const RepositoryState& state, ModelOperation::Kind kind,
                          ModelSource source, ModelOperations& operations) {
  const auto prepare = [&]() -> Result<Future<void>> {
    CUACTOR_TRY(state.usable());
    CUACTOR_TRY(check_model_source(source));
    RepositoryRecord& record = state.record();
    auto operation = std::make_shared<ModelOperation>(kind, ModelId{source.name, source.version},
                                                      record.continuations);
    operation->version = std::make_shared<ServedVersion>(source, record.continuations);
    operation->loader = std::make_shared<ModelLoader>(std::move(source));
    // Here and not in the actor, so that the version is listed when the call returns.
    CUACTOR_TRY(record.table.add(operation->version));
    record.watchers.notify();
    operations.push_back(operation);
    return Futures::of(operation->done);
  };
  const Result<Future<void>> prepared = prepare();
  return prepared ? *prepared : Futures::settled<void>(prepared.error());
}

Future<void> submit_load(const RepositoryState& state, ModelOperation::Kind kind,
                         ModelSource source) {
  ModelOperations operations;
  Future<void> done = prepare_load(state, kind, std::move(source), operations);
  state.submit(std::move(operations));
  return done;
}

Result<void> check_versions_of_one_model(const std::vector<ModelSource>& sources) {
  if (sources.empty()) {
    return invalid("swap_all needs at least one version");
  }
  for (const ModelSource& source : sources) {
    CUACTOR_TRY(check_model_source(source));
    if (source.name != sources.front().name) {
      return invalid("swap_all takes versions of one model, but got {} and {}",
                     sources.front().name, source.name);
    }
  }
  return {};
}

Result<Future<void>> submit_swap_all(const RepositoryState& state,
                                     std::vector<ModelSource> sources) {
  CUACTOR_TRY(state.usable());
  CUACTOR_TRY(check_versions_of_one_model(sources));
  const auto last =
      std::make_shared<ModelOperation>(ModelOperation::Kind::unload_others,
                                       ModelId{sources.front().name}, state.record().continuations);
  ModelOperations operations;
  for (ModelSource& source : sources) {
    last->kept.insert(source.version);
    last->loads.push_back(
        prepare_load(state, ModelOperation::Kind::load, std::move(source), operations));
  }
  Future<void> done = Futures::of(last->done);
  operations.push_back(last);
  state.submit(std::move(operations));
  return done;
}

std::vector<ModelStatus> statuses_in(std::vector<VersionReport> reports) {
  std::vector<ModelStatus> statuses;
  statuses.reserve(reports.size());
  for (VersionReport& report : reports) {
    statuses.push_back(std::move(report.status));
  }
  return statuses;
}

Result<VersionRef> version_for(const RepositoryState& state, const ModelId& model) {
  CUACTOR_TRY(state.usable());
  return state.record().table.route(model);
}

}  // namespace
}  // namespace detail::serving

std::string_view to_string(ModelState state) {
  switch (state) {
    case ModelState::loading:
      return "loading";
    case ModelState::ready:
      return "ready";
    case ModelState::restarting:
      return "restarting";
    case ModelState::unloading:
      return "unloading";
    case ModelState::failed:
      return "failed";
  }
  return "unknown";
}

Result<Repository> Repository::start(const RepositoryOptions& options) {
  auto state = std::make_shared<detail::serving::RepositoryState>(options);
  CUACTOR_TRY(state->start());
  return Repository(std::move(state));
}

Future<void> Repository::load(ModelSource source) const {
  return detail::serving::submit_load(*state_, detail::serving::ModelOperation::Kind::load,
                                      std::move(source));
}

Future<void> Repository::swap(ModelSource source) const {
  return detail::serving::submit_load(*state_, detail::serving::ModelOperation::Kind::swap,
                                      std::move(source));
}

Future<void> Repository::swap_all(std::vector<ModelSource> sources) const {
  const Result<Future<void>> done = detail::serving::submit_swap_all(*state_, std::move(sources));
  return done ? *done : detail::Futures::settled<void>(done.error());
}

Future<void> Repository::unload(ModelId model) const {
  using detail::serving::ModelOperation;
  if (const Result<void> usable = state_->usable(); !usable) {
    return detail::Futures::settled(usable);
  }
  auto operation = std::make_shared<ModelOperation>(ModelOperation::Kind::unload, std::move(model),
                                                    state_->record().continuations);
  Future<void> done = detail::Futures::of(operation->done);
  state_->submit({std::move(operation)});
  return done;
}

// A version closes only after the table has stopped naming it. So a run that finds it closed has
// raced with a switch, and a second look gives the successor.
ServedRun Repository::start_run(const ModelId& model, std::vector<ModelInput> inputs,
                                const SendOptions& options) const {
  for (;;) {
    const Result<detail::serving::VersionRef> version =
        detail::serving::version_for(*state_, model);
    if (!version) {
      return {.outputs = detail::Futures::settled<ModelOutputs>(version.error())};
    }
    if (auto outputs = (*version)->start_run(inputs, options)) {
      return {.version = (*version)->number(), .outputs = std::move(*outputs)};
    }
  }
}

Result<void> Repository::admits(const ModelId& model) const {
  const Result<detail::serving::VersionRef> version = detail::serving::version_for(*state_, model);
  CUACTOR_TRY(version);
  return (*version)->admits();
}

std::vector<ModelStatus> Repository::list() const {
  return state_->usable() ? detail::serving::statuses_in(state_->record().table.reports())
                          : std::vector<ModelStatus>{};
}

std::vector<ModelStatus> Repository::list(const std::string& name) const {
  return state_->usable() ? detail::serving::statuses_in(state_->record().table.reports(name))
                          : std::vector<ModelStatus>{};
}

Result<std::vector<VersionState>> Repository::states() const {
  CUACTOR_TRY(state_->usable());
  return state_->record().table.states();
}

Result<ModelStatus> Repository::status(const ModelId& model) const {
  CUACTOR_TRY(state_->usable());
  Result<detail::serving::VersionReport> report = state_->record().table.report(model);
  CUACTOR_TRY(report);
  return std::move(report->status);
}

Subscription Repository::watch(std::function<void()> watcher) const {
  return state_->usable() ? state_->record().watchers.add(std::move(watcher)) : Subscription{};
}

std::vector<Device> Repository::devices() const {
  return state_->usable() ? state_->record().slots.devices() : std::vector<Device>{};
}

void Repository::shutdown(const ShutdownOptions& options) const {
  state_->shutdown(options);
}

}  // namespace cuactor
