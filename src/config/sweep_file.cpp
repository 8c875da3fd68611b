#include "config/sweep_file.h"

#include <set>
#include <span>

#include "common/error.h"
#include "common/hash.h"
#include "common/paths.h"
#include "common/secrets.h"
#include "config/overlay.h"
#include "config/stored_runs.h"
#include "config/yaml.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kMostRuns = 1000;
constexpr size_t kValueBytes = 40;
constexpr size_t kNameBytes = 200;

/// One point of the variants or of the grid.
struct Choice {
  std::string name;
  std::string arm;
  std::string variant;
  Settings settings;
};

/// Fit for a folder's name. Texts that lose letters stay distinct.
std::string slug(const std::string& text, size_t max_bytes) {
  std::string name(head(text, max_bytes));
  std::ranges::replace_if(
      name,
      [](unsigned char letter) {
        return letter < 0x80 && std::isalnum(letter) == 0 &&
               std::string_view("._-+").find(static_cast<char>(letter)) == std::string_view::npos;
      },
      '-');
  if (name.starts_with('.')) name[0] = '-';
  return name == text && !name.empty() ? name : cat(name, "-", digest({text}).substr(0, 6));
}

std::string joined(const std::string& first, const std::string& second) {
  return cat(first, first.empty() || second.empty() ? "" : "_", second);
}

class Reader {
 public:
  explicit Reader(std::string file) : file_(std::move(file)) {}

  std::string where(const YAML::Node& node) const { return cat(file_, ":", node.Mark().line + 1); }

  /// In the file's order.
  std::vector<std::pair<std::string, YAML::Node>> entries(const YAML::Node& map,
                                                          const std::string& what) const {
    if (!map.IsNull() && !map.IsMap()) throw UserError(where(map), ": ", what, ": expected keys with values");
    std::vector<std::pair<std::string, YAML::Node>> all;
    std::set<std::string> names;
    for (const auto& entry : map) {
      if (!names.insert(entry.first.Scalar()).second)
        throw UserError(where(entry.first), ": ", entry.first.Scalar(), " is given twice");
      all.emplace_back(entry.first.Scalar(), entry.second);
    }
    return all;
  }

  Settings overrides(const YAML::Node& node, const std::string& what) const {
    entries(node, what);
    Settings settings = settings_in(node, file_);
    if (const auto dir = settings.find("run.dir"); dir != settings.end())
      throw UserError(dir->second.where, ": run.dir: the sweep gives each run a folder in its dir");
    return settings;
  }

  std::vector<Choice> variants(const YAML::Node& node) const {
    std::vector<Choice> choices;
    for (const auto& [name, value] : entries(node, "variants")) {
      Choice& choice = choices.emplace_back(Choice{slug(name, kNameBytes), slug(name, kNameBytes), name});
      if (value.IsScalar()) {
        choice.settings = layered({expand_path(value.Scalar())}, {});
      } else if (value.IsSequence()) {
        std::vector<std::string> files;
        for (const YAML::Node& file : value) files.push_back(expand_path(file.Scalar()));
        choice.settings = layered(files, {});
      } else {
        choice.settings = overrides(value, "variants." + name);
      }
    }
    return choices;
  }

  /// Each key's values. Keys may be dotted or nested.
  void add_axes(const YAML::Node& node, const std::string& prefix,
                std::vector<std::vector<Choice>>& axes) const {
    for (const auto& [name, values] : entries(node, "grid")) {
      const std::string key = prefix + name;
      if (key.size() > kNameBytes || axes.size() > kMostRuns)
        throw UserError(where(values), ": the grid is too large");
      if (values.IsMap()) {
        add_axes(values, key + ".", axes);
        continue;
      }
      if (!values.IsSequence() || values.size() == 0)
        throw UserError(where(node), ": grid: ", key, ": expected a list of values");
      if (key == "run.dir")
        throw UserError(where(values), ": run.dir: the sweep gives each run a folder in its dir");
      if (std::any_of(axes.begin() + 1, axes.end(),
                      [&](const auto& axis) { return axis.front().settings.contains(key); }))
        throw UserError(where(values), ": ", key, " is given twice");
      std::vector<Choice>& axis = axes.emplace_back();
      for (const YAML::Node& value : values) {
        const Setting setting = to_setting(value, key, where(values));
        const std::string label =
            cat(slug(key, kNameBytes), "-",
                slug(value.IsNull() ? "null" : without_logins(join(setting.items, "+")), kValueBytes));
        axis.push_back({label, key == "run.seed" ? "" : label, "", {{key, setting}}});
      }
    }
  }

 private:
  std::string file_;
};

std::vector<Choice> product(const std::vector<std::vector<Choice>>& axes, const std::string& file) {
  std::vector<Choice> all(1);
  for (const std::vector<Choice>& axis : axes) {
    if (axis.empty()) continue;
    if (all.size() * axis.size() > kMostRuns)
      throw UserError(file, ": a sweep has at most ", kMostRuns, " runs");
    std::vector<Choice> longer;
    for (const Choice& start : all) {
      for (const Choice& next : axis) {
        for (const auto& [key, setting] : next.settings) {
          if (start.settings.contains(key))
            throw UserError(setting.where, ": ", key, " is in the grid, but also set at ",
                            start.settings.at(key).where);
        }
        longer.push_back({joined(start.name, next.name), joined(start.arm, next.arm),
                          start.variant + next.variant, over(next.settings, start.settings)});
      }
    }
    all = std::move(longer);
  }
  return all;
}

