// The only file that calls SQLite.

#include "runtime/Database/Sqlite.h"

#include "runtime/Base/Error.h"
#include "runtime/System/Paths.h"

#include <sqlite3.h>

namespace tilewright::sqlite {
namespace {

const char *adviceFor(int status) {
  switch (status) {
  case SQLITE_BUSY:
  case SQLITE_LOCKED:
    return "wait for the program that is writing it";
  case SQLITE_CANTOPEN:
  case SQLITE_READONLY:
  case SQLITE_PERM:
    return "check its path and permissions";
  case SQLITE_FULL:
  case SQLITE_IOERR:
    return "check the disk that holds it";
  default:
    return "move it away or name another";
  }
}

} // namespace

void Statement::Finalize::operator()(sqlite3_stmt *statement) const {
  sqlite3_finalize(statement);
}

Statement::Statement(const Connection &connection, const char *sql)
    : connection(&connection) {
  sqlite3_stmt *prepared = nullptr;
  connection.check(
      sqlite3_prepare_v2(connection.handle.get(), sql, -1, &prepared, nullptr));
  handle.reset(prepared);
}

void Statement::bindInteger(int index, std::int64_t value) {
  connection->check(sqlite3_bind_int64(handle.get(), index, value));
}

void Statement::bind(int index, double value) {
  connection->check(sqlite3_bind_double(handle.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  // SQLite would take a null pointer for NULL.
  connection->check(sqlite3_bind_text64(
      handle.get(), index, value.empty() ? "" : value.data(), value.size(),
      SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Statement::bind(int index, std::span<const std::byte> value) {
  connection->check(sqlite3_bind_blob64(handle.get(), index, value.data(),
                                        value.size(), SQLITE_TRANSIENT));
}

bool Statement::step() {
  const int status = sqlite3_step(handle.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE)
    connection->check(status);
  return status == SQLITE_ROW;
}

bool Statement::isNull(int column) const {
  return sqlite3_column_type(handle.get(), column) == SQLITE_NULL;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(handle.get(), column);
}

double Statement::real(int column) const {
  return sqlite3_column_double(handle.get(), column);
}

std::string Statement::text(int column) const {
  const std::span<const std::byte> bytes = blob(column);
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

std::span<const std::byte> Statement::blob(int column) const {
  const void *data = sqlite3_column_blob(handle.get(), column);
  return {static_cast<const std::byte *>(data),
          static_cast<std::size_t>(sqlite3_column_bytes(handle.get(), column))};
}

void Connection::Close::operator()(sqlite3 *connection) const {
  sqlite3_close_v2(connection);
}

Connection::Connection(const std::filesystem::path &path, Access access,
                       std::chrono::milliseconds patience)
    : path(path.string()) {
  // A reader also asks to write, so that it can roll back what a killed writer
  // left; SQLite opens the file read-only if it must. The path is absolute so
  // that it is not taken for a URI or for ":memory:".
  const int flags = SQLITE_OPEN_READWRITE |
                    (access == Access::Create ? SQLITE_OPEN_CREATE : 0);
  const std::string name = fullName(path).string();
  // With no name, SQLite would open a temporary database.
  if (name.empty())
    throw Error(Fault::Input, this->path +
                                  ": cannot use the tuning database; " +
                                  adviceFor(SQLITE_CANTOPEN));
  sqlite3 *opened = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &opened, flags, nullptr);
  handle.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, static_cast<int>(patience.count()));
  runScript("PRAGMA trusted_schema = OFF");
  if (access == Access::Read)
    runScript("PRAGMA query_only = ON");
}

void Connection::runScript(const char *sql) const {
  check(sqlite3_exec(handle.get(), sql, nullptr, nullptr, nullptr));
}

void Connection::check(int status) const {
  if (status != SQLITE_OK)
    throw Error(Fault::Input, path + ": cannot use the tuning database (" +
                                  sqlite3_errmsg(handle.get()) + "); " +
                                  adviceFor(status));
}

Transaction::Transaction(const Connection &connection)
    : connection(&connection) {
  connection.runScript("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  sqlite3 *handle = connection->handle.get();
  if (sqlite3_get_autocommit(handle) == 0)
    sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::commit() const { connection->runScript("COMMIT"); }

} // namespace tilewright::sqlite
