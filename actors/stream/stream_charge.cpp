#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_charge.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/async/workers.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

std::shared_ptr<void> StreamCharge::start(StreamRecord& record, const Tenure& tenure,
                                          const std::shared_ptr<Generation>& generation) {
  auto charge = std::make_shared<StreamCharge>(record, tenure, generation);
  generation->context_actor().send(StartStream{charge});
  return charge;
}

StreamCharge::StreamCharge(StreamRecord& record, Tenure tenure,
                           std::shared_ptr<Generation> generation)
    : device_(record.device().hold()),
      tenure_(std::move(tenure)),
      record_(&record),
      driver_(std::make_unique<StreamDriver>(record, std::move(generation))) {}

StreamCharge::~StreamCharge() {  // NOLINT(bugprone-exception-escape): only when out of host memory
  if (driver_->has_ended()) {
    return;
  }
  Workers::for_devices().post([device = device_, tenure = std::move(tenure_), id = record_->id(),
                               driver = std::move(driver_)]() mutable {
    device->supervision().fail(
        *tenure, failure(ErrorCode::internal, "no actor is left to run stream {}", id),
        Failure::actor);
    driver->take_over();
    while (driver->turn() != StreamDriver::Next::end) {
    }
    driver.reset();
    tenure.reset();
  });
}

}  // namespace cuactor::detail
