#include <csignal>
#include <optional>

#include <fmt/core.h>

#include "side.hpp"

namespace cuactor::bench::wide {

void to_json(Json& json, const Row& row) {
  json = {{"name", row.name},     {"family", row.family},       {"dtype", row.dtype},
          {"layout", row.layout}, {"direction", row.direction}, {"settings", row.settings}};
}

void from_json(const Json& json, Row& row) {
  json.at("name").get_to(row.name);
  json.at("family").get_to(row.family);
  json.at("dtype").get_to(row.dtype);
  json.at("layout").get_to(row.layout);
  json.at("direction").get_to(row.direction);
  json.at("settings").get_to(row.settings);
}

Side::Side(Start start, std::string backend, unsigned limit_seconds)
    : start_(std::move(start)), backend_(std::move(backend)), limit_seconds_(limit_seconds) {
  open();
}

void Side::open() {
  process_ = start_();
  write({{"open", backend_}});
}

void Side::write(Json order) const {
  order["limit"] = limit_seconds_;
  process_->line().write(order.dump());
}

void Side::order(Json order) {
  if (!process_) {
    open();
    answer();
  }
  if (process_) {
    write(std::move(order));
  }
}

Json Side::answer() {
  if (!process_) {
    return {{"error", "its process could not be started again"}};
  }
  const std::optional<std::string> text = process_->line().read();
  if (!text) {
    const int signal = std::exchange(process_, nullptr)->finish();
    return {{"error", signal == SIGALRM ? fmt::format("it took more than {} s", limit_seconds_)
                                        : fmt::format("its process ended by signal {}", signal)}};
  }
  Json given = Json::parse(*text, nullptr, false);
  // A Python that cannot start says why in plain words.
  if (!given.is_object()) {
    given = {{"error", *text}, {"fatal", true}};
  }
  if (given.contains("fatal")) {
    process_.reset();
  }
  return given;
}

}  // namespace cuactor::bench::wide
