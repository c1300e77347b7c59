#include "proxy/proxy.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>

#include "config/address.hpp"
#include "config/quantities.hpp"
#include "config/tls.hpp"
#include "proxy/listener_set.hpp"
#include "proxy/resources/memory.hpp"
#include "proxy/resources/monitor.hpp"
#include "proxy/resources/processors.hpp"
#include "proxy/telemetry/repeat_filter.hpp"
#include "proxy/upstream/discovery.hpp"
#include "proxy/upstream/housekeeper.hpp"
#include "proxy/worker.hpp"

namespace seawall::proxy {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t access_log_buffer = std::size_t{2} * 1024 * 1024;
/// Looking for idle connections means visiting them all. So each look closes one in this many, and
/// the next waits until the room has been used, or for this long.
constexpr std::size_t connections_per_idle_close = 50;
constexpr std::chrono::milliseconds between_idle_closes{50};
constexpr std::chrono::milliseconds between_looks{5};
/// How long a proxy that replaces another waits for its Kubernetes Services to be listed.
constexpr std::chrono::seconds discovery_patience{30};

/// Once a process has threads, each doubling of its descriptor table stalls the one that caused it
/// for many milliseconds, just as a surge begins. Using one high number now grows it in advance.
void grow_descriptor_table() {
  constexpr int ample = 65536;
  const net::Descriptor highest{
      fcntl(STDERR_FILENO, F_DUPFD, std::min(getdtablesize(), ample) - 1)};
}

enum class Shortage : std::uint8_t { connections, descriptors_or_memory };

/// Runs a loop from construction to destruction.
class LoopThread {
 public:
  explicit LoopThread(net::Loop& loop) : loop_(loop), thread_([&loop] { loop.run(); }) {}
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() { loop_.stop(); }

 private:
  net::Loop& loop_;
  std::jthread thread_;
};

/// Waits until a loop on another thread has done `work`, and throws what that throws.
void run_on(net::Loop& loop, std::function<void()> work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
  std::future<void> done = task->get_future();
  loop.inbox()->post([task] { (*task)(); });
  done.get();
}

void wait_until(TimePoint due, const std::stop_token& stop, const std::function<bool()>& done) {
  while (!done() && !stop.stop_requested() && steady_clock::now() < due) {
    std::this_thread::sleep_for(between_looks);
  }
}

void refuse_fixed_changes(const config::Config& running, const config::Config& wanted) {
  const auto keep = [](const std::string& key, const auto& before, const auto& after) {
    if (before != after) {
      throw std::runtime_error{'"' + key +
                               "\" cannot change while the proxy runs; restart it instead"};
    }
  };
  keep("threads", running.threads, wanted.threads);
  const auto admin_address = [](const config::Config& each) {
    return each.admin.address ? to_string(*each.admin.address) : "";
  };
  keep("admin", admin_address(running), admin_address(wanted));
}

}  // namespace

class Proxy::State {
 public:
  State(config::Config config, Logging logging, Handover handover) : log(logging == Logging::on) {
    access_log_.direct_to(open_access_log(config.access_log));
    if (logging == Logging::on) {
      spans_ = export_spans(config.name, log);
    }
    const auto topology = prepare(std::move(config), nullptr);
    const unsigned count = worker_count(topology->config);
    std::vector<const WorkerLoad*> loads;
    for (unsigned number = 0; number < count; ++number) {
      workers_.emplace_back(topology, SharedState{stores_, resources_, access_log_, spans_.get()},
                            number);
      loads.push_back(&workers_.back().load());
    }
    listeners_ = std::make_unique<ListenerSet>(
        accept_loop(), std::move(handover.open_socket),
        [this](AcceptedSocket accepted) { dispatch(std::move(accepted)); },
        [this] {
          resources_.note_descriptor_shortage();
          make_room(Shortage::descriptors_or_memory);
        });
    put_into_effect(topology);
    discovery_->follow(*topology);
    if (handover.has_predecessor) {
      await_replicas(handover.called_off);
    }
    housekeeper_.follow(topology);
    monitor_ = std::make_unique<Monitor>(housekeeper_.loop(), log, access_log_, resources_, loads);

    for (Worker& worker : workers_) {
      start(worker.loop());
    }
    start(housekeeper_.loop());
  }

