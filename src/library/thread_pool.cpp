// The pool's threads, and calls that have no guard.
#include <atomic>
#include <thread>
#include <vector>

#include <seawall/thread_pool.hpp>

#include "library/access.hpp"
#include "library/background_thread.hpp"
#include "library/call_deadline.hpp"
#include "library/call_loop.hpp"
#include "library/constructed.hpp"
#include "library/driver.hpp"
#include "library/fork.hpp"
#include "library/job_queue.hpp"
#include "library/pool_driver.hpp"
#include "library/require.hpp"

namespace seawall {
namespace {

using detail::Job;
using library::JobQueue;

void run(JobQueue& queue, const JobQueue::JobPtr& job) {
  Context context = job->context;
  context.stop = job->stopper.get_token();
  const Duration left = engine::between(queue.options().clock.now(), context.deadline);
  Verdict verdict;
  std::exception_ptr exception;
  try {
    verdict = job->task->run(
        Attempt{std::move(context), left, job->endpoint, job->under_pressure, job->traceparent});
  } catch (...) {
    exception = std::current_exception();
  }
  queue.finish(job, verdict, std::move(exception));
}

void work(JobQueue& queue) {
  while (queue.await_work()) {
    if (const auto job = queue.start()) {
      run(queue, job);
    }
  }
}

/// A pool's queue and threads in one process.
class Workers {
 public:
  Workers(const ThreadPoolOptions& options, bool shut_down)
      : queue_(std::make_shared<JobQueue>(options)),
        calls_(std::make_shared<library::CallLoop>(queue_)) {
    if (shut_down) {
      close();
      return;
    }
    try {
      threads_.reserve(options.threads + 2);
      threads_.push_back(library::background_thread([this] { calls_->run(); }));
      threads_.push_back(library::background_thread([this] { queue_->enforce_deadlines(); }));
      for (int i = 0; i < options.threads; ++i) {
        threads_.push_back(library::background_thread([this] { work(*queue_); }));
      }
    } catch (...) {
      stop();
      throw;
    }
  }

  [[nodiscard]] const std::shared_ptr<JobQueue>& queue() const noexcept { return queue_; }
  [[nodiscard]] library::CallLoop& calls() const noexcept { return *calls_; }

  void close() {
    calls_->close();
    queue_->close();
  }

  /// Cancels every task, and waits for those that are running.
  void stop() {
    close();
    threads_.clear();
  }

 private:
  std::shared_ptr<JobQueue> queue_;
  std::shared_ptr<library::CallLoop> calls_;
  std::vector<std::jthread> threads_;
};

Error error_of(const Job& job, const Job::End& end) {
  Error error{.may_have_run = end.started.has_value(),
              .repeatable = job.context.repeatable,
              .attempts = end.started ? 1 : 0};
  switch (end.status) {
    case Job::Status::returned:
      error.reason = end.verdict.outcome == Outcome::timeout ? Reason::timeout : end.verdict.reason;
      error.outcome = end.verdict.outcome;
      error.may_have_run = end.verdict.outcome != Outcome::not_sent;
      error.server_fault = end.verdict.server_fault;
      error.retries_spent = end.verdict.retry == RetryHint::no;
      error.retry_after = end.verdict.retry_after;
      break;
    case Job::Status::no_room:
      error.reason = Reason::bulkhead_full;
      break;
    case Job::Status::expired:
      error.reason = Reason::expired;
      break;
    case Job::Status::timed_out:
      error.reason = Reason::timeout;
      error.outcome = Outcome::timeout;
      break;
    case Job::Status::cancelled:
      error.reason = Reason::cancelled;
      error.outcome = end.started ? Outcome::ignored : Outcome::not_sent;
      break;
  }
  return error;
}

/// A task that has no guard.
class SubmittedJob final : public detail::Submission {
 public:
  explicit SubmittedJob(JobQueue::JobPtr job) noexcept : job_(std::move(job)) {}

  bool ready() override {
    return job_->queue->poll(*job_, nullptr, job_->queue->options().clock.now()).has_value();
  }

