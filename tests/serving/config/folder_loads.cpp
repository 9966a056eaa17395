#include <string>
#include <vector>

#include "serving/config/stored_models.hpp"
#include "serving/test_models.hpp"

namespace cuactor::test::folder_loads_tests {
namespace {

std::string ready_versions(const Repository& repository) {
  std::string text;
  for (const ModelStatus& model : repository.list()) {
    text += model.state == ModelState::ready ? std::to_string(model.version) : "";
  }
  return text;
}

TEST_CASE("A load from the folders serves the chosen versions alone, or else keeps the old ones") {
  const Repository repository = Repository::start({.device = {.backend = Backend::mock}}).value();
  const ModelTree tree;
  for (const char* version : {"1", "2", "3"}) {
    tree.add(std::string("m/") + version + "/model.onnx", scaling_model(2).encoded());
  }
  const auto load_with = [&](const std::string& settings) {
    tree.add("m/cuactor.toml", settings);
    return tree.folders().load(repository, "m").get().has_value();
  };

  CHECK_FALSE(load_with("mistake"));
  CHECK(repository.status({"m"})->state == ModelState::failed);
  CHECK(load_with("versions = [1, 2]"));
  CHECK(ready_versions(repository) == "12");
  CHECK(repository.list().size() == 2);
  CHECK(load_with("versions = [2, 3]"));
  CHECK(ready_versions(repository) == "23");

  tree.add("m/4/model.onnx", "damaged");
  for (const char* settings : {"mistake", "", "versions = [3, 4]"}) {
    CHECK_FALSE(load_with(settings));
    CHECK(ready_versions(repository) == "23");
  }
  CHECK(load_with("versions = [1]"));
  CHECK(repository.list().size() == 1);

  // A load that is still under way takes nothing from a later one.
  tree.add("m/cuactor.toml", "versions = [1, 2]");
  const StoredModel earlier = tree.folders().find("m").value();
  tree.add("m/cuactor.toml", "versions = [3]");
  const StoredModel later = tree.folders().find("m").value();
  const Future<void> overtaken = tree.folders().load(repository, earlier);
  CHECK(tree.folders().load(repository, later).get());
  CHECK(overtaken.get());
  CHECK(ready_versions(repository) == "3");
  CHECK(tree.folders().load(repository, "other").get().error().code == ErrorCode::not_found);
}

}  // namespace
}  // namespace cuactor::test::folder_loads_tests
