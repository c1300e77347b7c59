#include "proxy/tracing/span_exporter.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <new>

#include <fmt/core.h>

#include "proxy/telemetry/event_log.hpp"
#include "proxy/tracing/otlp.hpp"

namespace seawall::proxy {
namespace {

/// A pod that is being stopped has only this long after its grace period.
constexpr std::chrono::seconds last_export_time{2};
constexpr std::chrono::minutes between_loss_reports{1};

}  // namespace

SpanExporter::SpanExporter(TraceSettings settings, Warn warn)
    : settings_(std::move(settings)),
      warn_(std::move(warn)),
      collector_(settings_.collector),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

SpanExporter::~SpanExporter() {
  std::unique_lock lock{mutex_};
  closing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, last_export_time, [this] { return done_; });
}

void SpanExporter::add(Span span) {
  const std::lock_guard lock{mutex_};
  if (queue_.size() >= settings_.queue_size) {
    ++lost_;
    return;
  }
  queue_.push_back(std::move(span));
  if (queue_.size() == 1 || queue_.size() == settings_.batch_size) {
    changed_.notify_all();
  }
}

void SpanExporter::run(const std::stop_token& stop) {
  for (auto batch = next_batch(); !batch.empty() && !stop.stop_requested(); batch = next_batch()) {
    std::optional<std::string> fault;
    try {
      fault = collector_.post(encode_spans(settings_.collector.encoding, settings_.resource, batch),
                              stop);
    } catch (const std::bad_alloc&) {
      fault = "out of memory";
    }
    lost_ += fault ? batch.size() : 0;
    report_losses(fault ? "the collector did not take them: " + *fault
                        : "they came faster than the collector took them; sample fewer");
  }
  const std::lock_guard lock{mutex_};
  done_ = true;
  changed_.notify_all();
}

std::vector<Span> SpanExporter::next_batch() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return closing_ || !queue_.empty(); });
  changed_.wait_for(lock, settings_.batch_delay,
                    [this] { return closing_ || queue_.size() >= settings_.batch_size; });
  const auto end =
      queue_.begin() + static_cast<std::ptrdiff_t>(std::min(queue_.size(), settings_.batch_size));
  std::vector<Span> batch{std::move_iterator{queue_.begin()}, std::move_iterator{end}};
  queue_.erase(queue_.begin(), end);
  return batch;
}

void SpanExporter::report_losses(std::string_view cause) {
  const auto now = std::chrono::steady_clock::now();
  if (const std::uint64_t total = lost_; total > reported_ && now >= next_report_) {
    warn_(fmt::format("traces: lost {} spans; {}", total - reported_, cause));
    reported_ = total;
    next_report_ = now + between_loss_reports;
  }
}

std::unique_ptr<SpanExporter> export_spans(const std::string& proxy_name, EventLog& log) {
  const auto environment = [](const std::string& name) -> std::string {
    const char* value = secure_getenv(name.c_str());
    return value != nullptr ? value : "";
  };
  const auto warn = [&log](std::string_view line) { log.warn(line); };
  auto settings = read_trace_settings(environment, proxy_name, warn);
  return settings ? std::make_unique<SpanExporter>(std::move(*settings), warn) : nullptr;
}

}  // namespace seawall::proxy
