#include <numeric>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>

#include "kernels/indexing/index_cases.hpp"
#include "support/restarts.hpp"

namespace cuactor::test::index_status_tests {
namespace {

using Found = std::vector<std::optional<BadIndex>>;

Future<void> look_up(const Sender& sender, const Tensor<std::int64_t>& status, std::int64_t index,
                     std::int64_t axis_size) {
  return sender.send(Gather<float>{sender.zeros<float>({axis_size}),
                                   filled<std::int64_t>(sender, {}, static_cast<double>(index)),
                                   sender.uninitialized<float>({}), status});
}

TEST_CASE_METHOD(Indexing, "A status keeps a bad index until it is checked", "[device][indexing]") {
  check_none_reported();
  check_success(look_up(gpu, status, 50000, 49152).get());
  look_up(gpu, status, 3, 4);
  look_up(gpu, status, 70000, 4);
  CHECK(check_indices(gpu, status).get().error().message ==
        "index 50000 is outside an axis of size 49152");
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A status names the largest of many bad indices", "[device][indexing]") {
  std::vector<std::int64_t> values(20000);
  std::iota(values.rbegin(), values.rend(), 0);
  static_cast<void>(gpu.compute(
      Gather<float>{.x = gpu.zeros<float>({7}), .indices = indices(values), .status = status}));
  check_reported(19999, 7);
}

TEST_CASE_METHOD(Indexing, "A status pairs an index with its own axis when two axes race",
                 "[device][indexing]") {
  const Tensor<std::int64_t> pairs = indices({30, 0, 0, 50}).expand({5000, 4});
  const Tensor<std::int64_t> packed = gpu.compute(Copy<std::int64_t>{pairs});
  static_cast<void>(gpu.compute(GatherND<float>{
      .x = gpu.zeros<float>({3, 5}), .indices = packed.reshape({-1, 2}), .status = status}));
  const Found found = take_bad_indices(gpu, status).get().value();
  CHECK((found == Found{BadIndex{30, 3}} || found == Found{BadIndex{50, 5}}));
}

TEST_CASE_METHOD(Indexing, "A failed request neither spoils nor clears a shared status",
                 "[device][indexing]") {
  const Tensor<float> x = gpu.zeros<float>({2});
  const Tensor<float> marked = gpu.zeros<float>({3});
  look_up(gpu, status, 9, 2);
  refused(Gather<float>{x, indices({0}), marked, status}, "y has shape [3]");
  check_success(look_up(gpu, status, 1, 2).get());
  check_error(gpu.send(Gather<float>{marked, indices({0, 1}), x, status}).get(),
              ErrorCode::dependency_failed);
  check_reported(9, 2);
  check_none_reported();
}

TEST_CASE_METHOD(Indexing, "A check waits for the requests of every stream", "[device][indexing]") {
  look_up(gpu.dedicated_stream(), status, -3, 2);
  check_reported(-3, 2);
}

TEST_CASE_METHOD(Indexing, "Many statuses come in one download", "[device][indexing]") {
  const Tensor<std::int64_t> statuses = index_statuses(gpu, 3);
  const auto look_up_twice = [&] {
    look_up(gpu, statuses.slice(0, 1, 2), 4, 4);
    look_up(gpu, statuses.slice(0, 2, 3), 0, 0);
  };
  look_up_twice();
  CHECK(take_bad_indices(gpu, statuses).get().value() ==
        Found{std::nullopt, BadIndex{4, 4}, BadIndex{0, 0}});
  CHECK(take_bad_indices(gpu, statuses).get().value() == Found(3));
  look_up_twice();
  check_error(check_indices(gpu, statuses).get(), ErrorCode::invalid_argument, "size 4 (status 1)");
  check_success(check_indices(gpu, index_statuses(gpu, 0)).get());
}

TEST_CASE_METHOD(Indexing, "A kept status is clear after a restart", "[device][indexing]") {
  const Tensor<std::int64_t> lost = index_status(gpu);
  gpu.keep(status).value();
  check_success(look_up(gpu, status, 9, 2).get());
  restart(gpu);
  CHECK(read(gpu, status) == std::vector<std::int64_t>{0, 0});
  look_up(gpu, status, 5, 3);
  check_reported(5, 3);
  check_error(check_indices(gpu, lost).get(), ErrorCode::stale_handle);
}

TEST_CASE_METHOD(Indexing, "A graph can download a status, but not check it",
                 "[device][indexing]") {
  const auto checks = [&](const Recorder& to) { static_cast<void>(check_indices(to, status)); };
  check_error(gpu.record_graph(checks).get(), ErrorCode::unsupported, "it cannot be recorded");

  const auto downloads = [&](const Recorder& to) {
    const Tensor<std::int64_t> own = index_status(to);
    look_up(to, own, 6, 6);
    static_cast<void>(to.download(own));
  };
  const Replay replay = gpu.send(gpu.record_graph(downloads).get().value()).get().value();
  CHECK(bad_indices_in(replay.download<std::int64_t>().value()) == Found{BadIndex{6, 6}});
}

TEST_CASE_METHOD(Indexing, "What is no status cannot be checked", "[device][indexing]") {
  const auto refused_check = [&](const Tensor<std::int64_t>& tensor, std::string_view reason) {
    check_error(check_indices(gpu, tensor).get(), ErrorCode::invalid_argument, reason);
  };
  refused_check({}, "check_indices: status is not set");
  refused_check(indices({0, 0, 0}), "status has shape [3]");
  refused_check(index_statuses(gpu, -1), "count is -1");
}

}  // namespace
}  // namespace cuactor::test::index_status_tests
