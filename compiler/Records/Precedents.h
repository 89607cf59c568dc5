// What a tuning database knows of kernels like a given one, on a device and its
// kin. The compiler borrows from it, and a search starts from it.

#pragma once

#include "compiler/Package/KernelSource.h"
#include "runtime/Database/DatabaseReader.h"

#include <map>

namespace mlir::tw {

using tilewright::Kinship;
using tilewright::Precedent;

class Precedents {
public:
  Precedents(Workspace &workspace, const Profile &profile,
             tilewright::DatabaseReader &database);

  /// Reads the database again. Pointers to precedents end here.
  void refresh();

  /// The nearest kin first.
  ArrayRef<Precedent> all() const { return records; }

  /// Up to `count` of other kernels that read their operands as `kernel` does,
  /// and whose extents are within `octaves` doublings of its own in all. The
  /// nearest comes first.
  SmallVector<const Precedent *> alike(const KernelSource &kernel, size_t count,
                                       double octaves);

  /// Null if this compiler cannot read the kernel.
  const KernelSource *kernelOf(const Precedent &precedent);
  /// Absent unless it is legal for the precedent's own kernel on this device.
  std::optional<Schedule> scheduleOf(const Precedent &precedent);
  /// The same, as its strategy adapts it to a kernel that is alike.
  Schedules adapt(const Precedent &precedent, const Formula &formula);

private:
  struct StoredKernel {
    format::KernelT description;
    std::optional<KernelSource> source;
  };

  Workspace &workspace;
  const Profile &profile;
  tilewright::DatabaseReader &database;
  std::vector<Precedent> records;
  std::map<std::string, StoredKernel> kernels;
};

/// The doublings between the extents in two kernels' summaries. Infinite if
/// their kinds or their numbers of loops differ.
double octavesApart(StringRef first, StringRef second);

} // namespace mlir::tw
