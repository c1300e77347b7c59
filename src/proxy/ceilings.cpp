#include "proxy/ceilings.hpp"

#include "http/acceptor.hpp"

namespace seawall::proxy {

void Ceilings::follow(const config::Config& config) {
  most_connections_ = config.limits.connections.value_or(http::Acceptor::most_connections());
  most_memory_ = memory_ceiling(config);
}

Seat Ceilings::seat() {
  if (full()) {
    ++overflow_;
  } else if (!short_of_memory_) {
    return {.ticket = seated_};
  }
  return {.ticket = holders(standing_) < most_standing ? standing_ : nullptr, .standing = true};
}

void Ceilings::set_memory(std::size_t bytes) noexcept {
  memory_ = bytes;
  short_of_memory_ = bytes >= (short_of_memory_ ? most_memory_ / 10 * 9 : most_memory_.load());
}

}  // namespace seawall::proxy
