// A fake worker forks a real one, and stands between it and the parent to spoil one report.

#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <thread>

#include <sys/socket.h>
#include <unistd.h>

#include <cuactor/actors/isolation/codec.hpp>

#include "actors/isolation/fakes.hpp"
#include "support/worker.hpp"

namespace cuactor::test {
namespace {

namespace wire = detail::wire;

void pass_on(std::span<const char> bytes, int socket = wire::socket_descriptor) {
  send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

[[noreturn]] void fall_silent() {
  for (;;) {
    pause();
  }
}

/// Is given each report, and says whether it has dealt with it.
using Spoiler = std::function<bool(const wire::Report&)>;

template <class Kind>
Spoiler in_place_of(const std::function<void(Kind)>& act) {
  return [act](const wire::Report& report) {
    const Kind* held = std::get_if<Kind>(&report);
    if (held != nullptr) {
      act(*held);
    }
    return held != nullptr;
  };
}

Spoiler progress_as(const std::function<wire::Report(wire::Passed)>& change) {
  return in_place_of<wire::Passed>([=](wire::Passed passed) { pass_on(encode(change(passed))); });
}

Spoiler progress_edited(const std::function<void(wire::Bytes&)>& edit) {
  return in_place_of<wire::Passed>([=](wire::Passed passed) {
    wire::Bytes frame = encode(wire::Report(passed));
    edit(frame);
    pass_on(frame);
  });
}

Spoiler progress_resealed(const std::function<void(wire::Bytes&)>& edit) {
  return progress_edited([=](wire::Bytes& frame) {
    edit(frame);
    wire::seal(frame);
  });
}

Spoiler address_as(const wire::Value& value) {
  return [value](const wire::Report& report) {
    const auto* answer = std::get_if<wire::Answer>(&report);
    const bool is_address =
        answer != nullptr && std::holds_alternative<std::uint64_t>(answer->value);
    if (is_address) {
      pass_on(encode(wire::Answer{answer->call, value}));
    }
    return is_address;
  };
}

std::map<std::string, Spoiler> spoilers() {
  using wire::Bytes;
  using wire::Passed;
  return {
      {"other-version", in_place_of<wire::Hello>([](const wire::Hello& hello) {
         pass_on(encode(wire::Hello{"0.0.1", hello.fingerprint}));
       })},
      {"other-layout", in_place_of<wire::Hello>([](const wire::Hello& hello) {
         pass_on(encode(wire::Hello{hello.version, "other"}));
       })},
      {"chatty", in_place_of<wire::Hello>([](const wire::Hello& /*hello*/) {
         pass_on(std::string_view("usage: chatty [OPTION]... [FILE]...\n"));
       })},
      {"mute", [](const wire::Report& /*report*/) -> bool { fall_silent(); }},
      {"compiles-ptx", in_place_of<wire::Answer>([](const wire::Answer& answer) {
         if (std::holds_alternative<wire::Ready>(answer.value)) {
           pass_on(encode(wire::SlowStart{"the driver compiles PTX"}));
           std::this_thread::sleep_for(std::chrono::milliseconds(2500));
         }
         pass_on(encode(answer));
       })},

      {"cut-off", progress_edited([](Bytes& frame) {
         pass_on(std::span(frame).first(frame.size() - 3));
         std::_Exit(5);
       })},
      {"cut-off-and-silent", progress_edited([](Bytes& frame) {
         pass_on(std::span(frame).first(frame.size() - 3));
         fall_silent();
       })},
      {"flipped-bit", progress_edited([](Bytes& frame) { frame.back() ^= 4; })},
      {"flipped-size", progress_edited([](Bytes& frame) { frame[10] ^= 1; })},
      {"oversized", progress_resealed([](Bytes& frame) { frame.resize(std::size_t{17} << 20U); })},
      {"short", progress_resealed([](Bytes& frame) { frame.pop_back(); })},
      {"long", progress_resealed([](Bytes& frame) { frame.push_back(0); })},
      {"unknown-kind", progress_resealed([](Bytes& frame) { frame[wire::header_bytes] = 99; })},
      {"huge-count", progress_resealed([](Bytes& frame) {
         frame = encode(wire::Fault{{ErrorCode::internal, ""}});
         std::memset(&frame[frame.size() - 8], 0x7F, 8);
       })},
      {"unknown-code", progress_as([](Passed) { return wire::Fault{{ErrorCode{200}, ""}}; })},
      {"unknown-stream", progress_as([](Passed real) { return Passed{9999, real.serial}; })},
      {"early-progress", progress_as([](Passed real) { return Passed{real.stream, 9999}; })},
      {"unknown-call", progress_as([](Passed) { return wire::Answer{9999}; })},
      {"second-hello", progress_as([](Passed) { return wire::own_hello(); })},
      {"late-notice", progress_as([](Passed) { return wire::SlowStart{}; })},
      {"unknown-end", progress_as([](Passed) { return wire::StreamEnded{9999}; })},
      {"scribbles", progress_edited([](Bytes& /*frame*/) {
         const std::string garbage(std::size_t{1} << 20U, '\x7F');
         if (pwrite(wire::memory_descriptor, garbage.data(), garbage.size(), 0) < 0) {
           std::_Exit(4);
         }
       })},
      {"odd-address", address_as(std::uint64_t{3})},
      {"wrong-answer", address_as(wire::Built{})},

      {"fault-lost", in_place_of<wire::Fault>([](const wire::Fault& /*fault*/) {})},
      {"fault-without-status", in_place_of<wire::Fault>([](const wire::Fault& /*fault*/) {
         pass_on(encode(wire::Fault{}));
       })},
      {"fault-late", in_place_of<wire::Fault>([](const wire::Fault& fault) {
         std::this_thread::sleep_for(std::chrono::milliseconds(200));
         pass_on(encode(fault));
       })},
  };
}

// It returns in the real worker only.
void impersonate(const std::string& name) {
  const std::map<std::string, Spoiler> all = spoilers();
  std::array<int, 2> ends{};
  if (!all.contains(name) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    return;
  }
  if (fork() == 0) {
    dup2(ends[1], wire::socket_descriptor);
    close(ends[0]);
    return;
  }
  close(ends[1]);
  std::thread([real = ends[0]] {
    std::array<char, 4096> orders{};
    for (ssize_t size = 0;
         (size = ::read(wire::socket_descriptor, orders.data(), orders.size())) > 0;) {
      pass_on(std::span(orders).first(static_cast<std::size_t>(size)), real);
    }
    std::_Exit(0);
  }).detach();
  for (wire::Decoder decoder; decoder.receive(ends[0]);) {
    while (const std::optional<wire::Report> report = decoder.next_report().value()) {
      if (!all.at(name)(*report)) {
        pass_on(encode(*report));
      }
    }
  }
  std::_Exit(3);
}

[[maybe_unused]] const auto& installed = worker_prelude() = impersonate;

}  // namespace

FakeWorker::FakeWorker(const std::string& name) : options_(isolated()) {
  std::string folder = std::filesystem::temp_directory_path() / "cuactor-XXXXXX";
  folder_ = mkdtemp(folder.data()) == nullptr ? "" : folder;
  std::filesystem::create_symlink(options_.isolation.worker, folder_ / name);
  options_.isolation.worker = folder_ / name;
}

FakeWorker::~FakeWorker() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

}  // namespace cuactor::test
