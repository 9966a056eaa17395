#pragma once

// Tables of a model's steps. They have a column of times if the steps were timed.

#include <chrono>
#include <string>
#include <vector>

#include <cuactor/models.hpp>

namespace run {

using Steps = std::vector<cuactor::ModelStep>;

/// One row for each operator, with the sums of its steps.
void print_operators(const Steps& steps);
/// One row for each step, in the order in which they run.
void print_steps(const Steps& steps);
/// The same for the few that take longest.
void print_slowest(Steps steps);

/// Such as "1.25 ms".
std::string format_time(std::chrono::nanoseconds time);

}  // namespace run
