// From the client's request to the engine's attempts. The way back is in exchange_response.cpp.
#include "proxy/request/exchange.hpp"

#include <algorithm>

#include "proxy/request/classify.hpp"
#include "proxy/request/grpc.hpp"
#include "proxy/request/request_context.hpp"
#include "proxy/tracing/request_trace.hpp"

namespace seawall::proxy {
namespace {

constexpr std::chrono::milliseconds between_looks_for_replicas{2};

constexpr Problem slow_body{408, request_error, "bad_request",
                            "The request did not arrive in time."};

// A server may close an idle connection at any moment, and nothing then tells whether it read a
// request that had just arrived. That would lose a request that cannot be sent again, and leave a
// key unknown. An authenticated connection cannot be replaced, though.
http::Reuse reuse_for(const engine::Request& request, const Upload& upload,
                      const engine::Plan& plan, const ConnectionPools::EndpointPool& pool) {
  if (request.detached && !request.repeatable && !pool.exclusive) {
    return http::Reuse::single_use;
  }
  if (plan.fresh_connection) {
    return http::Reuse::forbidden;
  }
  const bool resendable = request.repeatable && !upload.streams();
  return resendable || pool.exclusive ? http::Reuse::allowed : http::Reuse::recent;
}

}  // namespace

/// A late wake may reach the exchange's next call, for which being asked early is harmless.
class Exchange::Waker final : public engine::Waker, public std::enable_shared_from_this<Waker> {
 public:
  explicit Waker(Exchange& exchange)
      : inbox_(exchange.worker_.loop.inbox()), exchange_(&exchange) {}

  void wake() noexcept override {
    if (const auto inbox = inbox_.lock()) {
      inbox->post([self = shared_from_this()] {
        if (self->exchange_ != nullptr) {
          self->exchange_->drive();
        }
      });
    }
  }

  void detach() noexcept { exchange_ = nullptr; }

