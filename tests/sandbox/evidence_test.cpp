#include "sandbox/evidence.h"

#include <gmock/gmock.h>

namespace stitch {
namespace {

TEST(Evidence, IsWrittenAsItWasReadWithFieldsOfOtherReleasesToo) {
  const std::string text =
      R"({"later":[1],"reference_operator_ms":{"z":2.0,"a":1.0},"speedup_interval":[1.0,2.0],)"
      R"("kernels":[{"name":"k","own":true,"calls":2,"ms":0.5}],"builds":1,)"
      R"("nsys":{"host_calls":[{"name":"c","calls":3,"ms":0.25}]},)"
      R"("ncu":{"kernel":"k","ms":0.5,"waves":2.0,"bound":"memory"},"user_terms":{"b":1.0,"a":0.0}})";
  const Evidence evidence = Json::parse(text);
  EXPECT_EQ(dump(evidence), text);
  EXPECT_EQ(evidence.ncu->counters.find("waves"), 2);
  EXPECT_EQ(evidence.candidate_ms, std::nullopt);
}

TEST(Evidence, AFieldOfAnotherTypeIsRefused) {
  EXPECT_THROW(Json::parse(R"({"candidate_ms": "4"})").get<Evidence>(), Json::exception);
}

}  // namespace

}  // namespace stitch
