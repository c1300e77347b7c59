#include <algorithm>
#include <exception>
#include <stdexcept>

#include <seawall/detail/branches.hpp>

#include "base/time.hpp"
#include "library/access.hpp"
#include "library/require.hpp"

namespace seawall::detail {

void raise_not_collected() {
  throw std::logic_error{"seawall: a call of a fan-out has no result until wait() has returned"};
}

Branches::Branches(const std::optional<Context>& parent, Duration deadline)
    : context_(parent.value_or(Context{})),
      span_(deadline),
      on_parent_stop_(context_.stop, Stopper{&stop_}) {
  context_.stop = stop_.get_token();
}

CallOptions Branches::terms(const Operation& guard, const CallOptions& options, bool optional) {
  library::require(!options.parent, "parent", "must be given to the fan-out, and not to its calls");
  if (span_) {
    const TimePoint own = engine::after(Access::clock(guard).now(), *span_);
    context_.deadline = std::min<TimePoint>(context_.deadline, own);
    span_.reset();
  }
  CallOptions terms = options;
  terms.parent = context_;
  if (optional && !terms.criticality) {
    terms.criticality = Criticality::sheddable;
  }
  return terms;
}

BranchRole Branches::role(bool optional) const {
  return optional ? BranchRole{.optional = true} : BranchRole{.stopped_by_failure = stop_};
}

Result<void> Branches::collect() {
  // A substitute that throws must not make a later `wait` forget the other calls.
  std::exception_ptr thrown;
  for (const auto& [branch, optional, repeatable] : std::exchange(entries_, {})) {
    const Error* error = nullptr;
    try {
      error = branch->collect();
    } catch (...) {
      thrown = std::current_exception();
      if (!thrown) {
        throw;  // Not a C++ exception: the thread is being cancelled.
      }
    }
    wrote_ = wrote_ || (!repeatable && (error == nullptr || error->may_have_run));
    // The calls that were cancelled are the effect of the failure, and not its cause.
    if (error != nullptr && !optional &&
        (!failure_ ||
         (failure_->reason == Reason::cancelled && error->reason != Reason::cancelled))) {
      failure_ = *error;
    }
  }
  if (thrown) {
    std::rethrow_exception(thrown);
  }
  if (!failure_) {
    return {};
  }
  failure_->may_have_run = failure_->may_have_run || wrote_;
  failure_->repeatable = failure_->repeatable && !wrote_;
  return *failure_;
}

}  // namespace seawall::detail
