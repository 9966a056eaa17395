#pragma once

// Order between a device's streams and those of the application's other CUDA code.
//
// Each call is done with the handle when it returns, and leaves the thread's current CUDA device
// alone. A null stream is the legacy default stream of the sender's GPU. An isolated device or a
// `Recorder` gives `unsupported`. The mock takes other code to run on the host, and never looks at
// a handle: a wait has nothing to wait for, and a signal returns once the requests have finished.

#include <cuactor/messages/sender.hpp>

// What cudaEvent_t and cudaStream_t point to.
struct CUevent_st;
struct CUstream_st;

namespace cuactor {

/// Makes the sender's later requests wait, on the device, for what `stream` has been given so far.
/// The caller does not wait.
Result<void> wait_for_cuda_stream(const Sender& sender, CUstream_st* stream);
/// The same for the event's latest recording so far. One that was never recorded is complete.
Result<void> wait_for_cuda_event(const Sender& sender, CUevent_st* event);

/// Makes what `stream` is given from now on wait, on the device, for the sender's requests so far.
/// The caller waits until those have been launched, since CUDA knows nothing of them before. As
/// with `synchronize`, a request that failed does not make it fail.
Result<void> signal_cuda_stream(const Sender& sender, CUstream_st* stream);
/// Records `event` after the sender's requests so far, and waits in the same way.
Result<void> signal_cuda_event(const Sender& sender, CUevent_st* event);

}  // namespace cuactor
