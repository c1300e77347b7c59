// The guard's handles, and the blocking driver.
#include <seawall/guard.hpp>

#include "library/access.hpp"
#include "library/driver.hpp"
#include "library/terms.hpp"

namespace seawall {
namespace {

std::shared_ptr<engine::Route> make_first_route(const GuardOptions& options) {
  const TimePoint now = options.clock.now();
  auto dependency = std::make_shared<engine::Dependency>(options, now);
  if (detail::Access::manual(options.clock) == nullptr) {
    dependency->set_wall_clock(std::chrono::system_clock::now(), now);
  }
  return std::make_shared<engine::Route>(std::move(dependency), OperationOptions{}, now);
}

}  // namespace

Operation::Operation(std::shared_ptr<engine::Route> route, Clock clock) noexcept
    : route_(std::move(route)), clock_(std::move(clock)) {}

detail::Ending Operation::run(const CallOptions& options,
                              Verdict (*attempt_once)(void*, const Attempt&), void* target) const {
  const std::stop_token stop = library::stop_of(options);
  TimePoint now = clock_.now();
  const auto describe = [&] { return library::make_request(options, now); };
  library::Blocker blocker;
  engine::Call call{*route_, describe, blocker, now};
  while (true) {
    if (stop.stop_requested()) {
      call.cancel(now);
    }
    const engine::Step step = call.next(now);
    if (step.kind == engine::Step::Kind::finish) {
      return library::ending_of(call);
    }
    if (step.kind == engine::Step::Kind::wait) {
      now = blocker.block(call, step, clock_, stop);
    } else if (step.kind == engine::Step::Kind::send) {
      const engine::Plan& plan = call.plan(step.attempt);
      const engine::Report report{
          .verdict =
              attempt_once(target, library::make_attempt(plan, options.repeatable, stop, now))};
      if (report.verdict.outcome != Outcome::success || call.wants_timing(step.attempt)) {
        now = clock_.now();
      }
      // What fails once it has been asked to stop has failed because of that.
      if (report.verdict.outcome != Outcome::success && stop.stop_requested()) {
        call.cancel(now);
      } else {
        call.attempt_ended(step.attempt, report, now);
      }
      if (call.succeeded()) {
        return {.succeeded = true, .answered = true};  // There is no hedge to cancel.
      }
    }
  }
}

bool Operation::under_pressure() const { return route_->under_pressure(clock_.now()); }

void Operation::reconfigure(const OperationOptions& options) const {
  route_->configure(options, clock_.now());
}

Guard::Guard(const GuardOptions& options) : Operation(make_first_route(options), options.clock) {}

Operation Guard::operation(const OperationOptions& options) const {
  return {std::make_shared<engine::Route>(route_->shared_dependency(), options, clock_.now()),
          clock_};
}

GuardOptions Guard::options() const {
  GuardOptions options = *route_->dependency().options();
  options.clock = clock_;
  return options;
}

void Guard::reconfigure(const GuardOptions& options) const {
  const TimePoint now = clock_.now();
  route_->dependency().configure(options, now);
  route_->configure({}, now);
}

void Guard::report_health(std::string_view address, bool passed) const {
  const TimePoint now = clock_.now();
  engine::ReplicaSet& replicas = route_->dependency().replicas();
  replicas.observer_alive(now);
  if (passed) {
    replicas.heartbeat(address, now);
  }
}

void Guard::report_lag(Duration lag) const {
  if (lag > Duration::zero()) {
    route_->dependency().driver_lagged(lag, clock_.now());
  }
}

Stats Guard::stats() const { return route_->dependency().stats(clock_.now()); }

}  // namespace seawall
