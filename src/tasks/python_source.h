#pragma once

#include <string>
#include <string_view>

/// Reads Python text without running it. Any text is accepted, valid Python or not.
namespace stitch {

/// Whether `source` binds `name` at its top level, as a class, a function or by assignment.
bool defines(std::string_view source, std::string_view name);

/// Whether a bracket or a triple quote is never closed, which hides all that follows it.
bool ends_unclosed(std::string_view source);

/// Whether a digest sees what a source calls its own variables, parameters, attributes and functions.
enum class OwnNames { count, ignore };

/// Equal for sources that differ only in comments, docstrings and layout, those of the C++ in their
/// triple-quoted strings included.
std::string code_digest(std::string_view source, OwnNames names = OwnNames::count);

/// The same text without comments and docstrings, those of the C++ in its strings included.
std::string without_comments(std::string_view source);
/// The same for C++ itself.
std::string native_without_comments(std::string_view source);

/// Like code_digest, but of a task's classes and functions alone, without its sizes and inputs.
/// Empty if it has none.
std::string model_digest(std::string_view source, OwnNames names = OwnNames::count);

}  // namespace stitch
