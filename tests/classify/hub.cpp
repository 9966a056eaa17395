// Finds models through a stand-in for the hub's client.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/hub.hpp"
#include "samples.hpp"

namespace classify::test::hub_tests {
namespace {

namespace fs = std::filesystem;
using examples::Hub;
using examples::index_file;
using examples::weights_file;

fs::path find(const std::string& model, const Hub& hub) {
  return examples::find_model(model, {"config.json", examples::if_present("extra.json")}, hub);
}

/// A hub whose client is this shell script. A client that does not exist comes before it.
Hub hub_with_client(const Scratch& scratch, const std::string& script) {
  const fs::path client = scratch.write("hf", "#!/bin/sh\n" + script);
  fs::permissions(client, fs::perms::owner_all);
  return {.cache = scratch.path() / "cache", .clients = {scratch.path() / "absent", client}};
}

/// A hub whose model owner/net has the files in the folder "remote".
Hub hub_with_model(const Scratch& scratch) {
  scratch.write("remote/config.json", "{}");
  return hub_with_client(scratch, R"(echo "$@" >> "$0.calls"
      mkdir -p "$4/models--owner--net" && cd "$4/models--owner--net" || exit
      mkdir -p refs snapshots/abc && printf abc > refs/main && shift 4
      for file; do cp "${0%/*}/remote/$file" snapshots/abc 2> /dev/null; done; true)");
}

std::string call_for(const Hub& hub, const std::string& more_files = "") {
  return "download owner/net --cache-dir " + hub.cache.string() +
         " config.json extra.json model.safetensors model.safetensors.index.json" + more_files +
         '\n';
}

TEST_CASE("A name is downloaded once, and from then on comes from the cache") {
  const Scratch scratch;
  const Hub hub = hub_with_model(scratch);
  scratch.write("remote/model.safetensors", "x");
  const bool has_extra = GENERATE(false, true);
  if (has_extra) {
    scratch.write("remote/extra.json", "{}");
  }
  const fs::path snapshot = hub.cache / "models--owner--net/snapshots/abc";
  CHECK(find("owner/net", hub) == snapshot);
  CHECK(find("owner/net", hub) == snapshot);
  CHECK(exists(snapshot / "extra.json") == has_extra);
  CHECK(contents(scratch.path() / "hf.calls") == call_for(hub));

  fs::remove(snapshot / weights_file);
  CHECK(find("owner/net", hub) == snapshot);
  CHECK(contents(scratch.path() / "hf.calls") == call_for(hub) + call_for(hub));
}

TEST_CASE("A sharded model's index is downloaded, and then the shards that it names") {
  const Scratch scratch;
  const Hub hub = hub_with_model(scratch);
  scratch.write(std::string("remote/") + index_file,
                R"({"weight_map": {"a": "two", "b": "one", "c": "two"}})");
  scratch.write("remote/one", "x");
  check_refused([&] { find("owner/net", hub); }, "owner/net: ", "gave no two");
  CHECK(contents(scratch.path() / "hf.calls") == call_for(hub) + call_for(hub, " one two"));

  scratch.write("remote/two", "x");
  const fs::path snapshot = find("owner/net", hub);
  CHECK(exists(snapshot / "two"));
  fs::remove(scratch.path() / "hf.calls");
  CHECK(find("owner/net", hub) == snapshot);
  CHECK(!exists(scratch.path() / "hf.calls"));
}

TEST_CASE("Only plain names of shards reach the client") {
  for (const std::string shard : {"--help", "../one", "/one", "*"}) {
    const Scratch scratch;
    const Hub hub = hub_with_model(scratch);
    scratch.write(std::string("remote/") + index_file, R"({"weight_map":{"a":")" + shard + "\"}}");
    check_refused([&] { find("owner/net", hub); }, hub.cache, "must be the name of a file");
    CHECK(contents(scratch.path() / "hf.calls") == call_for(hub));
  }
}

TEST_CASE("A folder needs no client, and a model that cannot be had says why") {
  const Scratch scratch;
  const Hub no_client{.cache = scratch.path(), .clients = {scratch.path() / "absent"}};
  CHECK(find(scratch.path(), no_client) == scratch.path());

  const auto check = [](const std::string& model, const Hub& hub, std::string_view cause) {
    check_refused([&] { find(model, hub); }, model + ": ", cause);
  };
  check("owner/net", no_client, "pip install huggingface_hub");
  check("owner/net", hub_with_client(scratch, "exit 3"), "exited with status 3");
  check("owner/net", hub_with_client(scratch, "kill $$"), "was ended by signal 15");
  check("owner/net", hub_with_client(scratch, "exit 0"), "gave no config.json");
  check("owner/net", hub_with_model(scratch), "gave no model.safetensors and no shards");
  check(scratch.write(weights_file, "x"), no_client, "is a file, but a model is a folder");
  for (const char* name : {"", "--help", "./absent", "/absent", "a/b/c", "my model", "a/.."}) {
    check(name, no_client, "is neither a folder");
  }
}

}  // namespace
}  // namespace classify::test::hub_tests
