#include "proxy/upstream/health_checks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/request/local_replies.hpp"
#include "proxy/upstream/connection_pools.hpp"
#include "proxy/upstream/grpc_health.hpp"

namespace seawall::proxy {
namespace {

/// A gRPC health answer has 7 bytes today. One that is cut here fails the check.
constexpr std::size_t longest_health_answer = 4096;

}  // namespace

class HealthChecks::Probe final : private http::ResponseHandler {
 public:
  Probe(HealthChecks& checks, Endpoint endpoint)
      : checks_(checks),
        endpoint_(std::move(endpoint)),
        grpc_service_(checks.upstream_->config.health_grpc_service) {
    if (grpc_service_ && endpoint_.settings.scheme == config::Scheme::http) {
      endpoint_.settings.scheme = config::Scheme::h2c;
    }
    // A new connection each time, since a replica that accepts none is of no use.
    endpoint_.options.keep_for = Duration::zero();
    client_ = make_client(checks.loop_, endpoint_);
  }

  void ask() {
    const TimePoint now = checks_.loop_.now();
    if (stream_ != nullptr) {
      if (!answered_ && now - asked_at_ < patience) {
        return;
      }
      stream_->abort();
      if (!answered_) {
        report("no answer");
      }
    }
    const config::Upstream& upstream = checks_.upstream_->config;
    std::vector<http::Field> fields{{"User-Agent", "seawall-health"}};
    if (grpc_service_) {
      fields.push_back({"Content-Type", "application/grpc"});
    }
    for (const auto& [name, value] : upstream.set_headers) {
      std::erase_if(fields, [&name = name](auto& field) { return http::same(field.name, name); });
      fields.push_back({name, value});
    }
    const std::string authority = upstream.host.value_or(endpoint_.authority);
    asked_at_ = now;
    answered_ = false;
    answer_.clear();
    const http::RequestHead head{
        .method = grpc_service_ ? "POST" : "GET",
        .target = grpc_service_ ? grpc_health::check_path : upstream.health_path,
        .authority = authority,
        .fields = fields,
        .has_body = grpc_service_.has_value()};
    stream_ = &client_->open(head, *this, http::Reuse::forbidden);
    if (grpc_service_) {
      stream_->send_body(grpc_health::request_for(*grpc_service_));
      stream_->send_end({});
    }
  }

 private:
  void on_head(const http::ResponseHead& head) override {
    checks_.blind_ = false;
    if (!grpc_service_) {
      conclude(head.status < 400 ? "" : fmt::format("status {}", head.status));
    } else if (head.status != 200) {
      conclude(fmt::format("status {}", head.status));
    }
    if (!head.has_body) {
      on_end(head.fields);
    }
  }

  void on_body(std::string_view bytes) override {
    if (!answered_) {
      answer_ += bytes.substr(0, longest_health_answer - answer_.size());
    }
  }

  void on_end(http::Fields trailers) override {
    stream_ = nullptr;
    if (!answered_) {
      conclude(grpc_health::fault_in(answer_, trailers));
    }
  }

  /// The check has passed if `fault` is empty.
  void conclude(std::string_view fault) {
    answered_ = true;
    if (fault.empty()) {
      checks_.upstream_->dependency->replicas().heartbeat(endpoint_.name, checks_.loop_.now());
      fault_.clear();
    } else {
      report(fault);
    }
  }

  void on_failure(http::StreamError why) override {
    stream_ = nullptr;
    checks_.blind_ = why == http::StreamError::no_resources;
    if (!checks_.blind_ && !answered_) {
      report(problem_of({.reason = Reason::failed}, why).error);
    }
  }

  /// Logs why checks fail, whenever that changes.
  void report(std::string_view fault) {
    if (fault != fault_) {
      fault_ = fault;
      checks_.loop_.warn(fmt::format("upstream {}: replica {} failed a health check ({})",
                                     checks_.upstream_->config.guard.name, endpoint_.name, fault));
    }
  }

  void on_interim(const http::ResponseHead& /*head*/) override {}
  void on_drained() override {}

  HealthChecks& checks_;
  Endpoint endpoint_;
  const std::optional<std::string> grpc_service_;
  std::unique_ptr<http::Client> client_;
  http::ClientStream* stream_ = nullptr;
  TimePoint asked_at_{};
  bool answered_ = false;
  std::string answer_;
  std::string fault_;
};

HealthChecks::HealthChecks(net::Loop& loop) : loop_(loop), timer_(loop, [this] { tick(); }) {}

HealthChecks::~HealthChecks() = default;

bool HealthChecks::wanted(const Upstream& upstream) {
  const HealthOptions& health = upstream.config.guard.health;
  return health.enabled && health.interval != engine::forever;
}

void HealthChecks::follow(std::shared_ptr<const Upstream> upstream) {
  const Duration interval = upstream->config.guard.health.interval;
  if (!upstream_ || upstream_->config.guard.health.interval != interval) {
    due_ = loop_.now();
    timer_.set(due_);
  }
  if (upstream_ && upstream_->config.health_grpc_service != upstream->config.health_grpc_service) {
    probes_.clear();
  }
  upstream_ = std::move(upstream);
}

void HealthChecks::tick() {
  if (!std::exchange(blind_, false)) {
    upstream_->dependency->replicas().observer_alive(loop_.now());
  }
  std::erase_if(probes_, [](const auto& each) { return !each.first->listed; });
  for (const auto& [name, member] : upstream_->cluster->members()) {
    auto& probe = probes_[member];
    if (!probe) {
      probe = std::make_unique<Probe>(*this, member->endpoint);
    }
    probe->ask();
  }
  // Keeps to the beat, without making up for beats that were missed.
  const Duration interval = upstream_->config.guard.health.interval;
  due_ = std::max(engine::after(due_, interval), engine::after(loop_.now(), interval / 2));
  timer_.set(due_);
}

}  // namespace seawall::proxy
