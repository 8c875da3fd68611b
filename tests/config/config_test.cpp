#include "common/random.h"
#include "common/secrets.h"
#include "support/support.h"

namespace stitch {
namespace {

auto parsing(const std::string& yaml) {
  return [yaml] { parse_config(yaml, "a.yaml"); };
}

TEST(Config, LaterLayersWin) {
  const TempDir dir;
  write_file(dir / "a.yaml", "reward: {tau: 0.1, r_max: 2, lambda: 0.5}");
  write_file(dir / "b.yaml", "reward.tau: 0.2\nreward:\n  r_max: 3\n");
  const Config config = load_config({dir / "a.yaml", dir / "b.yaml"}, {"reward.r_max=4"});
  EXPECT_EQ(config.reward.lambda, 0.5);
  EXPECT_EQ(config.reward.tau, 0.2);
  EXPECT_EQ(config.reward.r_max, 4);
}

TEST(Config, NullClearsWhatEarlierLayersPutInATableButNotInASection) {
  const std::string first = "reward: {tau: 1, dimensions: {a: {weight: 2, gate: true}, ab.weight: 3}}\n---\n";
  const auto after = [&](const std::string& yaml) { return parse_config(first + yaml, "a.yaml").reward; };
  using Table = std::map<std::string, std::string>;
  EXPECT_EQ(after("reward.dimensions: null").dimensions, Table{});
  EXPECT_EQ(after("reward.dimensions.a: null").dimensions, (Table{{"ab.weight", "3"}}));
  EXPECT_EQ(after("reward:").tau, 1);
  EXPECT_EQ(config_with({"data.columns.task=a", "data.columns=null", "data.columns.id=1"}).data.columns,
            (Table{{"id", "1"}}));
}

TEST(Config, AMisspeltKeyNamesFileLineAndTheNearestKey) {
  EXPECT_THAT(parsing("run:\n  seed: 1\nreward:\n  lamda: 1\n"),
              ThrowsUserError("a.yaml:4: unknown key reward.lamda; did you mean reward.lambda?"));
  EXPECT_THAT([] { config_with({"sandbox.traget=cpu"}); }, ThrowsUserError("did you mean sandbox.target?"));
}

TEST(Config, ABadValueNamesFileLineKeyAndWhatIsAllowed) {
  EXPECT_THAT(parsing("\nreward.lambda: 2"),
              ThrowsUserError("a.yaml:2: reward.lambda: expected a number from 0 to below 2, found \"2\""));
  EXPECT_THAT(parsing("reward.tau: 0,3"), ThrowsUserError("found \"0,3\""));
  EXPECT_THAT(parsing("reward.tau: nan"), ThrowsUserError("found \"nan\""));
  EXPECT_THAT(parsing("reward.tau:"), ThrowsUserError("found nothing"));
  EXPECT_THAT(parsing("reward.tau: [1]"), ThrowsUserError("found a list"));
  EXPECT_THAT(parsing("run.seed: 1.5"), ThrowsUserError("expected a whole number"));
  EXPECT_THAT(parsing("run.seed: 9007199254740993"), ThrowsUserError("not below 2^53"));
  EXPECT_THAT(parsing("sandbox.target: gpu"), ThrowsUserError("one of auto, cuda, cpu"));
  EXPECT_THAT(parsing("reward: 3"), ThrowsUserError("reward is a section"));
}

TEST(Config, MalformedFilesAreRefused) {
  EXPECT_THAT(parsing("run:\n  seed: [1\n"), ThrowsUserError("not valid YAML"));
  EXPECT_THAT(parsing("run.seed: 1\nrun:\n  seed: 2"),
              ThrowsUserError("a.yaml:3: run.seed is already set at a.yaml:1"));
  EXPECT_THAT(parsing("run:\n\tseed: 1"), ThrowsUserError("line 2 is indented with a tab"));
  EXPECT_THAT(parsing("run:\n  seed:\u00A01\n  dir: a"), ThrowsUserError("line 2 holds a no-break space"));
  EXPECT_THAT(parsing("- a"), ThrowsUserError("expected `key: value`"));
  EXPECT_THAT(parsing("a: &a {b: *a}"), ThrowsUserError("nested too deeply"));
  EXPECT_THAT(parsing("version: 2"), ThrowsUserError("reads configuration version 1"));
  EXPECT_THAT([] { config_with({"run.seed"}); }, ThrowsUserError("expected key=value"));
}

TEST(Config, AcceptsYamlAsPeopleWriteIt) {
  const Config config = parse_config(
      "---\nrun:\n  # seed: 3\nsandbox:\n  <<: {jobs: 2, memory_mb: 100}\n  memory_mb: 8_192\n  devices: 3\n"
      "reward: {tau: '1e-1'}\n...\n",
      "a.yaml");
  EXPECT_EQ(config.sandbox.jobs, 2);
  EXPECT_EQ(config.sandbox.memory_mb, 8192);
  EXPECT_THAT(config.sandbox.devices, testing::ElementsAre(3));
  EXPECT_EQ(config.reward.tau, 0.1);
}

TEST(Config, OverridesAreTextButForListsAndQuotes) {
  const Config config =
      config_with({"run.dir=runs/lr=1: a #2", "sandbox.devices=[6, 7]", "data.tasks='[a]'"});
  EXPECT_EQ(config.run.dir, "runs/lr=1: a #2");
  EXPECT_THAT(config.sandbox.devices, testing::ElementsAre(6, 7));
  EXPECT_THAT(config.data.tasks, testing::ElementsAre("[a]"));
}

TEST(Config, TheResolvedTextReadsBackTheSame) {
  Random random(7);
  const std::vector<std::string> pieces{"a", " ", ":", "#", "\"", "'", "\\", "\n", "é", "null", "{", "- "};
  for (int trial = 0; trial < 100; ++trial) {
    std::string dir = "x";
    for (int i = 0; i < 6; ++i) dir += pieces[random.below(pieces.size())];
    const double tau = std::ldexp(random.uniform(), static_cast<int>(random.below(60)) - 40);
    const Config config = config_with({"run.dir=" + dir, cat("reward.tau=", tau)});
    const Config again = parse_config(to_yaml(config), "resolved");
    EXPECT_EQ(again.run.dir, dir);
    EXPECT_EQ(again.reward.tau, config.reward.tau);
    EXPECT_EQ(to_yaml(again), to_yaml(config));
  }
}

TEST(Config, PathsExpandTheHomeFolderAndVariablesOnce) {
  const ScopedVariable home("HOME", "/home/a");
  const ScopedVariable scratch("SCRATCH", "/s$HOME");
  const Config config =
      parse_config("run.dir: ~/x~\ndata.tasks: [$SCRATCH/t, '${SCRATCH}_u', a$$b, 5$]", "a.yaml");
  EXPECT_EQ(config.run.dir, "/home/a/x~");
  EXPECT_THAT(config.data.tasks, testing::ElementsAre("/s$HOME/t", "/s$HOME_u", "a$b", "5$"));
  EXPECT_EQ(with_overrides(config, {}).data.tasks, config.data.tasks);
  EXPECT_THAT(parsing("run.dir: $NO_SUCH/x"),
              ThrowsUserError("a.yaml:1: run.dir: the environment variable NO_SUCH is not set"));

  const TempDir dir;
  write_file(dir / "config.yaml", "run.dir: $NO_SUCH/x");
  EXPECT_EQ(load_stored_config(dir / "config.yaml").run.dir, "$NO_SUCH/x");
}

TEST(Config, APasswordInAUrlIsUsedButNeverShown) {
  for (const std::string url :
       {"http://me:sesame@host:1/v1", "http://me:s/@#sesame@host:1/v1", "http://host:1/v1?key=sesame"}) {
    const Config config = config_with(
        {"reward.judge.endpoint=" + url, "reward.workers=" + url, "agents.coder.endpoint=" + url});
    EXPECT_THAT(to_yaml(config), testing::AllOf(testing::HasSubstr("\"http://host:1/v1\""),
                                                testing::Not(testing::HasSubstr("sesame"))));
    EXPECT_EQ(with_overrides(config, {}).reward.judge.endpoint, url);
    EXPECT_EQ(without_logins(cat("at ", url, " or a@b")), "at http://host:1/v1 or a@b");
    const ScopedVariable whole(kPrivateUrls, "http://a:b@other " + url);
    EXPECT_THAT(parse_config(to_yaml(config), "stored").reward.workers, testing::ElementsAre(url));
  }
}

TEST(Config, WhatTheKernelbenchProfileWouldIgnoreIsRefused) {
  const auto with = [](const std::string& key) {
    return [key] { reject_ignored_keys(config_with({"sandbox.profile=kernelbench", key})); };
  };
  EXPECT_NO_THROW(with("sandbox.precision=fp32")());
  EXPECT_THAT(with("sandbox.precision=bf16"), ThrowsUserError("float32 only"));
  EXPECT_THAT(with("sandbox.baseline=compile"), ThrowsUserError("eager PyTorch only"));
}

TEST(Config, ByDefaultNoHangLastsAnHour) {
  EXPECT_LT(RunOptions{}.timeout_s, 3600);
  EXPECT_THAT(RewardOptions{}.terms_timeout_s, testing::AllOf(testing::Gt(0), testing::Lt(3600)));
}

TEST(Keys, HaveTheTraitsOfTheirDeclarationOrElseOfTheirSection) {
  const Config config;
  std::map<std::string, unsigned> traits;
  for (const Key& key : config.section.keys()) {
    traits[key.name] = key.traits;
    EXPECT_FALSE(key.is(kFreeOnResume) && key.is(kDecidesVerdicts | kDecidesRewards)) << key.name;
  }
  EXPECT_EQ(traits.at("train.kl"), kPlain);
  EXPECT_EQ(traits.at("reward.generate.tau"), kDecidesRewards);
  EXPECT_EQ(traits.at("sandbox.jobs"), kByNode | kFreeOnResume);
  EXPECT_EQ(traits.at("sandbox.memory_mb"), kAcceptable | kDecidesVerdicts);
}

}  // namespace
}  // namespace stitch
