#pragma once

#include "common/json.h"

namespace stitch {

enum class TableFormat { text, markdown, csv, latex };

/// By its name after --format; nothing for json. Throws UserError.
std::optional<TableFormat> table_format(const std::string& name);

/// Figures for people to read.
struct Table {
  struct Column {
    std::string heading;
    int decimals = 2;
    bool shows_interval = false;  ///< CSV has all intervals, in columns of their own.
  };

  std::vector<Column> columns;
  /// A cell is a text, a number, an Estimate or null. A text stays text in every format.
  std::vector<std::vector<Json>> rows;

  std::string render(TableFormat format) const;
};

}  // namespace stitch
