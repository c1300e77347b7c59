// Stands in for the tracer of a program that sets `on_call`.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include <seawall/observer.hpp>

namespace seawall::test {

/// The trace that this thread is in, as a tracer keeps its current span.
inline thread_local char current_trace = '0';

/// The `traceparent` of one of the first nine attempts of a call.
inline std::string traceparent_of(char trace, int attempt) {
  return "00-" + std::string(32, trace) + "-000000000000000" + std::to_string(attempt) + "-01";
}

/// Gives each attempt a span in the trace of the thread that made it.
class Tracer final : public CallObserver {
 public:
  static std::shared_ptr<CallObserver> on_call() { return std::make_shared<Tracer>(); }

  std::string_view attempt_started(const AttemptStart& attempt) override {
    return spans_.emplace_back(traceparent_of(trace_, attempt.index + 1));
  }

 private:
  char trace_ = current_trace;
  std::deque<std::string> spans_;
};

}  // namespace seawall::test
