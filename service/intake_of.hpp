#pragma once

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/messages/sender.hpp>

namespace cuactor::detail {

/// Passes as a request, and is answered with the place that it was sent to.
struct WhichIntake {};

inline Intake* submit(Intake& intake, WhichIntake& /*request*/) {
  return &intake;
}

/// Where the sender's requests go at present, on this thread.
inline Intake& intake_of(const Sender& sender) {
  return *sender.send(WhichIntake{});
}

inline DeviceRecord& device_of(Intake& intake) {
  return StreamRecord::of(intake.home()).device();
}

}  // namespace cuactor::detail
