// The constants of the adaptive limit. docs/limiter.md explains the rules that use them.
//
// Times are in seconds. A *stretch* is a latency divided by its baseline.
#pragma once

namespace seawall::engine::tuning {

// Evidence

/// A difference of this many standard errors is taken as real.
inline constexpr double significant = 3;
/// The fewest samples from which a mean is taken.
inline constexpr int least_samples = 8;
/// A recent latency is the average of about this many.
inline constexpr int recent_samples = 4;
/// Added to every latency. Below it, latency is mostly wake-ups, which say nothing about a queue.
inline constexpr double latency_floor = 0.001;
/// Schedulers and disks add this much delay, so less is never evidence, and harms nobody.
inline constexpr double harmless_delay = 0.010;
/// Two latencies within this factor of each other count as the same.
inline constexpr double same_latency = 1.25;
/// An answer is late at this stretch, plus `harmless_delay`.
inline constexpr double late_stretch = 2;
/// An attempt is overdue at this stretch, or more if its flow's latencies vary widely.
inline constexpr double overdue_stretch = 4;
/// A flow whose answers were late counts as sensitive to the queue for this long, and for
/// this many of their latencies.
inline constexpr double late_memory = 10;
inline constexpr double late_memory_latencies = 8;

// What is learned

/// The baseline averages this many windows of ordinary traffic, and is trusted after the second.
inline constexpr int baseline_windows = 128;
inline constexpr int trusted_windows = 4;
/// Under a limit it averages this many samples from probes.
inline constexpr double baseline_samples = 400;
/// A higher latency becomes the baseline once it has stayed level for this many latencies, and for
/// this long. One that keeps rising is a queue.
inline constexpr double plateau_latencies = 8;
inline constexpr double least_plateau = 2;
/// What is usual for a flow is averaged over this long, less the last one or two `usual_period`.
inline constexpr double usual_memory = 120;
inline constexpr double usual_period = 1;
/// An attempt is long-running once one that was sent this many latencies later is answered.
inline constexpr double long_running_latencies = 8;
/// An abandoned attempt that nothing overtakes is taken to have ended after this long, unless its
/// flow has a limit.
inline constexpr double abandoned_memory = 60;

// Detection

/// A queue is found when late answers have become this much later while their rate has not risen,
inline constexpr double queue_growth = 1.5;
/// or when the backlog is over this many times the usual load and grows from answer to answer,
inline constexpr double large_backlog = 8;
/// or when this many attempts have timed out with nothing overtaking them.
inline constexpr int telling_timeouts = 4;
/// Growth that may have another cause must show in this many windows in a row.
inline constexpr int doubtful_windows = 3;
/// A flow has stalled when this many attempts are overdue, and there has been no reply at all.
inline constexpr int stalled_attempts = 3;
/// An answer this many times quicker than those that queue has bypassed the queue.
inline constexpr double bypass_factor = 8;
/// How often stalls are looked for, and probes begun.
inline constexpr double review_interval = 0.005;

// A guard that starts in an overload which other guards are managing

/// For this long it compares latency with that of its first attempts, of which it takes this many.
inline constexpr double wary_period = 2;
inline constexpr int first_attempts = 16;
/// The rise that shows that its own calls add to a queue. Other guards give way, so it is small.
inline constexpr double wary_stretch = 1.15;
/// It then starts with this share of what it was served, until its first probe.
inline constexpr double small_start = 0.5;
/// A slower flow does not start small, because that probe would be over four seconds away.
inline constexpr double longest_wary_latency = 0.1;
/// For this long, one dip in latency at a probe time is evidence enough of other guards.
inline constexpr double young_guard = 10;

// Blame

/// A flow has grown if it has this many times what is usual for it.
inline constexpr double grown_factor = 2;
/// A surging flow is limited by itself if it has this share of the added work.
inline constexpr double culprit_share = 1.0 / 3;
/// A flow has slowed by itself if this many of its attempts take this many times as long as the
/// latency of another flow in the same queue explains.
inline constexpr int slow_attempts = 4;
inline constexpr double unexplained_stretch = 2.5;
/// Flows whose latencies differ by this factor do not share a limit: the slow would take its slots.
inline constexpr double incompatible_latencies = 8;
/// A culprit's attempts have this long to leave, before another flow is blamed for holding workers.
inline constexpr double grace = 2;

// The queue limit, which keeps a partition's own latency low

/// It aims at a stretch of `base_stretch + queued_attempts / limit`. The second term lets a small
/// limit tolerate more delay than a large one, so guards that share a service even out.
inline constexpr double base_stretch = 1.25;
inline constexpr double queued_attempts = 3;
inline constexpr double highest_stretch = 8;
/// The same while the baseline is a guess, which may include a queue already.
inline constexpr double doubting_queued_attempts = 1;
/// How much more it tolerates while a partition that should give way has attempts in flight.
inline constexpr double favoured_allowance = 1.5;
/// A culprit's victim may always have this many attempts, beside twice its usual number.
inline constexpr double victim_slots = 4;
/// Spillover aims lower than any limit of the zone's own callers, and so gives way to them.
inline constexpr double spillover_stretch = 1.15;
inline constexpr double spillover_queued_attempts = 0.4;
/// It measures its baseline at this limit, which should add no queue to a zone with little room.
inline constexpr double first_spillover_limit = 3;
/// A window lasts from the first to the second number of latencies, and ends between them when its
/// mean is known within this relative error, or is clearly off the target.
inline constexpr double least_window_latencies = 2;
inline constexpr double most_window_latencies = 8;
inline constexpr double wanted_error = 0.1;
/// One step corrects at least this share of the distance from the target, and half of a distance
/// of the second size, as a logarithm. Correcting all of it would overshoot.
inline constexpr double least_gain = 0.4;
inline constexpr double half_gain_distance = 0.3;
/// The most that one step may do.
inline constexpr double deepest_cut = 0.25;
inline constexpr double steepest_rise = 2;
/// Sixteen guards can share one worker.
inline constexpr double least_limit = 1.0 / 16;
/// At this share of timeouts or refusals the limit stops rising, and at the next it is halved.
inline constexpr double some_failures = 0.1;
inline constexpr double most_failures = 0.5;
/// A cut has had an effect if latency fell by this power of the factor by which the limit did.
inline constexpr double least_effect = 0.3;
/// A new limit may find, in this many steps, that the dependency is only slower. Latencies must
/// then have kept this share of their variance, which a long queue takes away.
inline constexpr int verifying_steps = 4;
inline constexpr double kept_variance = 0.4;

// Probes of the baseline

/// The period is the power of two seconds that is at least this many latencies.
inline constexpr double probe_period_latencies = 32;
inline constexpr double least_probe_period = 0.25;
/// A probe lasts for this share of the period.
inline constexpr double probe_length = 0.1;
/// Its limit, as a share of what is thought to be served with no queue. The second applies until a
/// probe has agreed with the baseline.
inline constexpr double probe_depth = 0.8;
inline constexpr double doubting_probe_depth = 0.5;
/// Spillover probes this much later, which is one or two thirds of any period.
inline constexpr double spillover_probe_shift = (1 << 20) / 3.0;
/// A lower one would yield too few samples.
inline constexpr double least_probe_limit = 0.25;

// The protective limit, which keeps a partition from delaying other flows

/// The mean stretch that the others may suffer, counted with `harmless_delay` added.
inline constexpr double tolerated_stretch = 1.8;
/// What they may suffer while the partition is asked for no more than `nearly_enough` times its
/// limit. The dependency may then be able to serve every call.
inline constexpr double severe_stretch = 6;
inline constexpr double nearly_enough = 1.5;
/// The time between its steps, at least.
inline constexpr double protective_window = 0.05;
/// Quicker attempts leave within a few steps, so they never need to be cut deeper than the harm
/// says.
inline constexpr double least_slow_latency = 0.2;
inline constexpr double protective_cut = 0.85;
/// The share by which it rises in that time. Near where it last did harm, it rises by the second
/// share in each of its latencies, since a slot that is given out stays taken for that long.
inline constexpr double protective_rise = 0.1;
inline constexpr double careful_rise = 0.03;
/// However slow it is, it rises by no more than this many times itself in one of its latencies.
/// The second applies once it has done harm.
inline constexpr double steepest_protective_rise = 3;
inline constexpr double steepest_rise_after_harm = 0.7;
/// The careful rise is halved each time that the harm was severe again, up to this many times.
inline constexpr int most_relapses = 4;

// Lifting, and trials

/// A limit is lifted when nothing has waited for it for this many latencies, and for this long.
inline constexpr double idle_latencies = 16;
inline constexpr double least_idle = 2;
/// It has room to spare once this many attempts in a row were prompt, and no call waited. It is
/// lifted at once if latency is far over its target within this many steps of that.
inline constexpr int spare_samples = 64;
inline constexpr int spare_steps = 8;
/// While abandoned attempts fill a limit, one more is sent at least this often, as a trial.
inline constexpr double trial_interval = 1;
/// The least time between trials of a flow that hangs by itself, where each may cost a worker.
inline constexpr double hung_trial_interval = 10;

}  // namespace seawall::engine::tuning
