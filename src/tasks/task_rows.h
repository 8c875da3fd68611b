#pragma once

#include <map>

#include "common/json.h"

namespace stitch {

/// As data.columns holds them.
using Columns = std::map<std::string, std::string>;

enum class RowKind { task, sample };

/// The rows of a JSON Lines or Parquet file. A column that `columns` names takes that field's place.
/// Throws UserError.
std::vector<JsonRow> read_rows(const fs::path& path, const Columns& columns, RowKind kind);

}  // namespace stitch
