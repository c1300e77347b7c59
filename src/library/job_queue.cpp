#include "library/job_queue.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/check.hpp"

namespace seawall::library {

using Status = detail::Job::Status;

/// Holds the lock, having ended the jobs that are overdue, and afterwards tells those concerned.
class JobQueue::Change {
 public:
  explicit Change(JobQueue& queue) : Change(queue, queue.options_.clock.now()) {}

  Change(JobQueue& queue, TimePoint now) : queue_(queue), lock_(queue.mutex_), now_(now) {
    while (!queue_.deadlines_.empty() && queue_.deadlines_.begin()->first <= now) {
      const JobPtr job = queue_.deadlines_.begin()->second;
      end(job, job->end.started ? Status::timed_out : Status::no_room);
    }
  }

  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

  ~Change() {
    lock_.unlock();
    // Nothing writes to a job that has ended, so it can be read without the lock.
    for (const auto& job : ended_) {
      if (job->waker) {
        job->waker->wake();
      }
    }
    for (const auto& job : ended_) {
      if (job->end.status != Status::returned) {
        job->stopper.request_stop();
      }
    }
  }

  [[nodiscard]] TimePoint now() const { return now_; }

  /// The job has been added, and has not ended.
  void end(const JobPtr& job, Status status) {
    Job& ending = *ended_.emplace_back(job);
    SEAWALL_CHECK(!ending.ended);
    ending.ended = true;
    ending.end.status = status;
    if (!ending.end.started) {
      queue_.lane_of(ending).waiting.erase(ending.place);
    }
    queue_.deadlines_.erase(ending.deadline_entry);
  }

 private:
  JobQueue& queue_;
  std::unique_lock<std::mutex> lock_;
  TimePoint now_;
  std::vector<JobPtr> ended_;
};

// Optional jobs that hang cannot take the last quarter of the threads, or a pool's second thread.
int JobQueue::optional_threads() const noexcept {
  return std::max(options_.threads - std::max(options_.threads / 4, 1), 1);
}

JobQueue::Lane* JobQueue::next_lane() noexcept {
  if (!required_.waiting.empty()) {
    return &required_;
  }
  return !optional_.waiting.empty() && optional_.running < optional_threads() ? &optional_
                                                                              : nullptr;
}

bool JobQueue::add(const JobPtr& job) {
  const Change change{*this};
  // How many jobs have to end or start before this one can. Negative if a thread is free for it.
  const int ahead = job->optional ? std::max(required_.held() + optional_.held() - options_.threads,
                                             optional_.held() - optional_threads())
                                  : required_.held() + optional_.running - options_.threads;
  if (closed_ || ahead >= options_.queue) {
    job->ended = true;
    job->end.status = closed_ ? Status::cancelled : Status::no_room;
    return false;
  }
  std::list<JobPtr> place{job};
  job->deadline_entry = deadlines_.emplace(job->context.deadline, job);
  job->place = place.begin();
  auto& waiting = lane_of(*job).waiting;
  waiting.splice(waiting.end(), place);
  work_.notify_one();
  if (job->context.deadline < deadline_thread_due_) {
    deadline_thread_due_ = job->context.deadline;
    deadline_thread_.wake();
  }
  return ahead >= 0;
}

void JobQueue::cancel(const JobPtr& job) {
  if (process_.inherited()) {
    return;
  }
  Change change{*this};
  if (!job->ended) {
    change.end(job, Status::cancelled);
  }
}

void JobQueue::close() {
  Change change{*this};
  closed_ = true;
  while (!deadlines_.empty()) {
    change.end(deadlines_.begin()->second, Status::cancelled);
  }
  work_.notify_all();
  deadline_thread_.wake();
}

std::optional<detail::Job::End> JobQueue::poll(Job& job, std::shared_ptr<engine::Waker> waker,
                                               TimePoint now) {
  if (process_.inherited()) {
    // It counts as started, since the parent may yet run it.
    return job.ended ? job.end : Job::End{.status = Status::cancelled, .started = now};
  }
  const Change change{*this, now};
  if (job.ended) {
    return job.end;
  }
  if (waker) {
    job.waker = std::move(waker);
  }
  return std::nullopt;
}

bool JobQueue::await_work() {
  std::unique_lock lock{mutex_};
  work_.wait(lock, [this] { return closed_ || next_lane() != nullptr; });
  return !closed_;
}

JobQueue::JobPtr JobQueue::start() {
  const Change change{*this};
  Lane* lane = next_lane();
  if (lane == nullptr) {
    return nullptr;
  }
  JobPtr job = std::move(lane->waiting.front());
  lane->waiting.pop_front();
  job->end.started = change.now();
  ++lane->running;
  return job;
}

void JobQueue::finish(const JobPtr& job, const Verdict& verdict, std::exception_ptr exception) {
  Change change{*this};
  Lane& lane = lane_of(*job);
  SEAWALL_CHECK(lane.running > 0);
  --lane.running;
  if (!job->ended) {
    job->end.verdict = verdict;
    job->end.exception = std::move(exception);
    change.end(job, Status::returned);
  }
}

void JobQueue::enforce_deadlines() {
  while (true) {
    TimePoint due;
    {
      const Change change{*this};
      if (closed_) {
        return;
      }
      due = deadlines_.empty() ? TimePoint::max() : deadlines_.begin()->first;
      deadline_thread_due_ = due;
    }
    deadline_thread_.park(options_.clock, due);
  }
}

ThreadPoolStats JobQueue::stats() {
  const Change change{*this};
  const int running = required_.running + optional_.running;
  const int queued = required_.held() + optional_.held() - running;
  const int awaited = static_cast<int>(deadlines_.size()) - queued;
  return {.running = running, .abandoned = running - awaited, .queued = queued};
}

}  // namespace seawall::library
