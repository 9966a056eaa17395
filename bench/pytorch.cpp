#include <cstdlib>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "pytorch.hpp"

namespace cuactor::bench {

// The build tree and a bundle both have the script there.
std::filesystem::path PyTorch::folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "bench";
}

std::unique_ptr<Child> PyTorch::run_script(const std::string& command,
                                           const std::string& argument) const {
  const std::filesystem::path script = folder() / "pytorch.py";
  return std::make_unique<Child>([&](Line line) {
    dup2(line.socket, STDIN_FILENO);
    dup2(line.socket, STDOUT_FILENO);
    setenv("TORCHINDUCTOR_CACHE_DIR", std::filesystem::absolute(cache).c_str(), 1);
    execlp(python.c_str(), python.c_str(), script.c_str(), command.c_str(), argument.c_str(),
           nullptr);
    line.write(python + " could not be started");
  });
}

void PyTorch::adopt_cudnn(char** arguments) const {
  const std::string libraries = run_script("cudnn-folder")->line().read().value_or("");
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  const std::string path = variable == nullptr ? "" : variable;
  if (!path.starts_with(libraries) && std::filesystem::is_directory(libraries)) {
    setenv("LD_LIBRARY_PATH", (path.empty() ? libraries : libraries + ":" + path).c_str(), 1);
    execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), arguments);
  }
}

void PyTorch::start(const std::set<std::string>& workloads, const std::set<std::string>& models) {
  for (const std::string& workload : workloads) {
    processes_[workload] = run_script(workload);
  }
  for (const std::string& model : models) {
    exporters_[model] = run_script("export", folder_of(model));
  }
}

void PyTorch::await_start() {
  for (const auto& [model, process] : std::exchange(exporters_, {})) {
    export_answers_[model] = process->line().read();
    if (!can_export(model)) {
      fmt::print(stderr, "{} cannot be exported, so its rows are left out: {}\n", model,
                 *export_answers_[model]);
    }
  }
  for (auto& [workload, process] : std::exchange(processes_, {})) {
    const std::string answer = process->line().read().value_or("pytorch.py failed");
    if (answer.starts_with("ready ")) {
      std::istringstream(answer.substr(answer.find(' '))) >> version_ >> cudnn_version_;
      processes_[workload] = std::move(process);
    } else {
      fmt::print(stderr, "{} has no PyTorch baseline, so cuactor is timed alone: {}\n", workload,
                 answer);
    }
  }
}

bool PyTorch::can_export(const std::string& model) const {
  return export_answers_.at(model).value_or("done") == "done";
}

std::filesystem::path PyTorch::exported(const std::string& model) const {
  if (export_answers_.at(model) != "done") {
    throw std::runtime_error("pytorch.py failed to export " + model);
  }
  return folder_of(model);
}

std::filesystem::path PyTorch::folder_of(const std::string& model) const {
  return std::filesystem::absolute(cache) / "exports" / model;
}

double PyTorch::time(const std::string& workload, int calls) const {
  if (const auto found = processes_.find(workload); found != processes_.end()) {
    const Line& line = found->second->line();
    line.write(std::to_string(calls));
    if (const std::optional<std::string> answer = line.read()) {
      return std::stod(*answer);
    }
  }
  return std::numeric_limits<double>::quiet_NaN();
}

}  // namespace cuactor::bench