  void reload(config::Config config) {
    const std::lock_guard lock{changing_};
    if (draining_) {
      throw std::runtime_error{"the proxy is shutting down"};
    }
    const auto running = topology();
    refuse_fixed_changes(running->config, config);
    net::Descriptor access_log = open_access_log(config.access_log);
    std::shared_ptr<Topology> next;
    try {
      next = prepare(std::move(config), running.get());
      // Both happen in one task on the accepting thread, so that workers learn of a new listener
      // before they get its connections.
      run_on(accept_loop(), [&] {
        put_into_effect(next);
        tell_workers([next](Worker& worker) { worker.adopt(next); });
      });
    } catch (...) {
      stores_.close_unused(running->config);
      throw;
    }
    // Requests that began under a file with a log still have their lines to write.
    if (access_log) {
      access_log_.direct_to(std::move(access_log));
    }
    discovery_->follow(*next);
    run_on(housekeeper_.loop(), [&] { housekeeper_.follow(next); });
    for (Worker& worker : workers_) {
      run_on(worker.loop(), [] {});
    }
    stores_.close_unused(next->config);
    ++reloads_;
    last_reload_ok_ = true;
    log_reload(*running, *next);
  }

  void note_failed_reload(const std::string& why) {
    ++failed_reloads_;
    last_reload_ok_ = false;
    std::istringstream lines{why};
    for (std::string line; std::getline(lines, line);) {
      log.warn(line);
    }
    log.warn("reload failed, so the previous configuration stays in force");
  }

  bool drain_inbound(const std::stop_token& stop) {
    const TimePoint due = serve_out_delay(stop);
    return !stop.stop_requested() && close_and_wait(Direction::inbound, due, stop);
  }

  bool drain(const std::stop_token& stop) {
    const TimePoint due = serve_out_delay(stop);
    for (const Direction direction : {Direction::inbound, Direction::outbound}) {
      close_and_wait(direction, due, stop);
    }
    // A keyed request goes on when its client has left, and its result may wait for the store.
    wait_until(due, stop, [this] { return stores_.keys_settled(); });

    const std::size_t left = connections();
    const bool settled = stores_.keys_settled();
    if (left == 0 && settled) {
      log.info("drained");
    } else {
      log.warn(fmt::format("drain {}; connections cut off: {}{}",
                           stop.stop_requested() ? "interrupted" : "timed out", left,
                           settled ? "" : "; some idempotency keys are not settled"));
    }
    return left == 0 && settled;
  }

  [[nodiscard]] ProcessStats process_stats() const {
    ProcessStats process_stats = monitor_->process_stats();
    process_stats.connections = connections();
    process_stats.spans_lost = spans_ ? spans_->lost() : 0;
    process_stats.reloads = reloads_;
    process_stats.failed_reloads = failed_reloads_;
    process_stats.last_reload_ok = last_reload_ok_;
    return process_stats;
  }

  [[nodiscard]] std::shared_ptr<const Topology> topology() const {
    const std::lock_guard lock{current_mutex_};
    return topology_;
  }

  [[nodiscard]] std::vector<std::uint16_t> ports() const {
    const std::lock_guard lock{current_mutex_};
    return ports_;
  }

  [[nodiscard]] std::size_t connections() const {
    return listeners_->connections(Direction::inbound) +
           listeners_->connections(Direction::outbound);
  }

  [[nodiscard]] metrics::Readiness readiness() const {
    if (draining_ && !has_successor) {
      return metrics::Readiness::draining;
    }
    return discovery_->ready() ? metrics::Readiness::ready : metrics::Readiness::starting;
  }

  [[nodiscard]] bool responds() {
    std::size_t none = 0;
    if (!unanswered_pings_.compare_exchange_strong(none, workers_.size())) {
      return false;
    }
    tell_workers([this](Worker&) { --unanswered_pings_; });
    return true;
  }

