#include "proxy/tracing/trace_settings.hpp"

#include <vector>

#include <gmock/gmock.h>

namespace seawall::proxy {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class OtelEnvironment : public testing::Test {
 protected:
  std::optional<TraceSettings> read_only(TextMap variables) {
    return read_trace_settings([&](const std::string& name) { return variables[name]; }, "edge",
                               [this](std::string_view line) { warnings.emplace_back(line); });
  }
  std::optional<TraceSettings> read(TextMap variables) {
    variables.emplace("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318");
    return read_only(variables);
  }

  std::vector<std::string> warnings;
};

TEST_F(OtelEnvironment, TracesAreOffUntilAnEndpointOrTheExporterIsNamed) {
  EXPECT_FALSE(read_only({{"OTEL_SERVICE_NAME", "shop"}}));
  EXPECT_FALSE(read({{"OTEL_SDK_DISABLED", "TRUE"}}));
  EXPECT_FALSE(read({{"OTEL_TRACES_EXPORTER", "none"}}));
  EXPECT_EQ(read_only({{"OTEL_TRACES_EXPORTER", "console, otlp"}}).value().collector.url,
            "http://localhost:4318/v1/traces");
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(OtelEnvironment, OnlyTheGeneralEndpointGetsAPath) {
  EXPECT_EQ(read({}).value().collector.url, "http://127.0.0.1:4318/v1/traces");
  EXPECT_EQ(
      read({{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost/a/\r\n"}}).value().collector.url,
      "http://localhost/a/v1/traces");
  EXPECT_EQ(
      read({{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://localhost/b"}}).value().collector.url,
      "http://localhost/b");
}

TEST_F(OtelEnvironment, TheServiceIsNamedByItsVariableOrTheAttributesOrTheProxy) {
  const std::pair attributes{"OTEL_RESOURCE_ATTRIBUTES", "service.name=b, team = pay%2Cments,"};
  EXPECT_EQ(read({}).value().resource, (TextMap{{"service.name", "edge"}}));
  EXPECT_EQ(read({attributes}).value().resource,
            (TextMap{{"service.name", "b"}, {"team", "pay,ments"}}));
  EXPECT_EQ(read({attributes, {"OTEL_SERVICE_NAME", "a"}}).value().resource["service.name"], "a");
}

TEST_F(OtelEnvironment, AHeaderCannotAddAnotherAndNoWarningShowsItsValue) {
  const auto settings = read({{"OTEL_EXPORTER_OTLP_HEADERS", "a=secret%0d%0ab: c,key=x=="}});
  EXPECT_EQ(settings.value().collector.headers, (TextMap{{"key", "x=="}}));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("OTEL_EXPORTER_OTLP_HEADERS"),
                                          Not(HasSubstr("secret")))));
}

TEST_F(OtelEnvironment, ABadValueIsNamedAndItsDefaultIsUsed) {
  const auto settings = read({{"OTEL_BSP_SCHEDULE_DELAY", "5s"},
                              {"OTEL_BSP_MAX_QUEUE_SIZE", "100"},
                              {"OTEL_TRACES_SAMPLER", "traceidratio"},
                              {"OTEL_TRACES_SAMPLER_ARG", "nan"}})
                            .value();
  EXPECT_EQ(settings.batch_delay, 5s);
  EXPECT_EQ(settings.batch_size, 100);
  EXPECT_EQ(settings.sampler.ratio, 1);
  EXPECT_FALSE(settings.sampler.follows_parent);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("SAMPLER_ARG"), HasSubstr("SCHEDULE_DELAY")));
}

TEST_F(OtelEnvironment, ACollectorThatCannotBeSpokenToTurnsTracesOffAndSaysSo) {
  EXPECT_FALSE(read({{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"}}));
  EXPECT_FALSE(read({{"OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318"}}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("4318"), HasSubstr("http://")));
}

}  // namespace
}  // namespace seawall::proxy
