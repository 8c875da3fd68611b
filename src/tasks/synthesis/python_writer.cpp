#include <cctype>

#include "common/text.h"
#include "tasks/synthesis/chain.h"

namespace stitch::synth {
namespace {

constexpr size_t kColumns = 110;

std::string indented(const std::string& text, size_t spaces) {
  std::string lines;
  for (const std::string& line : split(text, '\n')) {
    lines.append(line.empty() ? 0 : spaces, ' ').append(line).append("\n");
  }
  return lines;
}

/// On one line if that fits, else an item a line.
std::string bracketed(const std::string& open, const std::vector<std::string>& items,
                      const std::string& close) {
  std::string line = indented(open + join(items, ", ") + close, 4);
  if (line.size() <= kColumns + 1) return line;
  return indented(open, 4) + indented(join(items, ",\n") + ",", 8) + indented(close, 4);
}

std::string docstring(const Chain& chain) {
  std::string sentence;
  for (const Step& step : chain.steps) {
    if (!sentence.empty()) sentence += &step == &chain.steps.back() ? ", then " : ", ";
    for (const char letter : step.says) {
      if (letter == '"' || letter == '\\') sentence += '\\';
      sentence += letter;
    }
  }
  sentence += '.';
  sentence.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(sentence.front())));

  constexpr size_t kRoom = kColumns - 10;  // Without indent and quotes.
  std::vector<std::string> lines;
  for (const std::string& word : split(sentence, ' ')) {
    if (lines.empty() || lines.back().size() + word.size() >= kRoom) {
      lines.push_back(word);
    } else {
      lines.back() += " " + word;
    }
  }
  return indented(cat(R"(""")", join(lines, "\n"), lines.size() > 1 ? "\n" : "", R"(""")"), 4);
}

std::string shape_comment(const std::vector<int64_t>& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return cat("  # [", join(sizes, ", "), "]");
}

}  // namespace

std::string to_python(const Chain& chain) {
  std::string classes;
  std::string init;
  std::string forward;
  std::vector<std::string> parameters{"self", "x: torch.Tensor"};
  std::vector<std::string> draws{chain.draw};
  const std::vector<int64_t>* shape = &chain.shape;
  for (const Step& step : chain.steps) {
    if (!step.defines.empty()) classes += step.defines + "\n\n\n";
    if (!step.init.empty()) init += indented(step.init, 8);
    forward += indented(step.forward + (step.shape == *shape ? "" : shape_comment(step.shape)), 8);
    shape = &step.shape;
    for (const auto& [name, draw] : step.inputs) {
      parameters.push_back(name + ": torch.Tensor");
      draws.push_back(draw);
    }
  }
  const std::string body = cat(
      classes, "class Model(nn.Module):\n", docstring(chain), "\n",
      init.empty() ? "" : cat("    def __init__(self) -> None:\n        super().__init__()\n", init, "\n"),
      bracketed("def forward(", parameters, ") -> torch.Tensor:"), forward, "        return x\n\n\n",
      "def get_inputs() -> list[torch.Tensor]:\n", bracketed("return [", draws, "]"), "\n\n",
      "def get_init_inputs() -> list[int]:\n    return []\n");
  const bool is_functional = body.find("F.") != std::string::npos;
  return cat("import torch\nfrom torch import nn\n",
             is_functional ? "from torch.nn import functional as F\n" : "", "\n\n", body);
}

}  // namespace stitch::synth
