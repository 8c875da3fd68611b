#pragma once

#include "common/outputs.h"

namespace stitch {

/// Throws UserError, naming `flag`, unless the file can be written, is none of the `inputs` or of a run's own
/// files, and holds nothing but results of this `kind`. Those stay as they are, in case the command cannot
/// start.
void check_output(const std::string& flag, const fs::path& file, const OutputKind& kind,
                  const std::vector<std::string>& inputs = {});

/// The rows that a command writes: they have the `fields`, and may have a verdict's, but no others.
OutputKind verdict_rows(std::string name, const std::vector<std::string>& fields,
                        const std::vector<std::string>& optional_fields = {});

/// The verdicts of eval look like those of score, but are named after the files of programs.
bool names_kernel_files(const fs::path& verdicts);

}  // namespace stitch
