#pragma once

// What the end of a call means to its caller.

#include <optional>
#include <string_view>

#include <cuactor/serving/client/call_loop.hpp>
#include <cuactor/serving/client/remote_model.hpp>

namespace cuactor::detail::serving {

/// The inverse of `to_string`.
std::optional<ErrorCode> error_code_named(std::string_view name);

/// The error of a call that failed, on any server of the protocol.
Error error_of_call(const CallOutcome& outcome, const RemoteOptions& options);

/// Whether the node was lost after it had begun to send its answer.
bool is_cut_off_answer(const CallOutcome& outcome);

/// Whether a node said that it did not run the call because its model is starting or stopping.
bool is_passing_refusal(const CallOutcome& outcome);

}  // namespace cuactor::detail::serving
