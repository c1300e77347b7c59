#include "admin/controls.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "admin/documents.hpp"
#include "config/mechanisms.hpp"
#include "config/quantities.hpp"

namespace seawall::admin {
namespace {

using namespace std::chrono_literals;
using config::force_names;
using config::format_duration;
using config::Setting;
using engine::Dependency;

constexpr Duration longest_fault = std::chrono::hours{24};

/// Whether a request changed anything, and the control's state afterwards.
struct ControlResult {
  bool changed = true;
  std::string text{};
};

/// A request that cannot be applied.
class ControlError : public std::runtime_error {
 public:
  ControlError(int code, const std::string& why) : std::runtime_error(why), status(code) {}

  int status;
};

std::string percent(Ratio share) { return fmt::format("{:g}%", share.fraction() * 100); }

/// Throws `BadFile` for a mistake. `${NAME}` finds nothing, so a body cannot read the environment.
void read_body(const ControlRequest& request, std::string_view example,
               const config::Reader& read) {
  const std::string advice = fmt::format("send a map, such as {}", example);
  if (config::trimmed(request.body).empty()) {
    throw ControlError{400, "The body is empty; " + advice};
  }
  config::Diagnostics diagnostics{"body"};
  const config::Environment nothing;
  config::Variables variables{nothing};
  const config::Document document{std::string{request.body}, diagnostics};
  const Setting root{document.root(), diagnostics, variables};
  if (!root.is_map()) {
    throw ControlError{400, "The body is not a YAML or JSON map; " + advice};
  }
  root.as_place("the " + std::string{request.control}).read_with(read);
  diagnostics.finish();
}

ControlResult force_breaker(const ControlRequest& request, Dependency& dependency, TimePoint now) {
  BreakerForce force = BreakerForce::none;
  if (!request.clears) {
    read_body(request, "{force: open}", [&](const Setting& body) {
      body.read_keys({config::required("force", config::into_choice(force, force_names))});
    });
  }
  const bool changed = dependency.overrides().breaker != force;
  dependency.force_breaker(force, now);
  const std::string_view name = force_names.at(static_cast<std::size_t>(force));
  return {changed, force == BreakerForce::none ? "breaker released"
                                               : fmt::format("breaker forced {}", name)};
}

ControlResult drain_replica(const ControlRequest& request, Dependency& dependency, TimePoint now) {
  using Draining = engine::ReplicaSet::Draining;
  const bool was_drained =
      std::ranges::count(dependency.replicas().drained(), request.replica) != 0;
  const Draining result = dependency.replicas().drain(request.replica, !request.clears, now);
  if (result == Draining::unknown_address) {
    throw ControlError{404,
                       fmt::format("The upstream has no replica {}; end the path with an address "
                                   "that /status lists.",
                                   config::quote(request.replica))};
  }
  if (result == Draining::last_replica) {
    throw ControlError{409,
                       "This is the last replica. To stop all traffic, force the breaker open."};
  }
  return {was_drained == request.clears,
          fmt::format("replica {} {}", request.replica, request.clears ? "put back" : "drained")};
}

ControlResult inject_fault(const ControlRequest& request, Dependency& dependency, TimePoint now) {
  if (request.clears) {
    const bool changed = dependency.overrides().fault.has_value();
    dependency.inject(std::nullopt, now);
    return {changed, "fault removed"};
  }
  FaultOptions fault;
  read_body(request, "{delay: 200ms, share: 10%, expires_after: 1min}", [&](const Setting& body) {
    config::into(fault)(body);
    engine::OptionProblems problems = engine::find_problems(fault);
    if (fault.expires_after > longest_fault) {
      problems.push_back({"expires_after", "must be at most 24h, so that no fault is forgotten"});
    }
    body.report(problems);
  });
  dependency.inject(fault, now);
  std::string what = fault.delay > 0s ? format_duration(fault.delay) + " delay" : "";
  if (fault.error) {
    what += fmt::format("{}{} error", what.empty() ? "" : " and ", to_string(*fault.error));
  }
  return {.text = fmt::format("fault injected for {}: {} in {} of attempts",
                              format_duration(fault.expires_after), what, percent(fault.share))};
}

ControlResult admit_share(const ControlRequest& request, Dependency& dependency, TimePoint now) {
  engine::AdmittedShare admission;
  if (!request.clears) {
    read_body(request, "{share: 10%, step: 10%, every: 10s}", [&](const Setting& body) {
      body.read_keys({config::required("share", config::into(admission.share, config::parse_share)),
                      {"step", config::into(admission.step, config::parse_share)},
                      {"every", config::into_span(admission.every, 100ms)}});
      if (body.find("every") && !body.find("step") && body.sound()) {
        throw config::BadValue{R"(has an "every", so it needs a "step" to rise by)"};
      }
    });
  }
  const engine::Overrides before = dependency.overrides();
  const bool rises = admission.step > 0_pct && admission.share < 100_pct;
  dependency.admit(admission, now);
  return {rises || before.next_step != engine::never || before.admission.share != admission.share,
          fmt::format("admitting {} of requests{}", percent(admission.share),
                      rises ? fmt::format(", and {} more every {} while it copes",
                                          percent(admission.step), format_duration(admission.every))
                            : "")};
}

ControlResult apply(const ControlRequest& request, Dependency& dependency, TimePoint now) {
  if (request.control == "drained") {
    return drain_replica(request, dependency, now);
  }
  for (const auto& [name, control] : {std::pair{"breaker", &force_breaker},
                                      {"fault", &inject_fault},
                                      {"admission", &admit_share}}) {
    if (request.control == name && request.replica.empty()) {
      return control(request, dependency, now);
    }
  }
  throw ControlError{404,
                     "An upstream's controls are breaker, drained/ADDRESS, fault and admission."};
}

ControlledUpstream upstream_named(const std::string& name, const Subject& subject) {
  const std::vector<ControlledUpstream> upstreams = subject.upstreams();
  std::vector<std::string_view> names;
  for (const ControlledUpstream& each : upstreams) {
    if (each.name == name) {
      return each;
    }
    names.emplace_back(each.name);
  }
  throw ControlError{
      404, fmt::format("There is no upstream {}; {}", config::quote(name),
                       names.empty() ? "there are none yet" : config::suggest(name, names))};
}

}  // namespace

AdminReply apply_control(const ControlRequest& request, const Subject& subject) {
  try {
    const ControlledUpstream upstream = upstream_named(request.upstream, subject);
    const ControlResult result = apply(request, *upstream.dependency, upstream.clock.now());
    if (result.changed) {
      subject.log(Severity::warning, fmt::format("upstream {}: {} (ordered from {})",
                                                 request.upstream, result.text, request.from));
    }
    return control_reply(result.changed, result.text);
  } catch (const ControlError& refused) {
    return problem(refused.status, refused.what());
  } catch (const config::BadFile& mistakes) {
    return problem(400, mistakes.what());
  }
}

void review_controls(const Subject& subject) {
  for (const auto& [name, dependency, clock] : subject.upstreams()) {
    const engine::OverrideChanges review = dependency->review_overrides(clock.now());
    if (review.fault_expired) {
      subject.log(Severity::info, fmt::format("upstream {}: fault expired", name));
    }
    if (review.raised_share) {
      subject.log(Severity::info, fmt::format("upstream {}: admitting {} of requests", name,
                                              percent(*review.raised_share)));
    }
  }
}

}  // namespace seawall::admin