  EventLog log;
  std::atomic<bool> has_successor = false;

 private:
  void await_replicas(const std::function<bool()>& called_off) const {
    wait_until(steady_clock::now() + discovery_patience, {},
               [&] { return discovery_->informed() || called_off(); });
    if (called_off() || !discovery_->informed()) {
      throw std::runtime_error{fmt::format(
          "{}, so the running proxy keeps its sockets",
          called_off() ? "told to stop" : "cannot find the replicas through DNS or Kubernetes")};
    }
  }

  /// Begins the drain, unless it has begun. Returns the time by which requests must then end.
  TimePoint serve_out_delay(const std::stop_token& stop) {
    std::unique_lock lock{changing_};
    const config::Drain settings = topology()->config.drain;
    if (!draining_.exchange(true)) {
      const Duration delay = has_successor ? Duration{} : settings.delay;
      delay_ends_ = engine::after(steady_clock::now(), delay);
      log.info(fmt::format("draining: listeners close in {1}; connections open: {0}", connections(),
                           config::format_duration(delay)));
    }
    lock.unlock();
    wait_until(delay_ends_, stop, [this] { return has_successor.load(); });
    return engine::after(steady_clock::now(), settings.timeout);
  }

  /// Returns whether the connections of these listeners have ended.
  bool close_and_wait(Direction direction, TimePoint due, const std::stop_token& stop) {
    run_on(accept_loop(), [&] {
      listeners_->close(direction);
      tell_workers([direction](Worker& worker) { worker.drain(direction); });
    });
    const auto ended = [&] { return listeners_->connections(direction) == 0; };
    wait_until(due, stop, ended);
    return ended();
  }

  void start(net::Loop& loop) {
    loop.on_warning([this, &loop](std::string_view line) {
      if (repeats_.admits(line, loop.now())) {
        log.warn(line);
      }
    });
    threads_.emplace_back(loop);
  }

  std::shared_ptr<Topology> prepare(config::Config config, const Topology* running) {
    for (const std::string& line : config::expired_certificates(config)) {
      log.warn(line);
    }
    discovery_->check(config);
    stores_.open(config);
    return std::make_shared<Topology>(std::move(config), running, log, steady_clock::now());
  }

  /// Changes nothing if it throws.
  void put_into_effect(const std::shared_ptr<Topology>& topology) {
    listeners_->follow(*topology);
    resources_.follow(topology->config);
    topology->take_effect(steady_clock::now());
    const std::lock_guard lock{current_mutex_};
    topology_ = topology;
    ports_.clear();
    for (const Listener& listener : topology->listeners) {
      ports_.push_back(listeners_->port(listener));
    }
  }

  void log_reload(const Topology& before, const Topology& after) {
    const auto log_news = [this](const Topology& one, const Topology& other, const char* how) {
      for (const Listener& listener : one.listeners) {
        if (other.find_listener(listener.key) == nullptr) {
          log.info(fmt::format("listener {}: {}", to_string(listener.config.address), how));
        }
      }
      for (const Upstream& upstream : one.upstreams) {
        if (other.find_upstream(upstream.config.guard.name) == nullptr) {
          log.info(fmt::format("upstream {}: {}", upstream.config.guard.name, how));
        }
      }
    };
    log_news(before, after, "removed");
    log_news(after, before, "added");
    log.info("reloaded");
  }

  /// The first worker accepts for all, and hands connections out. The kernel's own ways of
  /// sharing a port either pile connections on one thread or let a second proxy bind it unnoticed.
  net::Loop& accept_loop() { return workers_.front().loop(); }

  void dispatch(AcceptedSocket accepted) {
    ConnectionAdmission admission = resources_.admit_connection();
    if (!admission.overflow) {
      room_unused_ -= room_unused_ > 0 ? 1 : 0;
    } else {
      make_room(resources_.short_of_memory() ? Shortage::descriptors_or_memory
                                             : Shortage::connections);
    }
    if (admission.token) {
      Worker& worker = choose_worker();
      worker.loop().inbox()->post([&worker, admission = std::move(admission),
                                   counted = worker.load().token(),
                                   shared = std::make_shared<AcceptedSocket>(std::move(accepted))] {
        worker.serve(std::move(*shared), admission, counted);
      });
    }
  }

