// A system, its load, what goes wrong and what must stay true: a scenario file, checked.
//
// Every moment is a `Duration` since the start of the run.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <seawall/context.hpp>
#include <seawall/units.hpp>

#include "config/config.hpp"
#include "rehearsal/scenario/distribution.hpp"

namespace seawall::rehearsal {

inline constexpr std::size_t criticalities = 4;

/// A call that the load or a service makes.
struct CallSpec {
  /// An index into `Scenario::services`.
  std::size_t service = 0;
  /// An index into that service's `operations`.
  std::optional<std::size_t> operation{};
  std::string method = "GET";
  /// Empty for the shortest prefix that is routed to the service, or "/" where there is no guard.
  /// With an `operation`, it may have placeholders.
  std::string path{};
  /// The name or number of a route, to choose among those that differ in a host or a header.
  std::string route{};
  /// Multiplies the time that a modelled service works on it.
  double cost = 1;
  /// The caller hangs up on an attempt after this long, and tells nobody beforehand.
  Duration timeout = Duration::max();
  /// The caller's own retry loop, which repeats any failure. A service leaves retrying to Seawall
  /// wherever its call is guarded; the load stands for outsiders, who retry regardless.
  int attempts = 1;
  /// The fixed wait before each of those retries.
  Duration backoff{};
  /// Its failure does not fail the calling service, which still waits for it.
  bool optional = false;
};

/// One kind of request that a service answers.
struct OperationSpec {
  std::string name{};
  std::string method = "GET";
  /// These two are as in `CallSpec`.
  std::string path{};
  std::string route{};
  Distribution work{};
  /// False for work that needs no worker and no core, such as a cache hit or a long poll.
  bool holds_worker = true;
  /// The share of its requests that get `error_status` after their work, with no fault at all.
  Ratio errors{};
  int error_status = 503;
};

/// Calls that are made in parallel. All end before the next stage begins.
using CallStage = std::vector<CallSpec>;

/// Work slows with the requests that a replica holds, queued ones included.
struct Contention {
  Duration per_request{};
  /// So many cost nothing.
  int beyond = 0;
  /// Work is also multiplied by the number of busy workers to this power.
  double exponent = 0;
};

/// A replica that has been restarted is slow. At the start of a run all are warm.
struct WarmUp {
  /// Work takes this many times as long at first, and falls linearly to the usual over `length`.
  double slowdown = 1;
  Duration length{};
};

/// A replica dies once it holds more than `beyond` requests, as if out of memory.
struct Crash {
  int beyond = 0;
  Duration restart_after = std::chrono::seconds{5};
};

/// Each request is for one of `keys`, all equally likely. A hit skips the service's calls; a miss
/// makes them, and fills the entry if they succeed. It starts full, and the replicas share it.
struct Cache {
  int keys = 0;
  Duration ttl = Duration::max();
};

struct ServiceSpec {
  std::string name{};
  /// The zone of each replica; empty text for none. There is at least one replica.
  std::vector<std::string> replicas{""};

  /// A drill runs this for each replica in place of the model: a program and its arguments.
  /// A simulation always uses the model below.
  std::vector<std::string> command{};
  /// Where the user's own replicas listen, one for each; empty for a fake service, and for a
  /// `command` that listens where it is told.
  std::vector<config::Address> addresses{};

