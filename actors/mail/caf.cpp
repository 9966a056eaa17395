#include <cuactor/actors/mail/caf.hpp>

#if CAF_MAJOR_VERSION >= 1
#include <caf/init_global_meta_objects.hpp>
#endif

namespace cuactor::detail {

#if CAF_MAJOR_VERSION >= 1

void register_mail_types() {
  [[maybe_unused]] static const bool done = [] {
    caf::core::init_global_meta_objects();
    caf::init_global_meta_objects<caf::id_block::cuactor_mail>();
    return true;
  }();
}

OwnConfig::OwnConfig() {
  set("caf.scheduler.policy", "sharing");
  set("caf.scheduler.max-threads", 1);
}

bool is_in_actor() {
  return caf::logger::thread_local_aid() != 0;
}

#else

void register_mail_types() {}

OwnConfig::OwnConfig() {
  set("scheduler.policy", caf::atom("sharing"));
  set("scheduler.max-threads", 1);
}

bool is_in_actor() {
  caf::logger* logger = caf::logger::current_logger();
  return logger != nullptr && logger->thread_local_aid() != 0;
}

#endif

}  // namespace cuactor::detail
