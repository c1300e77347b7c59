// The two encodings of OTLP's ExportTraceServiceRequest.
#pragma once

#include <span>
#include <string>

#include "proxy/tracing/span.hpp"
#include "proxy/tracing/trace_settings.hpp"

namespace seawall::proxy {

/// Bytes that are not UTF-8 are left out, because one would make a collector refuse the batch.
[[nodiscard]] std::string encode_spans(OtlpEncoding encoding, const TextMap& resource,
                                       std::span<const Span> spans);

}  // namespace seawall::proxy
