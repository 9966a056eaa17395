#pragma once

// The program's two ways to take prompts and print answers. README.md has their formats.

#include <cstdint>
#include <string>
#include <vector>

#include "scheduler.hpp"

namespace generate {

/// Reads "1,4093,198". Throws `std::invalid_argument`.
std::vector<Token> parse_ids(const std::string& text);

/// Prints each prompt's new ids on a line, in the prompts' order, once all have finished.
void answer_prompts(Scheduler& scheduler, const std::vector<std::vector<Token>>& prompts,
                    std::int64_t max_tokens);

/// Starts a conversation for each line of input as it arrives, and prints tokens as they come.
void answer_standard_input(Scheduler& scheduler, std::int64_t max_tokens);

}  // namespace generate