  Worker& choose_worker() {
    readings_.clear();
    for (const Worker& worker : workers_) {
      readings_.push_back(worker.load().read());
    }
    return workers_[least_busy(readings_, dispatched_++)];
  }

  void tell_workers(const std::function<void(Worker&)>& what) {
    for (Worker& worker : workers_) {
      worker.loop().inbox()->post([&worker, what] { what(worker); });
    }
  }

  void make_room(Shortage shortage) {
    const TimePoint now = accept_loop().now();
    if (room_unused_ > 0 && now < next_idle_close_) {
      return;
    }
    next_idle_close_ = now + between_idle_closes;
    room_unused_ = connections() / connections_per_idle_close / workers_.size() + 1;
    tell_workers([shortage, count = room_unused_](Worker& worker) {
      worker.close_idle_clients(count);
      if (shortage == Shortage::descriptors_or_memory) {
        worker.close_idle_upstreams();
      }
    });
  }

  /// Orders reloads, and the start of a drain.
  std::mutex changing_;
  std::atomic<bool> draining_ = false;
  /// Set once, with `draining_`.
  TimePoint delay_ends_{};
  std::atomic<std::size_t> unanswered_pings_ = 0;
  mutable std::mutex current_mutex_;
  std::shared_ptr<const Topology> topology_;
  std::vector<std::uint16_t> ports_;
  std::atomic<std::uint64_t> reloads_ = 0;
  std::atomic<std::uint64_t> failed_reloads_ = 0;
  std::atomic<bool> last_reload_ok_ = true;

  LineWriter access_log_{access_log_buffer};
  /// Null unless the environment names a collector.
  std::unique_ptr<SpanExporter> spans_;
  ResourceLimits resources_;
  RepeatFilter repeats_;
  Stores stores_{[this](std::string_view line) { log.warn(line); }};
  std::deque<Worker> workers_;
  /// These five belong to the accepting thread.
  std::unique_ptr<ListenerSet> listeners_;
  std::size_t dispatched_ = 0;
  std::vector<WorkerReading> readings_;
  TimePoint next_idle_close_{};
  std::size_t room_unused_ = 0;
  Housekeeper housekeeper_{log};
  /// On the housekeeper's loop.
  std::unique_ptr<Monitor> monitor_;
  const std::unique_ptr<Discovery> discovery_ = make_discovery(log);
  /// Last, so that every thread has stopped before anything else is destroyed.
  std::deque<LoopThread> threads_;
};

Proxy::Proxy(config::Config config, Logging logging, Handover handover) {
  grow_descriptor_table();
  share_heap_if_capped();
  state_ = std::make_unique<State>(std::move(config), logging, std::move(handover));
}

Proxy::~Proxy() = default;

void Proxy::reload(config::Config config) { state_->reload(std::move(config)); }

bool Proxy::try_reload(const std::function<config::Config()>& read) {
  try {
    reload(read());
    // Reading a file takes many times its size, which would count towards the ceiling.
    malloc_trim(0);
    return true;
  } catch (const std::exception& error) {
    state_->note_failed_reload(error.what());
    return false;
  }
}

bool Proxy::drain(const std::stop_token& stop) { return state_->drain(stop); }
bool Proxy::drain_inbound(const std::stop_token& stop) { return state_->drain_inbound(stop); }
void Proxy::note_successor() { state_->has_successor = true; }
bool Proxy::responds() { return state_->responds(); }
std::shared_ptr<const Topology> Proxy::topology() const { return state_->topology(); }
ProcessStats Proxy::process_stats() const { return state_->process_stats(); }
metrics::Readiness Proxy::readiness() const { return state_->readiness(); }
std::size_t Proxy::connections() const { return state_->connections(); }
std::vector<std::uint16_t> Proxy::ports() const { return state_->ports(); }
EventLog& Proxy::log() const { return state_->log; }

}  // namespace seawall::proxy
