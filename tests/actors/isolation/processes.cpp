// How workers start and end.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <cuactor/actors/isolation/worker_source.hpp>
#include <cuactor/base/sanitizers.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/code/code.hpp>

#include "actors/isolation/fakes.hpp"
#include "support/child.hpp"
#include "support/processes.hpp"
#include "support/streams.hpp"
#include "support/worker.hpp"

namespace cuactor::test::processes_tests {
namespace {

using namespace std::chrono_literals;
using detail::Context;
using detail::WorkerSource;
using Case = std::pair<const char*, const char*>;

/// Also as a zombie.
bool exists(int process) {
  return kill(process, 0) == 0;
}

std::size_t entries_in(const char* folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

/// A source of workers, without a device on top.
struct Source {
  explicit Source(const DeviceOptions& options = isolated())
      : source(WorkerSource::make({.backend = options.backend, .pinned_limit = 1U << 30U},
                                  options.isolation, detail::Log({}))) {}

  [[nodiscard]] Result<std::shared_ptr<Context>> open() {
    return source->open([this](const Error& cause) {
      if (++losses == 1) {
        first_loss.set_value(cause);
      }
    });
  }
  Result<void> loss() {
    std::future<Error> cause = first_loss.get_future();
    return cause.wait_for(patience) == std::future_status::ready ? cause.get() : Result<void>{};
  }

  std::atomic<int> losses{0};
  std::promise<Error> first_loss;
  std::unique_ptr<WorkerSource> source;
};

/// Copies the first kibibyte of `pinned` to the second, by way of the device.
Result<void> round_trip(Context& context, const detail::Memory& pinned) {
  const auto stream = context.make_stream(Priority::normal);
  CUACTOR_TRY(stream);
  const Result<detail::Memory> memory = context.memory().allocate(1024, **stream);
  CUACTOR_TRY(memory);
  CUACTOR_TRY((*stream)->copy(memory->get(), pinned.get(), 1024));
  CUACTOR_TRY((*stream)->copy(static_cast<char*>(pinned.get()) + 1024, memory->get(), 1024));
  return (*stream)->synchronize();
}

Result<void> round_trip(Context& context) {
  return round_trip(context, context.pinned().allocate(2048).value());
}

TEST_CASE("A worker that is missing or is none is refused by name", "[isolation]") {
  const FakeWorker chatty("chatty");
  const std::string plain_file = chatty.folder() / "notes";
  std::ofstream(plain_file) << "no program\n";
  const auto open = [](const std::string& worker) {
    return Runtime().open(isolated({.isolation = {.worker = worker}}));
  };
  constexpr ErrorCode code = ErrorCode::invalid_argument;
  check_error(open(chatty.folder() / "absent"), code, "absent cannot be started: No such file");
  check_error(open(plain_file), code, "notes cannot be started: Permission denied");
  check_error(open("/bin/false"), code, "/bin/false exited with status 1 before it said hello");
  check_error(open(chatty.options().isolation.worker), code, "chatty is no cuactor worker");
}

TEST_CASE("A worker from another build is refused", "[isolation]") {
  const auto [name, text] = GENERATE(Case{"other-version", "is of cuactor 0.0.1"},
                                     Case{"other-layout", "(protocol other)"});
  check_error(Runtime().open(FakeWorker(name).options()), ErrorCode::unsupported, text);
}

TEST_CASE("A worker that never says hello is given up at the hang limit, or at close",
          "[isolation]") {
  const FakeWorker mute("mute");
  DeviceOptions options = mute.options();
  Source patient(options);
  auto waiting = std::async(std::launch::async, [&] { return patient.open(); });

  options.isolation.hang_limit = 100ms;
  check_error(Runtime().open(options), ErrorCode::device_lost, "had not said hello after 100 ms");
  patient.source->close();
  check_error(waiting.get(), ErrorCode::shut_down);
}

TEST_CASE("A worker that compiles PTX says so, and may pass the hang limit", "[isolation]") {
  const FakeWorker slow("compiles-ptx");
  DeviceOptions options = slow.options();
  options.isolation.hang_limit = 1500ms;
  std::ostringstream log;
  const auto logger = std::make_shared<spdlog::logger>(
      "start", std::make_shared<spdlog::sinks::ostream_sink_mt>(log));
  CHECK(Runtime({.logger = logger}).open(options));
  CHECK(log.str().find("[warning] the driver compiles PTX") != std::string::npos);
}

TEST_CASE("An error in opening the worker's device comes back as it is", "[device][isolation]") {
  check_error(Runtime().open(isolated({.ordinal = 99})), ErrorCode::invalid_argument,
              "ordinal is 99, but there");
}

TEST_CASE("A damaged message ends its worker, and says how", "[isolation]") {
  const auto [name, text] = GENERATE(
      Case{"cut-off", "exited with status 5, and its last message is cut off"},
      Case{"flipped-bit", "fails its checksum"}, Case{"flipped-size", "begin no message"},
      Case{"oversized", "16777216 are the most"}, Case{"short", "ends too early"},
      Case{"long", "bytes left over"}, Case{"unknown-kind", "of an unknown kind"},
      Case{"huge-count", "more items than it holds"}, Case{"unknown-code", "unknown error code"},
      Case{"unknown-stream", "never asked for"}, Case{"early-progress", "never asked for"},
      Case{"unknown-call", "an answer to no call"}, Case{"second-hello", "a second hello"},
      Case{"late-notice", "a notice of a slow start at the wrong time"},
      Case{"unknown-end", "a stream that it does not have"},
      Case{"odd-address", "does not fit an allocation"},
      Case{"wrong-answer", "does not fit an allocation"},
      Case{"cut-off-and-silent", "had left a message cut off after 1000 ms"});
  INFO(name);
  const FakeWorker fake(name);
  DeviceOptions options = fake.options();
  if (std::string_view(name).ends_with("silent")) {
    options.isolation.hang_limit = 1s;
  }
  Source workers(options);
  const std::shared_ptr<Context> context = workers.open().value();
  const int process = context->worker()->process_id();
  check_error(round_trip(*context), ErrorCode::device_lost, text);
  CHECK_FALSE(exists(process));
  check_error(workers.loss(), ErrorCode::device_lost, text);
}

TEST_CASE("Garbage in a stream's port ends the worker", "[isolation]") {
  const FakeWorker fake("scribbles");
  Source workers(fake.options());
  const std::shared_ptr<Context> context = workers.open().value();
  const auto stream = context->make_stream(Priority::normal).value();
  const auto event = context->make_event().value();
  REQUIRE(stream->record(*event));
  REQUIRE(stream->synchronize());
  REQUIRE(eventually([&] { return !event->query(); }));
  check_error(event->query(), ErrorCode::device_lost, "progress that was never asked for");
}

TEST_CASE("Batches keep their order, whether they take the port or the socket",
          "[device][isolation]") {
  constexpr std::size_t batches = 60;
  const bool is_stopped = GENERATE(false, true);  // Then the port fills up.
  Source workers;
  const std::shared_ptr<Context> context = workers.open().value();
  const auto stream = context->make_stream(Priority::normal).value();
  const auto event = context->make_event().value();
  const detail::Memory pinned = context->pinned().allocate(batches + 1).value();
  const detail::Memory relay = context->memory().allocate(1, *stream).value();
  auto* bytes = static_cast<char*>(pinned.get());
  REQUIRE(stream->zero(relay.get(), 1));
  REQUIRE(stream->copy(bytes + batches, relay.get(), 1));
  REQUIRE(stream->synchronize());
  std::fill_n(bytes, batches, 0);
  bytes[0] = 42;

  const int process = context->worker()->process_id();
  kill(process, is_stopped ? SIGSTOP : 0);
  // Each batch hands the byte on by one place, and every third is too long for a slot.
  for (std::size_t batch = 0; batch < batches; ++batch) {
    for (int repeat = 0; repeat < (batch % 3 == 1 ? 100 : 1); ++repeat) {
      stream->copy(relay.get(), bytes + batch, 1).value();
    }
    stream->copy(bytes + batch + 1, relay.get(), 1).value();
    stream->record(*event).value();
  }
  kill(process, SIGCONT);
  REQUIRE(eventually([&] { return event->query().value(); }));
  CHECK(bytes[batches] == 42);
}

TEST_CASE("An idle worker uses no CPU", "[isolation]") {
  const Streams s(isolated());
  CHECK(holds_only(s.a, filled<float>(s.a, {16}, 1), 1.0F));
  clockid_t clock{};
  REQUIRE(clock_getcpuclockid(s.gpu.health().worker_process, &clock) == 0);
  const auto used = [&] {
    timespec time{};
    REQUIRE(clock_gettime(clock, &time) == 0);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  CHECK(eventually([&] {
    const auto before = used();
    std::this_thread::sleep_for(100ms);
    return used() - before < 1ms;
  }));
}

TEST_CASE("A fault fails what follows it, however its report fares", "[device][isolation]") {
  const auto [name, text] = GENERATE(
      Case{"honest", "fault"}, Case{"fault-lost", "exited with status 3"},
      Case{"fault-without-status", "work failed in the worker"}, Case{"fault-late", "fault"});
  INFO(name);
  const FakeWorker fake(name);
  const Streams s(fake.options());
  const int process = s.gpu.health().worker_process;
  const auto x = filled<float>(s.a, {16}, 1);
  CHECK(holds_only(s.a, x, 1.0F));
  Gate gate(s.gpu, s.a);
  const Future<void> faulted = fault(s.a);
  const auto download = s.a.download(x);
  gate.open();
  REQUIRE(download.wait_for(2s));
  CHECK_FALSE(exists(process));
  const bool names_cause = backend() == Backend::mock || std::string_view(text) != "fault";
  check_error(faulted.get(), ErrorCode::device_lost, names_cause ? text : "illegal memory access");
  check_error(download.get(), ErrorCode::device_lost);
}

TEST_CASE("A kernel's first launch may fail alone, and a later one ends the worker",
          "[isolation]") {
  const Streams s(isolated());
  const auto x = s.a.zeros<float>({4});
  check_error(add_one(s.a, x, -1).get(), ErrorCode::device_error, "a block has no threads");
  CHECK(succeeds(add_one(s.a, s.a.zeros<float>({4}))));
  check_error(add_one(s.a, s.a.zeros<float>({4}), -1).get(), ErrorCode::device_lost,
              "work failed in the worker: a block has no threads");
}

TEST_CASE("Of two isolated devices, one carries on when the other is killed",
          "[device][isolation]") {
  const Streams doomed(isolated());
  const Streams spared(isolated());
  const auto x = filled<float>(spared.a, {16}, 1);
  const Gate gate(doomed.gpu, doomed.a);
  const Future<void> behind = doomed.a.synchronize();
  REQUIRE(doomed.gpu.health().worker_process > 0);
  kill(doomed.gpu.health().worker_process, SIGKILL);
  REQUIRE(behind.wait_for(2s));
  check_error(gate.passed().get(), ErrorCode::device_lost, "was ended by signal 9");
  add_one(spared.a, x);
  CHECK(holds_only(spared.a, x, 2.0F));
}

TEST_CASE("A call that takes longer than the hang limit ends the worker", "[isolation]") {
  Source workers(isolated({.isolation = {.hang_limit = 1s}}));
  const std::shared_ptr<Context> context = workers.open().value();
  const int process = context->worker()->process_id();
  kill(process, SIGSTOP);
  // More than the socket holds, which must not block the caller for good.
  detail::Code code{.image = std::string(std::size_t{4} << 20U, 'x')};
  check_error(context->load(code), ErrorCode::device_lost,
              "a module's load took more than 1000 ms");
  CHECK_FALSE(exists(process));
}

TEST_CASE("The loss of an idle worker is told once, and pinned memory serves the next",
          "[device][isolation]") {
  const bool interrupted = GENERATE(false, true);
  Source workers(isolated({.isolation = {.standby = interrupted}}));
  const std::shared_ptr<Context> first = workers.open().value();
  const detail::Memory pinned = first->pinned().allocate(2048).value();
  CHECK(round_trip(*first, pinned));
  const int process = first->worker()->process_id();
  if (interrupted) {
    first->worker()->interrupt({ErrorCode::device_lost, "on purpose"});
  } else {
    kill(process, SIGKILL);
  }
  const char* text = interrupted ? "on purpose" : "signal 9";
  check_error(workers.loss(), ErrorCode::device_lost, text);
  CHECK_FALSE(exists(process));
  check_error(round_trip(*first, pinned), ErrorCode::device_lost, text);

  const std::shared_ptr<Context> second = workers.open().value();
  CHECK(&second->pinned() == &first->pinned());
  auto* bytes = static_cast<char*>(pinned.get());
  bytes[5] = 42;
  CHECK(round_trip(*second, pinned));
  CHECK(bytes[1024 + 5] == 42);
  workers.source->close();
  CHECK(workers.losses == 1);
}

TEST_CASE("Nothing reaches a worker that is being ended", "[isolation]") {
  // The worker dies soon after the interruption, so one round may be too late to show a leak.
  for (int round = 0; round < 20; ++round) {
    Source workers;
    const std::shared_ptr<Context> context = workers.open().value();
    const auto stream = context->make_stream(Priority::normal).value();
    const auto event = context->make_event().value();
    REQUIRE(stream->synchronize());
    context->worker()->interrupt({ErrorCode::device_lost, "on purpose"});
    const bool is_recorded = stream->record(*event).has_value();
    check_error(workers.loss(), ErrorCode::device_lost, "on purpose");
    if (is_recorded) {
      check_error(event->query(), ErrorCode::device_lost, "on purpose");
    }
  }
}

TEST_CASE("A standby takes over, and one that has died does not", "[isolation]") {
  Source workers(isolated({.isolation = {.standby = true}}));
  const std::shared_ptr<Context> first = workers.open().value();
  const int standby = child_beside(first->worker()->process_id());
  const std::shared_ptr<Context> second = workers.open().value();
  CHECK(second->worker()->process_id() == standby);
  CHECK(first->worker()->process_id() == 0);

  const int refill = child_beside(standby);
  kill(refill, SIGKILL);
  REQUIRE(eventually([&] { return !exists(refill); }));
  CHECK(round_trip(*workers.open().value()));
  CHECK(workers.losses == 0);
}

TEST_CASE("A context that outlives its source holds no process, thread or descriptor",
          "[isolation]") {
  const std::size_t descriptors = entries_in("/proc/self/fd");
  const std::size_t threads = entries_in("/proc/self/task");
  std::optional<Source> workers(std::in_place, isolated({.isolation = {.standby = true}}));
  const std::shared_ptr<Context> context = workers->open().value();
  const detail::Memory pinned = context->pinned().allocate(2048).value();
  const int process = context->worker()->process_id();
  workers.reset();
  CHECK_FALSE(exists(process));
  CHECK(entries_in("/proc/self/fd") <= descriptors);
  CHECK(eventually([&] { return entries_in("/proc/self/task") <= threads; }));
  check_error(round_trip(*context, pinned), ErrorCode::shut_down);
}

TEST_CASE("A worker ends with its parent, whatever that does", "[device][isolation][process]") {
  std::vector<std::string> ways{"returns", "exits", "killed", "ignores-children", "closes-stdin"};
#if !CUACTOR_ASAN && !CUACTOR_TSAN
  ways.insert(ways.end(), {"forks", "killed-with-fork"});
#endif
  for (const std::string& way : ways) {
    INFO(way);
    // This waits for the end of the output, which the worker holds open too.
    const ChildOutcome outcome =
        run_sibling("test-isolated", {std::string(to_string(backend())), way}, 20s);
    CHECK(outcome.status == (way.starts_with("killed") ? -1 : 0));
    CHECK(outcome.output == "served\n");
  }
}

#if !CUACTOR_ASAN && !CUACTOR_TSAN
TEST_CASE("A worker ends if its parent died while it started, and is not reaped yet",
          "[isolation][process]") {
  const ChildOutcome outcome = run_sibling("test-isolated", {"mock", "killed-early"}, 20s);
  CHECK(outcome.signal == SIGKILL);
  CHECK(outcome.output == "");  // NOLINT(readability-container-size-empty): shows the text
}
#endif

TEST_CASE("Run by hand, the worker says what it is", "[isolation][process]") {
  const ChildOutcome outcome = run_sibling("cuactor-worker", {}, 20s);
  CHECK(outcome.status == 2);
  CHECK(outcome.output.starts_with("This is a worker of cuactor"));
}

}  // namespace
}  // namespace cuactor::test::processes_tests