  /// For each replica. Requests wait for one first come, first served.
  int workers = 100'000;
  /// The file says that nobody knows how many, so a run on the model proves nothing.
  bool unknown_workers = false;
  /// For each replica. Its busy workers share them equally. Unset if each has its own.
  std::optional<int> cores{};
  /// Uses that service's workers, cores and queue, replica by replica, in place of its own.
  std::optional<std::size_t> workers_of{};
  /// Requests that may wait on each replica. The excess gets a 503 at once.
  int queue = 10'000;
  /// What that 503 says in `Retry-After`, which tells a guard that the service is overloaded.
  std::optional<Duration> retry_after{};
  /// Done before the calls.
  Distribution work{};
  std::vector<OperationSpec> operations{};
  /// A request keeps its worker until its calls have ended, as with a thread for each request.
  bool blocking = true;
  /// Skips a queued request whose caller has left. Otherwise the work is done for nobody.
  bool drops_abandoned = false;
  /// The share of requests that get a plain 503 after their work, with no fault at all.
  Ratio errors{};
  Contention contention{};
  WarmUp warm_up{};
  std::optional<Crash> crash{};
  std::optional<Cache> cache{};
  /// In sequence. They form no cycle. If a required call fails, so does the request, with 502.
  std::vector<CallStage> calls{};

  /// Whether a drill runs the model for it, and not a program of the user's.
  [[nodiscard]] bool is_fake() const { return command.empty() && addresses.empty(); }
  [[nodiscard]] const Distribution& work_of(std::optional<std::size_t> operation) const {
    return operation ? operations[*operation].work : work;
  }
  [[nodiscard]] bool holds_worker(std::optional<std::size_t> operation) const {
    return !operation || operations[*operation].holds_worker;
  }
};

/// Who the callers of a load entry say that they are.
struct IdentitySpec {
  /// Each caller is one of so many, all equally likely. Unset if each is new.
  std::optional<int> count{};
  std::string header = "Authorization";
  /// Entries with the same group draw from the same identities.
  std::string group{};

  [[nodiscard]] std::string header_value(std::uint64_t identity) const;
};

/// Open-loop load: requests arrive at random, however the earlier ones have fared.
struct LoadSpec {
  /// Differs from every service's.
  std::string name{};
  /// What each caller does, in sequence. There is at least one, and each `timeout` is finite.
  std::vector<CallSpec> calls{};
  /// The mean callers a second.
  double rate = 0;
  /// Callers arrive only in this time.
  Duration from{};
  Duration until = Duration::max();
  std::optional<IdentitySpec> identities{};
  /// `rate` is for each replica of the service that is down, as with re-replication.
  bool per_lost_replica = false;
  /// Without a guard, requests go round the live replicas of this zone, or else of the next.
  std::string zone{};
  /// The share of each `Criticality`. They add up to 1.
  std::array<double, criticalities> mix{0, 0, 1, 0};
};

enum class FaultKind : std::uint8_t {
  delay,       ///< An attempt is held for `delay` on its way in, and its work has a `slowdown`.
  error,       ///< An attempt gets `status`, and no work is done.
  reset,       ///< The connection is reset, and no work is done.
  black_hole,  ///< An attempt vanishes.
  lossy_link,  ///< An attempt and its reply each suffer `retransmission_delay(loss)`.
  lost_reply,  ///< The work is done, and then the connection is reset.
  cut_off,     ///< A black hole in front of every replica in `zone`.
  surge,       ///< `load` arrives `factor` times as fast.
  kill,   ///< Replicas, or some of their `workers`, die, and are started again when the fault ends.
  pause,  ///< Replicas stand still, and go on when the fault ends.
  flush,  ///< The service's cache is emptied. It takes no time.
};

struct Fault {
  FaultKind kind = FaultKind::delay;
  Duration at{};
  /// No later than the end of the run.
  Duration until{};
  /// The blast radius: the share of attempts that are hit, in steps of equal length. Always {100%}
  /// for `cut_off` and the kinds after it.
  std::vector<Ratio> shares{Ratio{1}};

  /// Unset for `surge`, and for a `cut_off` of every service.
  std::optional<std::size_t> service{};
  /// Only the replicas in this zone, unless it is empty.
  std::string zone{};
  /// Only the first so many of those.
  std::optional<int> replicas{};
  /// For `surge`: an index into `Scenario::load`. Unset for all of it.
  std::optional<std::size_t> load{};
  /// Only the attempts for this one of the service's operations.
  std::optional<std::size_t> operation{};