 private:
  std::weak_ptr<net::Inbox> inbox_;
  /// Used only on the exchange's own thread.
  Exchange* exchange_;
};

Exchange::Exchange(WorkerContext& worker)
    : worker_(worker), timer_(worker.loop, [this] { on_timer(); }) {}

Exchange::~Exchange() {
  if (waker_) {
    waker_->detach();
  }
}

void Exchange::begin(http::ServerStream& client, std::shared_ptr<Route> route,
                     std::string_view target, std::shared_ptr<RequestTrace> trace) {
  const http::RequestHead& head = client.request();
  trace_ = std::move(trace);
  attach(client, std::move(route), target);
  request_ = read_request_context(head, client.peer(), *route_, now(), worker_, rate_keys_);
  yields_memory_ = route_->config.guarded && !worker_.resources.short_of_memory();
  worker_.note_allocated(target.size() + http::size_of(head.fields));

  if (is_grpc(head)) {
    client.allow_silence(route_->config.stream_idle_timeout);
  }

  const bool small = head.length && *head.length <= worker_.topology->config.limits.replay_size;
  if (head.has_body && small && !head.expects_continue) {
    phase_ = Phase::buffering;
    timer_.set(engine::after(now(), worker_.topology->limits.idle_timeout));
  } else {
    start_call();
  }
}

void Exchange::begin_whole(http::ServerStream& client, std::shared_ptr<Route> route,
                           const engine::Request& request, std::string_view body,
                           std::shared_ptr<RequestTrace> trace) {
  trace_ = std::move(trace);
  attach(client, std::move(route), client.request().target);
  request_ = request;
  if (client.request().has_body) {
    upload_.add(body);
    upload_.end({});
  }
  start_call();
}

void Exchange::attach(http::ServerStream& client, std::shared_ptr<Route> route,
                      std::string_view target) {
  SEAWALL_DEBUG_CHECK(phase_ == Phase::idle);
  client_ = &client;
  route_ = std::move(route);
  target_ = target;
  upload_.begin(worker_.topology->config.limits.replay_size, client.request());
  effects_ = {};
  unguarded_tried_ = {};
  looked_up_ = false;
  client.attach(*this);
}

http::ServerStream& Exchange::retire() {
  SEAWALL_DEBUG_CHECK(phase_ != Phase::idle);
  response_.clear();
  timer_.cancel();
  grpc_.reset();
  call_.reset();
  trace_.reset();
  unguarded_ = {};
  awaited_lookup_.reset();
  recording_.reset();
  upload_.clear();
  attempts_.clear();
  route_.reset();
  phase_ = Phase::idle;
  worker_.exchanges.retire(*this);
  return *client_;
}

// From the client

void Exchange::on_body(std::string_view bytes) {
  // Heads cost little, so a flood of them can be let in before their bodies begin to count.
  if (worker_.resources.short_of_memory() && yields_memory_ && !relaying() && !has_sent()) {
    cancel_call();
    worker_.shed(retire(), no_memory);
    return;
  }
  upload_.add(bytes);
  pump_upload();
  // What has been passed on and forgotten costs nothing.
  worker_.note_allocated(std::min(bytes.size(), upload_.kept()));
}

void Exchange::on_end(http::Fields trailers) {
  upload_.end(trailers);
  if (phase_ == Phase::buffering) {
    start_call();
    return;
  }
  pump_upload();
  // Whether a gRPC call's one message comes in the same packet as its head is a matter of chance.
  if (phase_ == Phase::calling && upload_.can_replay()) {
    call_->allow_hedging(now());
    drive();
  }
}

void Exchange::on_drained() {
  if (relaying()) {
    response_.source()->stream->pause(false);
  }
}

void Exchange::on_failure(http::StreamError /*why*/) {
  if (phase_ == Phase::calling) {
    cancel_call();
    count_call(now());
  }
  end_grpc({.outcome = Outcome::ignored});
  retire();
}

void Exchange::on_timer() {
  if (phase_ == Phase::buffering) {
    worker_.reject(retire(), slow_body);
  } else if (phase_ == Phase::resolving) {
    start_call();
  } else if (phase_ == Phase::calling) {
    on_call_timer();
  } else {
    watch_grpc_stream();
  }
}

// A body that is still coming has at most one attempt, because such a call is not yet hedged.
UpstreamRequest* Exchange::upload_target() const {
  return relaying() ? response_.source() : attempts_.first_running();
}

void Exchange::pump_upload() {
  if (!client_->request().has_body) {
    return;
  }
  UpstreamRequest* target = upload_target();
  const BodyBuffer::Cursor before = target != nullptr ? target->upload : BodyBuffer::Cursor{};
  const auto [forgot, backed_up] = upload_.feed(target, worker_.cannot_spare(upload_.kept()));
  if (forgot) {
    call_->forbid_resending();
  }
  client_->pause(backed_up);
  if (target != nullptr && phase_ == Phase::calling) {
    if (target->undelivered && target->upload != before) {
      target->undelivered = 0;
      call_->restart_time(target->attempt, now());
    }
    const bool waiting = upload_.waits_on_client(*target);
    if (waiting != std::exchange(target->waiting_on_caller, waiting)) {
      call_->set_waiting_on_caller(target->attempt, waiting, now());
    }
  }
}

// The engine's steps

std::shared_ptr<engine::Waker> Exchange::waker() {
  if (!waker_) {
    waker_ = std::make_shared<Waker>(*this);
  }
  return waker_;
}

void Exchange::start_call() {
  if (phase_ != Phase::resolving) {
    call_began_ = now();
  }
  const TimePoint routes_deadline =
      request_.detached ? engine::never : engine::after(call_began_, route_->deadline());
  if (route_->upstream.cluster->locating() &&
      now() < std::min(request_.deadline, routes_deadline)) {
    phase_ = Phase::resolving;
    timer_.set(now() + between_looks_for_replicas);
    return;
  }
  request_.can_hedge = !upload_.streams();
  request_.seed = worker_.random.next();
  engine::WakerSource& wakers = *this;
  call_.emplace(route_->guard, request_, wakers, call_began_, trace_);
  if (is_grpc(client_->request())) {
    grpc_.emplace(*call_, *route_, upload_, request_.deadline, call_began_);
  }
  phase_ = Phase::calling;
  drive();
}

void Exchange::drive() {
  while (phase_ == Phase::calling) {
    const engine::CallStep step = call_->next(now());
    switch (step.kind) {
      case engine::CallStep::Kind::send:
        send(step.attempt);
        break;
      case engine::CallStep::Kind::cancel:
        cancel(step.attempt);
        break;
      case engine::CallStep::Kind::wait:
        timer_.set(std::min(
            {step.until, grpc_ ? grpc_->watch_upload(upload_target(), now()) : engine::never,
             awaited_lookup_ ? now() + between_looks_for_replicas : engine::never}));
        return;
      case engine::CallStep::Kind::finish:
        timer_.cancel();
        count_call(now());
        conclude();
        return;
    }
  }
}

void Exchange::on_call_timer() {
  if (awaited_lookup_ && awaited_lookup_->over(now())) {
    const engine::AttemptId attempt = awaited_lookup_->attempt;
    const http::StreamError why = awaited_lookup_->failure;
    awaited_lookup_.reset();
    report_failure(attempt, why, classify(why, false, false));
    return;
  }
  attempts_.for_each_running([this](UpstreamRequest& request) {
    if (call_->times_out(request.attempt, now())) {
      on_time_up(request);
    }
  });
  drive();
}

// Only what is stuck is cut off. A client that falls silent meets the idle timeout, and an upstream
// may still be reading megabytes that the kernel took long ago.
void Exchange::on_time_up(UpstreamRequest& request) {
  if (grpc_) {
    grpc_->outlast_deadline(request, now());
  } else if (request.undelivered) {
    const std::uint64_t left = request.stream->undelivered();
    if (std::exchange(request.undelivered, left) != left || request.waiting_on_caller) {
      call_->restart_time(request.attempt, now());
    }
  }
  if (call_->times_out(request.attempt, now())) {
    keep_slots(request);
  }
}

void Exchange::keep_slots(UpstreamRequest& request) {
  if (auto slots = call_->keep_slots(request.attempt, now())) {
    request.kept = std::make_shared<RouteSlots>(route_->state, std::move(*slots));
  }
}

void Exchange::choose_unguarded(engine::Plan& plan) {
  engine::ReplicaSet& replicas = route_->upstream.dependency->replicas();
  const bool remote = !replicas.has_healthy(engine::Locality::local, unguarded_tried_, now()) &&
                      replicas.has_healthy(engine::Locality::remote, unguarded_tried_, now());
  unguarded_ = replicas.choose(remote ? engine::Locality::remote : engine::Locality::local,
                               unguarded_tried_, worker_.random, now());
  unguarded_tried_.add(unguarded_.id());
  plan.replica = unguarded_.id();
  plan.endpoint = unguarded_.address();
}

void Exchange::send(engine::AttemptId attempt) {
  engine::Plan plan = call_->plan(attempt);
  if (!route_->config.guarded) {
    choose_unguarded(plan);
  }
  auto pool = worker_.pools.find(*route_->upstream.cluster, plan, *client_);
  if (!pool) {
    call_->attempt_ended(attempt, {.refusal = Reason::no_endpoint}, now());
    return;
  }
  UpstreamRequest& upstream = attempts_.start(attempt);
  upstream.pool = std::move(pool);
  upstream.id = http::Digits{worker_.random.next(), 16};
  if (request_.attempt > 1 && client_->peer().trust != http::Trust::full) {
    plan.number = 1;  // The client's own number is passed on only if the client is trusted.
  }
  if (grpc_) {
    plan.timeout = grpc_->time_for(plan.timeout, now());
    upstream.ends_at = engine::after(now(), plan.timeout);
  } else if (upload_.streams()) {
    // The upstream would hold the upload against any time that it is told.
    plan.timeout = engine::between(now(), request_.deadline);
    upstream.undelivered = 0;
  }
  const http::RequestHead head = worker_.forwarding.request(
      *client_, target_, *route_, plan, upstream.id, upstream.pool->member->endpoint);
  upstream.stream = &upstream.pool->client->open(
      head, upstream, reuse_for(request_, upload_, plan, *upstream.pool));
  client_->note_attempt(plan.endpoint);
  if (trace_) {
    trace_->note_sent(plan.traceparent, upstream.pool->member->endpoint, head);
  }
  if (upload_.complete()) {
    upload_.feed(&upstream, false);
  } else {
    pump_upload();
  }
}

void Exchange::cancel(engine::AttemptId attempt) {
  if (awaited_lookup_ && awaited_lookup_->attempt == attempt) {
    awaited_lookup_.reset();
    return;
  }
  effects_.add_unanswered(attempts_.stop(attempt).abort());
}

void Exchange::cancel_call() {
  if (phase_ == Phase::calling) {
    attempts_.for_each_running([this](UpstreamRequest& request) { keep_slots(request); });
    call_->cancel(now());
    for (auto step = call_->next(now()); step.kind == engine::CallStep::Kind::cancel;
         step = call_->next(now())) {
      cancel(step.attempt);
    }
  }
}

void Exchange::watch_grpc_stream() {
  const UpstreamRequest& stream = *response_.source();
  if (now() >= stream.ends_at) {
    cut_grpc_stream(stream, http::StreamError::closed);
    return;
  }
  if (now() >= grpc_->proven_at()) {
    grpc_->prove(now());
  }
  timer_.set(std::min(stream.ends_at, grpc_->proven_at()));
}

void Exchange::end_grpc(const Verdict& verdict) {
  const auto ending = grpc_ ? grpc_->end(verdict, now()) : std::nullopt;
  if (!ending) {
    return;
  }
  TrafficMeter& traffic = route_->state->traffic;
  if (ending->error) {
    // The stream began with 200, whatever its trailers say.
    traffic.add_error(worker_.number, *ending->error, ending->answered, ending->at - call_began_,
                      {.ended = now(),
                       .caller = request_.caller,
                       .operation = request_.operation.value_or(route_->guard.operation()),
                       .status = 200});
  } else {
    traffic.add_success(worker_.number, ending->at - call_began_, request_.caller);
  }
}

void Exchange::count_call(TimePoint ended) {
  TrafficMeter& traffic = route_->state->traffic;
  if (call_->succeeded()) {
    traffic.add_success(worker_.number, ended - call_began_, request_.caller);
    return;
  }
  const http::ResponseHead* answer = call_->answered() ? response_.head() : nullptr;
  traffic.add_error(worker_.number, call_->error(), call_->answered(), ended - call_began_,
                    {.ended = ended,
                     .caller = request_.caller,
                     .operation = request_.operation.value_or(route_->guard.operation()),
                     .status = answer != nullptr ? answer->status : 0,
                     .withheld = attempts_.started() == 0 &&
                                 call_began_ < route_->guard.settings().fault_until.get()});
}

}  // namespace seawall::proxy
