#pragma once

// What a parent and its worker say to each other. The parent numbers every call, stream and object.

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <cuactor/device/code/code.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/kernels/core/remote_dispatcher.hpp>

namespace cuactor::detail::wire {

using Id = std::uint64_t;

/// A worker is started with this one argument, and with these descriptors open.
inline constexpr std::string_view argument = "--cuactor-worker";
inline constexpr int socket_descriptor = 3;
inline constexpr int memory_descriptor = 4;

/// A service manager sends these to all of a service's processes at once. The application decides
/// what they mean, and needs its worker to drain its requests. A worker ends with it in any case.
inline constexpr std::array ignored_signals{SIGTERM, SIGINT, SIGHUP};

/// An address in a message is the worker's own, or this plus an offset into the shared memory.
inline constexpr std::uintptr_t shared_bit = std::uintptr_t{1} << 63U;

// Work, which a stream runs or a graph captures.

struct Copy {
  void* to = nullptr;
  void* from = nullptr;
  std::size_t bytes = 0;
};
struct Zero {
  void* to = nullptr;
  std::size_t bytes = 0;
};
struct LaunchKernel {
  /// In `Ready::kernels`.
  std::size_t kernel = 0;
  Arguments arguments{};
};
struct RunPlan {
  Id plan = 0;
  Arguments arguments{};
  void* workspace = nullptr;
};
struct LaunchGraph {
  Id graph = 0;
};
struct LaunchModule {
  Id module = 0;
  std::size_t kernel = 0;
  LaunchConfig config{};
  KernelValues values{};
};
struct RunTwin {
  UserOpId twin{};
  LaunchConfig config{};
  KernelValues values{};
};
struct RunRequest {
  UserOpId request{};
  std::vector<std::byte> members{};
  Arguments arguments{};
  void* workspace = nullptr;
};
using Work =
    std::variant<Copy, Zero, LaunchKernel, RunPlan, LaunchGraph, LaunchModule, RunTwin, RunRequest>;

// A stream's other commands.

/// Once the device has passed it, its serial shows in the stream's port. Serials count up from 1.
struct Record {
  std::uint64_t serial = 0;
  /// A new object that holds the time, or zero.
  Id clock = 0;
  /// Asks for a `Passed` too, for a thread that sleeps until then.
  bool is_awaited = false;
};
struct Wait {
  Id stream = 0;
  std::uint64_t serial = 0;
};
/// Gives the address, or zero if there is no room.
struct Allocate {
  std::size_t bytes = 0;
};
struct RenewHandles {};
/// Only once the stream has passed all its work. Asks for a `StreamEnded`.
struct EndStream {};
using Command = std::variant<Work, Record, Wait, Allocate, RenewHandles, EndStream>;

// Orders.

/// The first order, and the first call. Gives `Ready`.
struct Open {
  ContextOptions options{};
  std::size_t shared_bytes = 0;
};
/// As a call, it gives the outcome of its last command. Any other failure is a `Fault`.
struct Batch {
  Id stream = 0;
  /// Counts up from 1 in each stream. It gives the order, as batches take two ways to the worker.
  std::uint64_t number = 0;
  std::vector<Command> commands{};
};
struct StartStream {
  Id stream = 0;
  Priority priority = Priority::normal;
  /// The offset of its `StreamPort` in the shared memory.
  std::size_t port = 0;
};
/// Gives `Built`.
struct Build {
  Id plan = 0;
  std::size_t kernel = 0;
  Arguments arguments{};
  std::size_t live_bytes = 0;
};
struct Step {
  std::vector<std::size_t> after{};
  std::vector<Work> work{};
};
/// If the graph exists, it is the spare.
struct Capture {
  Id graph = 0;
  std::vector<Step> steps{};
};
/// Gives `Loaded`.
struct Load {
  Id module = 0;
  Code code{};
};
struct Pin {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};
struct Unpin {
  std::size_t offset = 0;
};
/// Gives the nanoseconds.
struct Elapsed {
  Id from = 0;
  Id to = 0;
};
struct Free {
  void* address = nullptr;
};
/// Fills a block of the mock that the parent has cached with garbage, as a freed one is.
struct Poison {
  void* block = nullptr;
  std::size_t bytes = 0;
};
/// A plan, graph, module or clock that no command still needs.
struct Drop {
  Id object = 0;
};
/// It follows every earlier `Free`.
struct TrimMemory {};
/// Gives the bytes.
struct CountFree {};

struct Order {
  using Body = std::variant<Open, Batch, StartStream, Build, Capture, Load, Pin, Unpin, Elapsed,
                            Free, Poison, Drop, TrimMemory, CountFree>;

  /// Zero if no answer is wanted.
  Id call = 0;
  Body body{};
};

// Reports.

/// The first report. It and the frame's header are the same in every version.
struct Hello {
  std::string version{};
  /// Of the headers that lay out the messages and the kernels' parameters.
  std::string fingerprint{};

  bool operator==(const Hello&) const = default;
};
struct Done {};
struct Ready {
  DeviceProperties properties{};
  /// As `DeviceAllocator::own_limit`.
  std::size_t memory_limit = 0;
  std::vector<std::string> kernels{};
  std::vector<UserOpId> user_ops{};
};
struct Built {
  std::string route{};
  std::size_t workspace_bytes = 0;
  std::vector<std::string> passed_over{};
};
struct Loaded {
  /// With their limits corrected.
  std::vector<KernelDeclaration> kernels{};
  bool on_device = false;
};
using Value = std::variant<Done, Error, std::uint64_t, Ready, Built, Loaded>;

struct Answer {
  Id call = 0;
  Value value{};
};
struct Passed {
  Id stream = 0;
  std::uint64_t serial = 0;
};
/// The last report.
struct Fault {
  Error cause{};
};
/// Comes before the answer to `Open`, if the driver is about to compile the kernels from PTX.
struct SlowStart {
  std::string notice{};
};
/// The worker will not touch the stream's port again.
struct StreamEnded {
  Id stream = 0;
};
using Report = std::variant<Hello, Answer, Passed, Fault, SlowStart, StreamEnded>;

/// What this build says.
Hello own_hello();

}  // namespace cuactor::detail::wire
