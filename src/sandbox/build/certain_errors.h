#pragma once

#include "sandbox/build/real_names.h"

namespace stitch {

/// The part of a compiler's log, from a unit that failed with the stand-ins, that the real headers would have
/// caused too. It is empty unless that holds for the first error, from which any other may follow.
std::string certain_errors(const std::string& log, const CppSource& source, const RealNames& real);

/// The same for the linker's log.
std::string certain_link_errors(const std::string& log);

}  // namespace stitch
