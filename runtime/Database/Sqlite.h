// Owning handles over SQLite's C interface. Values reach SQL only as bound
// parameters, and every failure is an Error that names the file.

#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

struct sqlite3;
struct sqlite3_stmt;

namespace tilewright::sqlite {

class Connection;

/// A prepared statement. It holds a lock on the file from its first step until
/// it is finished or destroyed.
class Statement {
public:
  /// Moves to the next row, if there is one.
  bool step();

  bool isNull(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;
  /// Valid until the next step.
  std::span<const std::byte> blob(int column) const;

private:
  friend class Connection;
  struct Finalize {
    void operator()(sqlite3_stmt *statement) const;
  };

  Statement(const Connection &connection, const char *sql);
  void bind(int index, std::integral auto value) {
    bindInteger(index, static_cast<std::int64_t>(value));
  }
  void bindInteger(int index, std::int64_t value);
  void bind(int index, double value);
  void bind(int index, std::string_view value);
  void bind(int index, std::span<const std::byte> value);

  const Connection *connection;
  std::unique_ptr<sqlite3_stmt, Finalize> handle;
};

enum class Access : std::uint8_t { Read, Create };

class Connection {
public:
  /// `patience` is how long a statement waits for another process's lock.
  Connection(const std::filesystem::path &path, Access access,
             std::chrono::milliseconds patience);

  const std::string &name() const { return path; }

  /// Runs statements that take no parameters.
  void runScript(const char *sql) const;

  template <typename... Values>
  Statement query(const char *sql, const Values &...values) const {
    Statement statement(*this, sql);
    [[maybe_unused]] int index = 0;
    (statement.bind(++index, values), ...);
    return statement;
  }

  template <typename... Values>
  void run(const char *sql, const Values &...values) const {
    query(sql, values...).step();
  }

  /// The first column of the first row, or zero if there is none.
  template <typename... Values>
  std::int64_t integer(const char *sql, const Values &...values) const {
    Statement statement = query(sql, values...);
    return statement.step() ? statement.integer(0) : 0;
  }

private:
  friend class Statement;
  friend class Transaction;
  struct Close {
    void operator()(sqlite3 *connection) const;
  };

  void check(int status) const;

  std::string path;
  std::unique_ptr<sqlite3, Close> handle;
};

/// Takes the write lock at once, and rolls back unless committed.
class Transaction {
public:
  explicit Transaction(const Connection &connection);
  ~Transaction();
  Transaction(const Transaction &) = delete;
  Transaction &operator=(const Transaction &) = delete;

  void commit() const;

private:
  const Connection *connection;
};

} // namespace tilewright::sqlite