  detail::TaskEnding wait() override {
    const Clock& clock = job_->queue->options().clock;
    const auto parker = std::make_shared<library::Parker>();
    while (true) {
      if (const auto end = job_->queue->poll(*job_, parker, clock.now())) {
        if (end->exception) {
          std::rethrow_exception(end->exception);
        }
        const bool returned = end->status == Job::Status::returned;
        return {.ending = {.succeeded = returned && end->verdict.outcome == Outcome::success,
                           .answered = returned,
                           .error = error_of(*job_, *end)},
                .task = returned ? job_->task : nullptr};
      }
      parker->park(clock, job_->context.deadline);
    }
  }

  void cancel() override { job_->queue->cancel(job_); }

 private:
  JobQueue::JobPtr job_;
};

void require_same_clock(const Operation& guard, const JobQueue& queue) {
  using detail::Access;
  library::require(Access::manual(Access::clock(guard)) == Access::manual(queue.options().clock),
                   "clock",
                   "must be the same for a thread pool and the guard that it is used with");
}

}  // namespace

struct ThreadPool::State {
  explicit State(const ThreadPoolOptions& options)
      : workers([this, options] { return std::make_unique<Workers>(options, shut_down); }) {}

  [[nodiscard]] const std::shared_ptr<JobQueue>& queue() { return workers.get().queue(); }

  std::atomic<bool> shut_down = false;
  library::PerProcess<Workers> workers;
};

ThreadPool::ThreadPool(const ThreadPoolOptions& options) {
  using library::require;
  require(options.threads >= 1 && options.threads <= 10'000, "threads", "must be from 1 to 10000");
  require(options.queue >= 0 && options.queue <= 1'000'000, "queue", "must be from 0 to 1000000");
  require(options.deadline > Duration::zero(), "deadline", "must be longer than 0");
  state_ = std::make_unique<State>(options);
}

ThreadPool::~ThreadPool() {
  // A task that is still running may use the pool, so it stays whole until they have all returned.
  if (Workers* workers = state_->workers.find()) {
    workers->stop();
  }
}

void ThreadPool::shutdown() {
  library::constructed(state_, "ThreadPool")->shut_down = true;
  state_->workers.get().close();
}

ThreadPoolStats ThreadPool::stats() const {
  return library::constructed(state_, "ThreadPool")->queue()->stats();
}

std::shared_ptr<detail::Submission> ThreadPool::enqueue(std::shared_ptr<detail::Task> task,
                                                        const CallOptions& options) {
  JobQueue& queue = *library::constructed(state_, "ThreadPool")->queue();
  const TimePoint now = queue.options().clock.now();
  const engine::Request request = library::make_request(options, queue.options().clock, now);
  const std::stop_token stop = library::stop_of(options);
  auto job = std::make_shared<Job>();
  job->queue = state_->queue();
  job->task = std::move(task);
  job->context = {
      .deadline = std::min(request.deadline, engine::after(now, queue.options().deadline)),
      .criticality = request.criticality.value_or(Criticality::critical),
      .repeatable = request.repeatable,
      .attempt = request.attempt,
      .caller = library::key_of(options)};
  if (stop.stop_requested() || job->context.deadline <= now) {
    job->ended = true;
    job->end.status = stop.stop_requested() ? Job::Status::cancelled : Job::Status::expired;
    return std::make_shared<SubmittedJob>(std::move(job));
  }
  queue.add(job);
  const auto end = queue.poll(*job, nullptr, now);
  const bool refused = end && !end->started;
  library::this_thread.unrepeatable_attempts += options.repeatable || refused ? 0 : 1;
  if (stop.stop_possible()) {
    job->on_parent_stop.emplace(stop, [weak = std::weak_ptr{job}] {
      if (const auto alive = weak.lock()) {
        alive->queue->cancel(alive);
      }
    });
  }
  return std::make_shared<SubmittedJob>(std::move(job));
}

detail::TaskEnding ThreadPool::drive(const Operation& guard, const CallOptions& options,
                                     const detail::MakeTask& make_task) {
  JobQueue& queue = *library::constructed(state_, "ThreadPool")->queue();
  require_same_clock(guard, queue);
  return library::drive_on_pool(queue, guard, options, make_task);
}

std::shared_ptr<detail::Submission> ThreadPool::start(detail::BranchRole role,
                                                      const Operation& guard,
                                                      const CallOptions& options,
                                                      detail::MakeTask make_task) {
  const Workers& workers = library::constructed(state_, "ThreadPool")->workers.get();
  require_same_clock(guard, *workers.queue());
  return workers.calls().start(std::move(role), guard, options, std::move(make_task));
}

}  // namespace seawall
