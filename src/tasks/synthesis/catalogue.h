#pragma once

#include <set>
#include <vector>

#include "common/files.h"
#include "tasks/synthesis/scope.h"

/// What tasks are composed of. docs/synthesis.md describes each key.
namespace stitch::synth {

using Names = std::set<std::string>;
using Texts = std::map<std::string, std::string>;
template <typename Value>
using Choices = std::map<std::string, std::vector<Value>>;

/// What a tensor's dimensions mean.
struct Layout {
  std::vector<std::string> dimensions;
  std::string draw;  ///< Makes an input.
  std::map<std::string, int64_t> numbers;
  Texts words;

  /// The dimensions by name, with S, P, N, {shape} and the layout's own numbers and words.
  Scope scope(const std::vector<int64_t>& shape) const;
};

/// Any dimension but the batch, B, and the channels, C.
bool is_position(const std::string& dimension);

/// A step from one tensor, x, to the next: a single operator or a whole block.
struct Operator {
  std::string name;  ///< A template, as are says, inputs, defines, init and forward.
  std::string kind;
  double weight = 1;
  Names takes;
  std::string gives;  ///< Empty: the layout that it took.
  /// Traits of x: those that it makes, those that outlast it, and those that would make it pointless.
  Names leaves, keeps, not_after;
  Choices<std::string> numbers, words;
  std::vector<std::string> needs;
  Texts shape;  ///< The dimensions that change.
  std::string work, scratch;
  Texts inputs;
  std::string says, defines, init, forward;
};

/// A place in a plan, for one operator.
struct Slot {
  Names kinds;
  bool optional = false;
};

struct Plan {
  int level = 0;
  double weight = 1;
  std::vector<std::string> inputs;  ///< Layouts.
  std::vector<Slot> slots;
};

struct SizeClass {
  int64_t least_elements = 0, most_elements = 0, most_work = 0;
  std::map<std::string, Choices<int64_t>> inputs;  ///< By layout, then by dimension.
};

struct Catalogue {
  std::string file;
  std::string digest;  ///< Of its keys and values.
  std::map<std::string, Layout> layouts;
  std::map<std::string, SizeClass> sizes;
  std::vector<Operator> operators;
  std::vector<Plan> plans;
};

/// Throws UserError, naming file, line and key.
Catalogue load_catalogue(const fs::path& file);

}  // namespace stitch::synth
