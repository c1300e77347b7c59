// The private parts of public classes, for the drivers in this repository.
#pragma once

#include <seawall/admission.hpp>
#include <seawall/clock.hpp>
#include <seawall/guard.hpp>

#include "library/constructed.hpp"

namespace seawall::detail {

struct Access {
  /// Null for the steady clock.
  static ManualTime* manual(const Clock& clock) noexcept { return clock.manual_.get(); }

  static const std::shared_ptr<const Origin>& origin(const Operation& operation) noexcept {
    return operation.origin_;
  }
  static bool context_was_read(const Attempt& attempt) noexcept {
    return attempt.context_read_.is_set();
  }

  static const std::shared_ptr<engine::Route>& route(const Operation& operation) {
    return library::constructed(operation.route_, "Guard");
  }
  static const Clock& clock(const Operation& operation) noexcept { return operation.clock_; }
  static Guard& guard(Admission& admission) noexcept { return admission.guard_; }
};

}  // namespace seawall::detail