  Duration delay{};
  double slowdown = 1;
  /// For `kill`: the share of each replica's workers that die, in place of the replica.
  std::optional<Ratio> workers{};
  int status = 503;
  Ratio loss{};
  double factor = 1;

  /// When a step begins. Step `shares.size()` is the end.
  [[nodiscard]] Duration step_start(std::size_t step) const {
    return at + (until - at) * static_cast<int>(step) / static_cast<int>(shares.size());
  }
};

enum class Measure : std::uint8_t {
  success,        ///< At least this fraction of the requests succeed.
  latency,        ///< `percentile` of the successes take at most so many seconds.
  goodput,        ///< At least so many successes a second.
  amplification,  ///< No service gets over this many times the attempts that the load needs.
  recovery,       ///< The success rate is back at most so many seconds after the faults.
};

/// Selects requests. What is unset selects all.
struct RequestFilter {
  std::optional<Criticality> criticality{};
  /// An index into `Scenario::load`.
  std::optional<std::size_t> load{};
};

struct Check {
  Measure measure = Measure::success;
  double bound = 0;
  Percentile percentile{};
  RequestFilter filter{};
  /// The name of `filter.load`, for messages.
  std::string load_name{};
  /// Covers the requests that were due in this time.
  Duration from{};
  Duration until{};

  /// Whether `bound` is the least that passes, and not the most.
  [[nodiscard]] bool is_floor() const {
    return measure == Measure::success || measure == Measure::goodput;
  }
};

/// Stops a drill early. A simulation ignores it.
struct Abort {
  /// Of success, latency and goodput. Their `from` and `until` are not used.
  std::vector<Check> unless{};
  /// How far back they look.
  Duration window = std::chrono::seconds{2};
};

/// Replaces a file's proxies with new ones, one at a time.
struct Rollout {
  Duration at{};
  Duration every{};
};

/// A Seawall file and the proxies that run it. It guards calls to each service that has the name of
/// one of its upstreams. That service's replicas, with their zones, take the place of the
/// upstream's endpoints.
struct GuardFile {
  /// For messages. A proxy that is started with flags has its upstream's name here.
  std::string path{};
  /// None of its rate limits is shared through a store.
  config::Config config{};
  /// The names of the services and load entries that call through it. Empty for all.
  std::vector<std::string> callers{};
  /// So many are in service at a time.
  int proxies = 1;
  std::optional<Rollout> rollout{};
  /// The user's own service applies the file with the library, so a drill starts no proxy for it.
  bool embedded = false;

  /// With those that a rollout brings in.
  [[nodiscard]] std::size_t all_proxies() const { return rollout ? 2 * proxies : proxies; }
};

enum class Expectation : std::uint8_t { hold, collapse };

struct Variant {
  std::string name{};
  Expectation expect = Expectation::hold;
  std::vector<GuardFile> guards{};
};

struct Scenario {
  std::string name{};
  std::string description{};
  /// Where the file's relative paths start: empty, or ending in a slash.
  std::string folder{};
  /// For how long load is offered.
  Duration duration{};
  /// How many times larger than in the file the load and the services are.
  double scale = 1;
  /// The time that a message takes each way, in a simulation.
  Distribution network{.mean = std::chrono::microseconds{100},
                       .shape = Distribution::Shape::constant};
  std::vector<ServiceSpec> services{};
  std::vector<LoadSpec> load{};
  std::vector<Fault> faults{};
  /// What must be true before the first fault, or the run proves nothing.
  std::vector<Check> steady{};
  std::vector<Check> hypothesis{};
  Abort abort{};
  /// A check on fewer requests than this is inconclusive.
  int min_samples = 100;
  /// So is a fault that hit fewer attempts than this.
  int min_hits = 10;
  /// So is a drill that sent over 1% of its requests later than this.
  Duration max_lag = std::chrono::milliseconds{50};
  /// At least one.
  std::vector<Variant> variants{};
};

}  // namespace seawall::rehearsal