SweepRun run_of(Choice choice, const Settings& common, const Settings& for_eval, const fs::path& dir) {
  const std::string name = choice.name.empty() ? "run" : slug(choice.name, kNameBytes);
  const auto with_inherited = [&](const Settings& settings) {
    Settings given = settings;
    given["run.dir"] = {Setting::Kind::scalar, {escape_path(dir)}, "the sweep"};
    return over(settings, inherited_settings(given));
  };
  Settings training = with_inherited(over(std::move(choice.settings), common));
  training["run.dir"] = {Setting::Kind::scalar, {escape_path(dir / name)}, "the sweep"};
  Settings evaluation = with_inherited(over(for_eval, common));
  for (const auto& [key, setting] : training) {
    if (key.starts_with("model.") && !for_eval.contains(key)) evaluation[key] = setting;
  }
  return {name, choice.arm.empty() ? "all" : choice.arm, choice.variant, resolve(std::move(training)),
          resolve(std::move(evaluation))};
}

std::vector<std::string> differing_keys(const std::vector<SweepRun>& runs,
                                        const std::vector<std::vector<Choice>>& axes) {
  std::vector<std::string> names;
  const std::vector<Key>& first = runs.front().training.section.keys();
  for (size_t i = 0; i < first.size(); ++i) {
    const bool is_axis = std::any_of(axes.begin() + 1, axes.end(), [&](const auto& axis) {
      return axis.front().settings.contains(first[i].name);
    });
    const bool differs = std::ranges::any_of(
        runs, [&](const SweepRun& run) { return run.training.section.keys()[i].value != first[i].value; });
    if (is_axis || (differs && first[i].name != "run.dir")) names.push_back(first[i].name);
    for (const auto& axis : std::span(axes).subspan(1)) {  // The entries of a table.
      for (const auto& entry : axis.front().settings)
        if (entry.first.starts_with(first[i].name + ".")) names.push_back(entry.first);
    }
  }
  return names;
}

}  // namespace

Sweep load_sweep(const std::string& file, const Settings& more) {
  const std::vector<YAML::Node> documents = parse_yaml(read_text(file), file);
  if (documents.size() != 1)
    throw UserError(file, ": expected one YAML document, with dir, base, and grid or variants");
  const Reader reader(file);
  Settings plain;
  Settings set;
  Settings for_eval;
  std::vector<std::vector<Choice>> axes(1);  // The variants come first.
  for (const auto& [name, value] : reader.entries(documents.front(), "a sweep")) {
    if (name == "set" || name == "eval") {
      (name == "set" ? set : for_eval) = reader.overrides(value, name);
    } else if (name == "variants") {
      axes.front() = reader.variants(value);
    } else if (name == "grid") {
      reader.add_axes(value, "", axes);
    } else if (const std::vector<std::string> known{"version", "dir", "base", "devices", "parallel",
                                                    "launcher", "set", "eval", "variants", "grid"};
               std::ranges::count(known, name) == 0) {
      throw UserError(reader.where(value), ": unknown key ", name, "; did you mean ", nearest(name, known),
                      "?");
    } else {
      plain[name] = to_setting(value, name, reader.where(value));
    }
  }
  const Section root(std::move(plain));
  if (root.integer("version", kFormatVersion, at_least(1), "") != kFormatVersion)
    root.reject("version", cat("this release reads sweeps of version ", kFormatVersion));
  Sweep sweep;
  sweep.dir = root.path("dir", "", "");
  sweep.devices = root.texts("devices", "");
  sweep.launcher = root.text("launcher", "", "");
  sweep.parallel = root.integer("parallel", 1, at_least(1).up_to(1024), "");
  if (sweep.parallel > 1 && !sweep.devices.empty())
    root.reject("parallel", "cannot go with devices, which has an entry for each run at once");
  if (sweep.dir.empty()) throw UserError(file, ": dir, the folder for the runs, is missing");
  for (const std::string& device : sweep.devices) {
    if (device != "cpu" && device.find_first_not_of("0123456789,") != std::string::npos)
      root.reject("devices",
                  cat(R"(expected cpu, a GPU's number, or several such as "0,1"; found ")", device, "\""));
  }

  const Settings common = over(more, over(set, layered(root.paths("base", ""), {})));
  std::set<std::string> names;
  for (Choice& choice : product(axes, file)) {
    sweep.runs.push_back(run_of(std::move(choice), common, for_eval, sweep.dir));
    if (!names.insert(sweep.runs.back().name).second)
      throw UserError(file, ": the run ", sweep.runs.back().name, " is there twice");
  }
  sweep.keys = differing_keys(sweep.runs, axes);
  return sweep;
}

}  // namespace stitch
