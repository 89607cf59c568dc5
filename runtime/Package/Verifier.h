// Checks that a well-formed table also makes sense: that each index, size and
// place in it is in range. The rest of the runtime relies on that.

#pragma once

#include "runtime/Package/Format_generated.h"

namespace tilewright {

/// These throw an Error whose message is a clause, for the caller to complete
/// with the name of the file.
void verifyTable(const format::PackageT &table);

/// Leaves out the variant's checksum, which matters only where it was stored.
void verifyVariant(const format::VariantT &variant,
                   const format::KernelT &kernel);

} // namespace tilewright
