#include <atomic>
#include <thread>

#include <echo.grpc.pb.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>
#include <gtest/gtest.h>

#include <seawall/grpc.hpp>

#include "support/tracer.hpp"

namespace seawall {
namespace {

using namespace std::chrono_literals;
using Handler = std::function<grpc::Status(grpc::ServerContext&)>;

class Service final : public echo::Echo::Service {
 public:
  grpc::Status Say(grpc::ServerContext* call, const echo::Note* request,
                   echo::Note* reply) override {
    ++calls;
    reply->set_text(request->text());
    return handler(*call);
  }

  Handler handler;
  std::atomic<int> calls = 0;
};

grpc::Status wait_for_cancellation(grpc::ServerContext& call) {
  while (!call.IsCancelled()) {
    std::this_thread::sleep_for(1ms);
  }
  return grpc::Status::CANCELLED;
}

class Grpc : public testing::Test {
 protected:
  Grpc() {
    int port = 0;
    server_ = grpc::ServerBuilder{}
                  .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                  .RegisterService(&service)
                  .BuildAndStart();
    grpc::ChannelArguments direct;
    direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    direct.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // Or the client drops its count of attempts.
    stub_ = echo::Echo::NewStub(grpc::CreateCustomChannel(
        "ipv4:127.0.0.1:" + std::to_string(port), grpc::InsecureChannelCredentials(), direct));
  }

  grpc::Status say(grpc::ClientContext& context) {
    echo::Note request;
    request.set_text("hello");
    return stub_->Say(&context, request, &reply);
  }

  Result<grpc::Status> call(const Operation& operation, const CallOptions& options = {}) {
    return grpc_call(
        operation, [this](grpc::ClientContext& context) { return say(context); }, options);
  }

  /// How an answer with this code, and this pushback unless it is empty, is judged.
  Verdict verdict_on(grpc::StatusCode code, const std::string& pushback = "") {
    service.handler = [=](grpc::ServerContext& incoming) {
      if (!pushback.empty()) {
        incoming.AddTrailingMetadata("grpc-retry-pushback-ms", pushback);
      }
      return grpc::Status{code, ""};
    };
    grpc::ClientContext context;
    return grpc_verdict_of(say(context), context);
  }

  /// What a server makes of a call that has this one piece of metadata.
  Context context_with(const std::string& key, const std::string& value, GrpcCaller caller) {
    Context seen;
    service.handler = [&](grpc::ServerContext& incoming) {
      seen = grpc_context_of(incoming, caller);
      return grpc::Status::OK;
    };
    grpc::ClientContext context;
    context.AddMetadata(key, value);
    EXPECT_TRUE(say(context).ok());
    return seen;
  }

  void serve_with(const Admission& admission) {
    service.handler = [admission](grpc::ServerContext& incoming) {
      const auto ticket =
          admission.admit({.parent = grpc_context_of(incoming, GrpcCaller::trusted)});
      return ticket ? grpc::Status::OK : grpc_refuse(incoming, ticket.error());
    };
  }

  ManualClock clock;
  Guard guard{{.clock = clock}};
  Service service;
  echo::Note reply;

