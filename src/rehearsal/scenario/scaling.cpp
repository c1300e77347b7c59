#include "rehearsal/scenario/scaling.hpp"

#include <algorithm>
#include <cmath>

#include "base/time.hpp"

namespace seawall::rehearsal {

Scenario scaled(Scenario scenario, double factor) {
  const auto grow = [factor](int& count) {
    count = static_cast<int>(std::min(std::ceil(count * factor), 1e7));
  };
  scenario.scale *= factor;
  for (LoadSpec& load : scenario.load) {
    load.rate *= factor;
  }
  for (ServiceSpec& service : scenario.services) {
    grow(service.workers);
    grow(service.queue);
    grow(service.contention.beyond);
    service.contention.per_request = engine::scaled(service.contention.per_request, 1 / factor);
    if (service.cores) {
      grow(*service.cores);
    }
    if (service.crash) {
      grow(service.crash->beyond);
    }
    if (service.cache) {
      grow(service.cache->keys);
    }
  }
  for (auto* checks : {&scenario.steady, &scenario.hypothesis, &scenario.abort.unless}) {
    for (Check& check : *checks) {
      check.bound *= check.measure == Measure::goodput ? factor : 1;
    }
  }
  return scenario;
}

}  // namespace seawall::rehearsal
