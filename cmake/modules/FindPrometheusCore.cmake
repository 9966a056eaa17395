# Defines prometheus-cpp::core. That project's own package would also ask for an HTTP server and curl.

if(TARGET prometheus-cpp::core)
  set(PrometheusCore_FOUND TRUE)
  return()
endif()

include(FindPackageHandleStandardArgs)
find_path(PROMETHEUS_INCLUDE_DIR prometheus/text_serializer.h)
find_library(PROMETHEUS_CORE_LIBRARY prometheus-cpp-core)
mark_as_advanced(PROMETHEUS_INCLUDE_DIR PROMETHEUS_CORE_LIBRARY)
find_package_handle_standard_args(PrometheusCore
  REQUIRED_VARS PROMETHEUS_CORE_LIBRARY PROMETHEUS_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install prometheus-cpp (prometheus-cpp-dev), or set PrometheusCore_ROOT.")

if(PrometheusCore_FOUND)
  add_library(prometheus-cpp::core UNKNOWN IMPORTED)
  set_target_properties(prometheus-cpp::core PROPERTIES
    IMPORTED_LOCATION ${PROMETHEUS_CORE_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${PROMETHEUS_INCLUDE_DIR})
endif()
