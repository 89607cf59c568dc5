// How to recognise a tuning database and find a device in it: the part of the
// schema that its readers and its writer share.

#pragma once

#include "runtime/Database/Sqlite.h"
#include "runtime/Package/Format_generated.h"

#include <optional>

namespace tilewright {

/// SQLite's application_id: "TWdb".
inline constexpr std::int64_t databaseApplicationId = 0x54576462;

/// SQLite's user_version. It is also the oldest that was released.
inline constexpr std::int64_t databaseSchemaVersion = 2;

/// How long work that depends on the database waits for another process to let
/// go of it.
inline constexpr std::chrono::seconds lockPatience{60};

/// Zero for a database with nothing in it yet. Throws an Error unless it is a
/// tuning database of this version.
std::int64_t schemaVersion(const sqlite::Connection &database);

/// Nothing if the file is missing or blank. Throws an Error if it cannot be
/// read as a tuning database.
std::optional<sqlite::Connection>
openForReading(const std::filesystem::path &path,
               std::chrono::milliseconds patience);

/// From the columns of `devices`, in their order, starting at `first`.
format::DeviceIdentityT readDevice(const sqlite::Statement &row, int first);

/// The device's row id, or zero, which no row has.
std::int64_t findDeviceRow(const sqlite::Connection &database,
                           const format::DeviceIdentityT &device);

} // namespace tilewright
