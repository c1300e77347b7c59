// Takes spans from the workers, and sends them on in batches.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "proxy/tracing/collector_client.hpp"
#include "proxy/tracing/span.hpp"
#include "proxy/tracing/trace_settings.hpp"

namespace seawall::proxy {

/// Exports from a thread of its own, so no request waits for the collector. Spans that find the
/// queue full, or that the collector does not take, are counted and lost. Thread-safe.
class SpanExporter {
 public:
  SpanExporter(TraceSettings settings, Warn warn);
  SpanExporter(const SpanExporter&) = delete;
  SpanExporter& operator=(const SpanExporter&) = delete;
  /// Gives what is left a short time to leave.
  ~SpanExporter();

  [[nodiscard]] const Sampler& sampler() const noexcept { return settings_.sampler; }
  void add(Span span);
  [[nodiscard]] std::uint64_t lost() const noexcept { return lost_; }

 private:
  void run(const std::stop_token& stop);
  /// Waits until a batch is due. It is empty only when all is done.
  [[nodiscard]] std::vector<Span> next_batch();
  void report_losses(std::string_view cause);

  const TraceSettings settings_;
  const Warn warn_;
  std::atomic<std::uint64_t> lost_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Span> queue_;
  bool closing_ = false;
  bool done_ = false;

  /// These three belong to the thread.
  CollectorClient collector_;
  std::uint64_t reported_ = 0;
  std::chrono::steady_clock::time_point next_report_{};
  std::jthread thread_;
};

class EventLog;

/// As this process's environment says. Null if that asks for no traces.
[[nodiscard]] std::unique_ptr<SpanExporter> export_spans(const std::string& proxy_name,
                                                         EventLog& log);

}  // namespace seawall::proxy
