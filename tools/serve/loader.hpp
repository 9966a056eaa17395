#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/serving.hpp>

#include "signals.hpp"

namespace serve {

/// Loads the models of the folders, and reports on each. It remembers what it has loaded, so that
/// a later round takes only what has changed.
class Loader {
 public:
  Loader(const cuactor::Repository& repository, cuactor::ModelFolders folders)
      : repository_(repository), folders_(std::move(folders)) {}

  /// The repository lists them on return, so a server that starts next is not ready too early.
  void begin(const std::vector<cuactor::StoredModel>& models);
  /// Waits for those that have begun, unless a signal asks to stop. Gives the number that failed.
  std::size_t finish(Signals& signals);

 private:
  struct Load {
    std::string name{};
    std::string revision{};
    cuactor::Future<void> done{};
  };

  cuactor::Repository repository_;
  cuactor::ModelFolders folders_;
  std::vector<Load> loads_;
  /// By name.
  std::map<std::string, std::string> revisions_;
};

}  // namespace serve
