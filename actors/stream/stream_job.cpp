#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/actors/stream/stream_job.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

std::shared_ptr<void> StreamJob::start(StreamRecord& record, const GenerationLease& lease,
                                       const std::shared_ptr<Generation>& generation) {
  auto job = std::make_shared<StreamJob>(record, lease, generation);
  generation->context_actor().send(StartStream{job});
  return job;
}

StreamJob::StreamJob(StreamRecord& record, GenerationLease lease,
                     std::shared_ptr<Generation> generation)
    : device_(record.device().hold()),
      lease_(std::move(lease)),
      record_(&record),
      driver_(std::make_unique<StreamDriver>(record, std::move(generation))) {}

StreamJob::~StreamJob() {  // NOLINT(bugprone-exception-escape): only when out of host memory
  if (driver_->has_ended()) {
    return;
  }
  ThreadPool::for_devices().post([device = device_, lease = std::move(lease_), id = record_->id(),
                                  driver = std::move(driver_)]() mutable {
    device->supervision().fail(
        *lease, failure(ErrorCode::internal, "no actor is left to run stream {}", id),
        Failure::actor);
    driver->take_over();
    while (driver->turn() != StreamDriver::Next::end) {
    }
    driver.reset();
    lease.reset();
  });
}

}  // namespace cuactor::detail
