#include "evaluation/table.h"

#include <algorithm>

#include "common/csv.h"
#include "common/error.h"
#include "common/text.h"

namespace stitch {
namespace {

using Lines = std::vector<std::vector<std::string>>;

std::string shown(const Json& cell, const Table::Column& column) {
  if (cell.is_string()) return cell;
  if (cell.is_number_integer()) return dump(cell);
  if (cell.is_number()) return fixed(cell, column.decimals);
  if (!cell.is_object()) return "-";
  std::string value = shown(cell.at("value"), column);
  if (!column.shows_interval || !cell.at("low").is_number()) return value;
  return cat(value, " [", shown(cell.at("low"), column), ", ", shown(cell.at("high"), column), "]");
}

std::string escaped(const std::string& text, TableFormat format) {
  std::string result;
  for (const char letter : printable(text)) {
    const auto is_in = [letter](std::string_view letters) {
      return letters.find(letter) != std::string::npos;
    };
    if (is_in("\n\t")) {
      result += ' ';
    } else if ((format == TableFormat::markdown && is_in(R"(\`*_|<>[]&)")) ||
               (format == TableFormat::latex && is_in("&%$#_{}"))) {
      result += cat('\\', letter);
    } else if (format == TableFormat::latex && is_in(R"(\^~<>|[*)")) {
      result += cat(R"({\char)", int{letter}, "}");
    } else {
      result += letter;
    }
  }
  return result;
}

/// The headings and then the rows, padded to their columns' widths.
Lines lines_of(const Table& table, const std::vector<bool>& is_text, TableFormat format) {
  Lines lines(table.rows.size() + 1);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    std::vector<std::string> cells{escaped(table.columns[column].heading, format)};
    for (const std::vector<Json>& row : table.rows) {
      const std::string text = shown(row.at(column), table.columns[column]);
      cells.push_back(row[column].is_string() ? escaped(text, format) : text);
    }
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t line = 0; line < cells.size(); ++line) {
      const std::string padding(width - cells[line].size(), ' ');
      lines[line].push_back(is_text[column] ? cells[line] + padding : padding + cells[line]);
    }
  }
  return lines;
}

std::string csv_of(const Table& table) {
  std::vector<std::vector<Json>> lines(table.rows.size() + 1);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& heading = table.columns[column].heading;
    const bool has_interval =
        std::ranges::any_of(table.rows, [&](const auto& row) { return row.at(column).is_object(); });
    lines.front().emplace_back(heading);
    if (has_interval) lines.front().insert(lines.front().end(), {heading + " low", heading + " high"});
    for (size_t row = 0; row < table.rows.size(); ++row) {
      Json cell = table.rows[row][column];
      if (has_interval) {
        lines[row + 1].insert(lines[row + 1].end(), {cell["value"], cell["low"], cell["high"]});
      } else {
        lines[row + 1].push_back(cell);
      }
    }
  }
  std::string text;
  for (const std::vector<Json>& line : lines) text += csv_row(line);
  return text;
}

}  // namespace

std::optional<TableFormat> table_format(const std::string& name) {
  const std::vector<std::string> names{"text", "markdown", "csv", "latex", "json"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw UserError("--format: expected one of ", join(names, ", "), "; found \"", name, "\"");
  return name == "json" ? std::nullopt : std::optional(static_cast<TableFormat>(found - names.begin()));
}

std::string Table::render(TableFormat format) const {
  if (format == TableFormat::csv) return csv_of(*this);
  std::vector<bool> is_text;
  std::string rule = "|";
  std::string alignment;
  for (size_t column = 0; column < columns.size(); ++column) {
    is_text.push_back(std::ranges::any_of(rows, [&](const auto& row) { return row.at(column).is_string(); }));
    rule += is_text.back() ? "---|" : "--:|";
    alignment += is_text.back() ? 'l' : 'r';
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& cells : lines_of(*this, is_text, format)) {
    if (format == TableFormat::text) lines.push_back(join(cells, "  "));
    if (format == TableFormat::markdown) lines.push_back(cat("| ", join(cells, " | "), " |"));
    if (format == TableFormat::latex) lines.push_back(join(cells, " & ") + R"( \\)");
    lines.back().erase(lines.back().find_last_not_of(' ') + 1);
  }
  if (format == TableFormat::markdown) lines.insert(lines.begin() + 1, rule);
  if (format == TableFormat::latex) {
    lines.insert(lines.begin() + 1, R"(\midrule)");
    lines.insert(lines.begin(), {cat(R"(\begin{tabular}{)", alignment, "}"), R"(\toprule)"});
    lines.insert(lines.end(), {R"(\bottomrule)", R"(\end{tabular})"});
  }
  return join(lines, "\n") + "\n";
}

}  // namespace stitch
