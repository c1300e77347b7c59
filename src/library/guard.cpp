// The guard's handles, and the blocking driver.
#include <seawall/guard.hpp>

#include "library/access.hpp"
#include "library/call_deadline.hpp"
#include "library/driver.hpp"
#include "library/origin.hpp"

namespace seawall {
namespace {

using detail::Access;

std::shared_ptr<engine::Route> make_first_route(const GuardOptions& options) {
  const TimePoint now = options.clock.now();
  auto dependency = std::make_shared<engine::Dependency>(options, now);
  if (Access::manual(options.clock) == nullptr) {
    dependency->set_wall_clock(std::chrono::system_clock::now(), now);
  }
  return std::make_shared<engine::Route>(std::move(dependency), OperationOptions{}, now);
}

}  // namespace

Operation::Operation(std::shared_ptr<engine::Route> route, Clock clock)
    : route_(std::move(route)),
      clock_(std::move(clock)),
      origin_(std::make_shared<library::RouteOrigin>(library::RouteOrigin{
          {.guard = route_->dependency().options()->name, .operation = std::string{route_->name()}},
          route_})) {}

detail::Ending Operation::run(const CallOptions& options,
                              Verdict (*attempt_once)(void*, const Attempt&), void* target) const {
  const std::stop_token stop = library::stop_of(options);
  TimePoint now = clock_.now();
  library::BlockingWaiter waiter;
  engine::Call call{*Access::route(*this), library::make_request(options, clock_, now), waiter,
                    now};
  while (true) {
    if (stop.stop_requested()) {
      call.cancel(now);
    }
    const engine::CallStep step = call.next(now);
    if (step.kind == engine::CallStep::Kind::finish) {
      return library::ending_of(call, *this);
    }
    if (step.kind == engine::CallStep::Kind::wait) {
      now = waiter.block(call, step, clock_, stop);
    } else if (step.kind == engine::CallStep::Kind::send) {
      const engine::Plan& plan = call.plan(step.attempt);
      const Verdict verdict = attempt_once(target, library::make_attempt(plan, options, stop, now));
      now = clock_.now();
      // What fails once it has been asked to stop has failed because of that.
      if (verdict.outcome != Outcome::success && stop.stop_requested()) {
        call.cancel(now);
      } else {
        call.attempt_ended(step.attempt,
                           {.verdict = verdict, .overran = call.overdue(step.attempt, now)}, now);
      }
    }
  }
}

bool Operation::under_pressure() const {
  return Access::route(*this)->under_pressure(clock_.now());
}

void Operation::reconfigure(const OperationOptions& options) const {
  Access::route(*this)->configure(options, clock_.now());
}

Guard::Guard(const GuardOptions& options) : Operation(make_first_route(options), options.clock) {}

Operation Guard::operation(const OperationOptions& options) const {
  Operation operation{std::make_shared<engine::Route>(Access::route(*this)->shared_dependency(),
                                                      options, clock_.now()),
                      clock_};
  operation.classifiers_ = classifiers_;
  return operation;
}

GuardOptions Guard::options() const {
  GuardOptions options = *Access::route(*this)->dependency().options();
  options.clock = clock_;
  return options;
}

void Guard::reconfigure(const GuardOptions& options) const {
  const TimePoint now = clock_.now();
  Access::route(*this)->dependency().configure(options, now);
  Access::route(*this)->configure({}, now);
}

void Guard::report_health(std::string_view address, bool passed) const {
  const TimePoint now = clock_.now();
  engine::ReplicaSet& replicas = Access::route(*this)->dependency().replicas();
  replicas.observer_alive(now);
  if (passed) {
    replicas.heartbeat(address, now);
  }
}

void Guard::report_lag(Duration lag) const {
  if (lag > Duration::zero()) {
    Access::route(*this)->dependency().driver_lagged(lag, clock_.now());
  }
}

Stats Guard::stats() const { return Access::route(*this)->dependency().stats(clock_.now()); }

}  // namespace seawall
