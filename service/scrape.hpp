#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::detail {

using Labels = std::vector<prometheus::ClientMetric::Label>;

inline Labels with(Labels labels, const char* name, std::string_view value) {
  labels.push_back({name, std::string(value)});
  return labels;
}

/// Gathers samples by their family, since the format wants each family in one piece.
class Scrape {
 public:
  void gauge(const std::string& name, const char* help, const Labels& labels, std::uint64_t value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }
  void counter(const std::string& name, const char* help, const Labels& labels,
               std::uint64_t value) {
    add(name + "_total", help, MetricType::Counter, labels).counter.value =
        static_cast<double>(value);
  }
  void histogram(const std::string& name, const char* help, const Labels& labels,
                 const TimeHistogram& times) {
    auto& histogram = add(name + "_seconds", help, MetricType::Histogram, labels).histogram;
    histogram.sample_count = times.count;
    histogram.sample_sum = seconds(times.sum);
    for (const TimeHistogram::Bucket& bucket : times.buckets) {
      histogram.bucket.push_back({bucket.count, seconds(bucket.limit)});
    }
  }

  /// The values that the samples so far have for that label, to read or to change.
  std::vector<std::string*> values_of(std::string_view label) {
    std::vector<std::string*> values;
    for (prometheus::MetricFamily& family : families_) {
      for (prometheus::ClientMetric& sample : family.metric) {
        const auto found = std::ranges::find(sample.label, label, &Labels::value_type::name);
        if (found != sample.label.end()) {
          values.push_back(&found->value);
        }
      }
    }
    return values;
  }

  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer().Serialize(families_);
  }

 private:
  using MetricType = prometheus::MetricType;

  static double seconds(std::chrono::nanoseconds time) {
    return std::chrono::duration<double>(time).count();
  }

  prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type,
                                const Labels& labels) {
    const std::string full = "cuactor_" + name;
    auto family = std::ranges::find(families_, full, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      family = families_.insert(family, {.name = full, .help = help, .type = type});
    }
    prometheus::ClientMetric& sample = family->metric.emplace_back();
    sample.label = labels;
    return sample;
  }

  std::vector<prometheus::MetricFamily> families_;
};

/// All that `prometheus_text` gives for these devices.
void add_devices(Scrape& scrape, std::span<const Device> devices);

}  // namespace cuactor::detail