 private:
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<echo::Echo::Stub> stub_;
};

TEST_F(Grpc, ARetryReachesTheServerWithItsDeadlineCriticalityAndNumber) {
  Context seen;
  service.handler = [&](grpc::ServerContext& incoming) {
    seen = grpc_context_of(incoming, GrpcCaller::trusted);
    EXPECT_LT(incoming.deadline(), std::chrono::system_clock::now() + 21s);
    return grpc::Status{seen.attempt == 1 ? grpc::UNAVAILABLE : grpc::OK, ""};
  };
  const TimePoint start = Clock{}.now();
  EXPECT_TRUE(
      call(guard, {.repeatable = true, .criticality = Criticality::sheddable, .deadline = 20s}));
  EXPECT_EQ(reply.text(), "hello");
  EXPECT_EQ(seen.attempt, 2);
  EXPECT_EQ(seen.criticality, Criticality::sheddable);
  EXPECT_GT(seen.deadline, start + 19s);
  EXPECT_LE(seen.deadline, Clock{}.now() + 20s);
}

TEST_F(Grpc, EachAttemptSendsItsOwnTraceparent) {
  std::vector<std::string> seen;
  service.handler = [&](grpc::ServerContext& incoming) {
    for (auto [each, end] = incoming.client_metadata().equal_range("traceparent"); each != end;
         ++each) {
      seen.emplace_back(each->second.data(), each->second.size());
    }
    return grpc::Status{service.calls == 1 ? grpc::UNAVAILABLE : grpc::OK, ""};
  };
  guard.reconfigure({.on_call = test::Tracer::on_call});
  test::current_trace = 'a';
  EXPECT_TRUE(call(guard, {.repeatable = true}));
  EXPECT_EQ(seen, (std::vector{test::traceparent_of('a', 1), test::traceparent_of('a', 2)}));
}

TEST_F(Grpc, ACallThatMayNotBeRepeatedIsMadeOnceAndKeepsItsStatus) {
  service.handler = [](grpc::ServerContext&) { return grpc::Status{grpc::UNAVAILABLE, "down"}; };
  const auto result = call(guard);
  EXPECT_EQ(service.calls, 1);
  EXPECT_TRUE(result.error().may_have_run);
  EXPECT_EQ(result.returned()->error_message(), "down");
}

TEST_F(Grpc, StatusesAndPushbackAreJudged) {
  EXPECT_EQ(verdict_on(grpc::OK).outcome, Outcome::success);
  EXPECT_EQ(verdict_on(grpc::NOT_FOUND).outcome, Outcome::permanent);
  EXPECT_FALSE(verdict_on(grpc::NOT_FOUND).server_fault);
  EXPECT_TRUE(verdict_on(grpc::INTERNAL).server_fault);
  EXPECT_EQ(verdict_on(grpc::RESOURCE_EXHAUSTED).reason, Reason::rate_limited);
  EXPECT_EQ(verdict_on(grpc::RESOURCE_EXHAUSTED, "5").outcome, Outcome::permanent);
  EXPECT_EQ(verdict_on(grpc::CANCELLED).outcome, Outcome::ignored);
  EXPECT_EQ(verdict_on(grpc::DEADLINE_EXCEEDED).outcome, Outcome::timeout);
  EXPECT_EQ(verdict_on(grpc::UNAVAILABLE).outcome, Outcome::transient);
  EXPECT_EQ(verdict_on(grpc::UNAVAILABLE, "0").outcome, Outcome::overload);
  EXPECT_EQ(verdict_on(grpc::UNAVAILABLE, "250").retry_after, 250ms);
  EXPECT_EQ(verdict_on(grpc::UNAVAILABLE, "-1").retry, RetryHint::no);
}

TEST_F(Grpc, AClassifierHasTheLastWord) {
  service.handler = [](grpc::ServerContext&) { return grpc::Status{grpc::ABORTED, ""}; };
  const auto result = grpc_call(
      guard, [this](grpc::ClientContext& context, const Attempt&) { return say(context); },
      {.repeatable = true},
      [](const grpc::Status& status, const Verdict& usual) {
        return status.error_code() == grpc::ABORTED ? Outcome::transient : usual.outcome;
      });
  EXPECT_EQ(result.error().attempts, 3);
}

TEST_F(Grpc, SilenceIsATimeout) {
  service.handler = wait_for_cancellation;
  EXPECT_EQ(call(guard, {.deadline = 30ms}).error().reason, Reason::timeout);
}

TEST_F(Grpc, TheParentsStopCancelsTheCallOnTheServerToo) {
  std::stop_source stop;
  service.handler = [stop](grpc::ServerContext& incoming) mutable {
    stop.request_stop();
    return wait_for_cancellation(incoming);
  };
  const auto result = call(Guard{{.deadline = off}}, {.parent = Context{.stop = stop.get_token()}});
  EXPECT_EQ(result.error().reason, Reason::cancelled);
}

TEST_F(Grpc, OnlyATrustedCallerSetsCriticalityAndAttempt) {
  using enum GrpcCaller;
  EXPECT_EQ(context_with("seawall-criticality", "critical_plus", untrusted).criticality,
            Criticality::critical);
  EXPECT_EQ(context_with("seawall-criticality", "urgent", trusted).criticality,
            Criticality::critical);
  EXPECT_EQ(context_with("seawall-criticality", "sheddable", untrusted).criticality,
            Criticality::sheddable);
  EXPECT_EQ(context_with("seawall-attempt", "3", untrusted).attempt, 1);
  EXPECT_EQ(context_with("seawall-attempt", "-3", trusted).attempt, 1);
  EXPECT_EQ(context_with("grpc-previous-rpc-attempts", "2", trusted).attempt, 3);
  EXPECT_EQ(context_with("grpc-previous-rpc-attempts", "0", trusted).attempt, 1);
  EXPECT_EQ(context_with("grpc-previous-rpc-attempts", "some", trusted).attempt, 1);
  EXPECT_EQ(context_with("seawall-timeout-ms", "soon", untrusted).deadline, TimePoint::max());
  const TimePoint spent = context_with("seawall-timeout-ms", "0", untrusted).deadline;
  EXPECT_LE(spent, Clock{}.now());
}

TEST_F(Grpc, AServerThatShedsDoesNotOpenTheClientsBreaker) {
  const Admission admission{{.concurrency = {.limit = 1, .queue = 0}}};
  serve_with(admission);
  const Guard client{{.throttle = off, .concurrency = off, .clock = clock}};
  {
    const auto busy = admission.admit();
    for (int i = 0; i < 60; ++i) {
      const auto result = call(client);
      ASSERT_EQ(result.error().outcome, Outcome::overload) << result.error().message();
      EXPECT_GT(result.error().retry_after, 0s);
      EXPECT_EQ(result.returned()->error_code(), grpc::UNAVAILABLE);
    }
  }
  EXPECT_TRUE(call(client));
}

TEST_F(Grpc, ARateLimitSaysWhenToComeBack) {
  serve_with(Admission{{.rate_limit = {{.rate = {1, 1h}}}}});
  EXPECT_TRUE(call(guard));
  const auto result = call(guard, {.repeatable = true});
  EXPECT_EQ(result.returned()->error_code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_GT(result.error().retry_after, 50min);
}

TEST_F(Grpc, AServerThatHasSpentItsRetriesStopsTheCallersAndKeepsItsSecrets) {
  const Guard database{{.clock = ManualClock{}}};
  service.handler = [&](grpc::ServerContext& incoming) {
    const auto broken = [] { throw std::runtime_error{"password"}; };
    return grpc_refuse(incoming, database.call(broken, {.repeatable = true}).error());
  };
  const auto result = call(guard, {.repeatable = true});
  EXPECT_EQ(service.calls, 1);
  EXPECT_TRUE(result.error().retries_spent);
  EXPECT_EQ(result.returned()->error_message(), "failed");
}

TEST_F(Grpc, OnlyAnAdmissionsRefusalSaysThatTheCallHadNoEffect) {
  const auto trailer = [this](const char* name) {
    grpc::ClientContext context;
    context.AddMetadata("seawall-attempt-id", "7");
    context.AddMetadata("seawall-timeout-ms", "0");
    EXPECT_FALSE(say(context).ok());
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto found = trailers.find(name);
    return found == trailers.end() ? "" : std::string{found->second.begin(), found->second.end()};
  };
  serve_with(Admission{});
  EXPECT_EQ(trailer("seawall-outcome"), "not-sent");
  EXPECT_TRUE(trailer("seawall-not-sent").starts_with("7 127.0.0.1:"));

  service.handler = [](grpc::ServerContext& incoming) {
    const Context parent = grpc_context_of(incoming, GrpcCaller::trusted);
    return grpc_refuse(incoming, Guard{}.call([] {}, {.parent = parent}).error());
  };
  EXPECT_EQ(trailer("seawall-outcome"), "unknown");
  EXPECT_EQ(trailer("seawall-not-sent"), "");
}

}  // namespace
}  // namespace seawall
