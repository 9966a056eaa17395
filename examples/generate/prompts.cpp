#include <array>
#include <chrono>
#include <cstddef>
#include <future>
#include <iostream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "prompts.hpp"

namespace generate {
namespace {

void print_line(const std::string& line) {
  if (!(std::cout << line << '\n' << std::flush)) {
    throw std::runtime_error("cannot write to standard output");
  }
}

const char* name_of(Finish finish) {
  constexpr std::array names{"end_token", "max_tokens", "context", "overflow"};
  return names.at(static_cast<std::size_t>(finish));
}

/// Reads on a thread, so that decoding goes on meanwhile. It gives nothing at the end of the input.
std::future<std::optional<std::string>> read_line() {
  std::packaged_task<std::optional<std::string>()> task([] {
    std::string line;
    return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
  });
  auto line = task.get_future();
  std::thread(std::move(task)).detach();
  return line;
}

void start_conversation(Scheduler& scheduler, int number, const std::string& ids,
                        std::int64_t max_tokens) {
  try {
    scheduler.add(
        {.tokens = parse_ids(ids),
         .tokens_left = max_tokens,
         .on_token = [=](Token token) { print_line(fmt::format("{} token {}", number, token)); },
         .on_finish =
             [=](Finish finish) {
               print_line(fmt::format("{} finish {}", number, name_of(finish)));
             }});
  } catch (const std::invalid_argument& error) {
    print_line(fmt::format("{} error {}", number, error.what()));
  }
}

}  // namespace

std::vector<Token> parse_ids(const std::string& text) {
  std::vector<Token> ids;
  std::istringstream input(text);
  char separator = ',';
  do {
    if (separator != ',' || !(input >> ids.emplace_back())) {
      throw std::invalid_argument(
          "a prompt must be token ids with commas between, as in 1,4093,198");
    }
  } while (input >> separator);
  return ids;
}

void answer_prompts(Scheduler& scheduler, const std::vector<std::vector<Token>>& prompts,
                    std::int64_t max_tokens) {
  std::vector<std::vector<Token>> answers(prompts.size());
  for (std::size_t index = 0; index < prompts.size(); ++index) {
    const auto on_finish = [=](Finish finish) {
      if (finish == Finish::overflow) {
        throw std::runtime_error("the model gave NaN or infinity. If --dtype is f16, try bf16");
      }
      if (finish == Finish::context) {
        std::cerr << "generate: answer " << index + 1 << " ends early, as the context is full\n";
      }
    };
    scheduler.add({.tokens = prompts[index],
                   .tokens_left = max_tokens,
                   .on_token = [&, index](Token token) { answers[index].push_back(token); },
                   .on_finish = on_finish});
  }
  while (!scheduler.is_idle()) {
    scheduler.step();
  }
  for (const std::vector<Token>& answer : answers) {
    print_line(fmt::format("{}", fmt::join(answer, ",")));
  }
}

void answer_standard_input(Scheduler& scheduler, std::int64_t max_tokens) {
  std::cin.tie(nullptr);  // The reading thread would flush std::cout.
  print_line("ready");
  int conversations = 0;
  for (auto line = read_line(); line.valid() || !scheduler.is_idle();) {
    const bool takes_line =
        line.valid() && (scheduler.is_idle() ||
                         line.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
    if (!takes_line) {
      scheduler.step();
    } else if (const std::optional<std::string> ids = line.get()) {
      start_conversation(scheduler, ++conversations, *ids, max_tokens);
      line = read_line();
    }
  }
}

}  // namespace generate
