// All of the core library. The adapters and the stores have headers of their own.
#pragma once

#include <seawall/admission.hpp>
#include <seawall/breaker.hpp>
#include <seawall/classify.hpp>
#include <seawall/clock.hpp>
#include <seawall/concurrency_limiter.hpp>
#include <seawall/context.hpp>
#include <seawall/events.hpp>
#include <seawall/fallback.hpp>
#include <seawall/fan_out.hpp>
#include <seawall/guard.hpp>
#include <seawall/http.hpp>
#include <seawall/observer.hpp>
#include <seawall/options.hpp>
#include <seawall/outcome.hpp>
#include <seawall/pacer.hpp>
#include <seawall/permit.hpp>
#include <seawall/phi_detector.hpp>
#include <seawall/rate_limiter.hpp>
#include <seawall/registry.hpp>
#include <seawall/result.hpp>
#include <seawall/retry_budget.hpp>
#include <seawall/stats.hpp>
#include <seawall/text.hpp>
#include <seawall/thread_pool.hpp>
#include <seawall/units.hpp>
