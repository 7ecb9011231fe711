#include <endian.h>
#include <libpq-fe.h>

#include <array>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "server/database.h"

namespace splatkiln {
namespace {

// From PostgreSQL's catalogue, in the order of a parameter's alternatives.
constexpr Oid kBigint = 20;
constexpr std::array<Oid, 3> kParameterTypes = {kBigint, /*text*/ 25, /*bytea*/ 17};
constexpr int kBinary = 1;

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

class PostgresConnection : public SqlConnection {
 public:
  explicit PostgresConnection(std::string url) : url_(std::move(url)) {}

  absl::Status Connect() {
    prepared_.clear();
    // What the URL sets wins, as it comes last.
    const std::array<const char*, 7> keys = {"connect_timeout",
                                             "tcp_user_timeout",
                                             "keepalives_idle",
                                             "client_encoding",
                                             "application_name",
                                             "dbname",
                                             nullptr};
    const std::array<const char*, 7> values = {
        "5", "15000", "10", "UTF8", "splatkiln-server", url_.c_str(), nullptr};
    handle_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
    if (PQstatus(handle_.get()) != CONNECTION_OK) return LastError();
    // The timeout frees the write lock of a server that froze while it held it.
    return Check(Result(PQexec(handle_.get(),
                               "SET idle_in_transaction_session_timeout = '5s';"
                               "SET default_transaction_isolation = 'read committed';"
                               "SET client_min_messages = error"),
                        PQclear));
  }

  void Revive() override {
    PQconsumeInput(handle_.get());  // Notices that the database has hung up.
    if (PQstatus(handle_.get()) != CONNECTION_OK) Connect().IgnoreError();
  }

  absl::Status BeginWrite() override {
    RETURN_IF_ERROR(Run("BEGIN", {}).status());
    return Run("SELECT pg_advisory_xact_lock(7420)", {}).status();
  }

  absl::StatusOr<Rows> Run(const std::string& sql, const Parameters& parameters) override {
    if (PQstatus(handle_.get()) != CONNECTION_OK) return LastError();
    ASSIGN_OR_RETURN(const std::string name, Prepare(sql, parameters));
    std::vector<std::string> encoded;
    std::vector<const char*> values;
    std::vector<int> lengths;
    std::vector<int> formats;
    encoded.reserve(parameters.size());
    for (const auto& parameter : parameters) {
      const auto* number = std::get_if<int64_t>(&parameter);
      const auto* blob = std::get_if<Blob>(&parameter);
      if (number != nullptr) {
        encoded.push_back(absl::StrCat(*number));
      } else {
        encoded.emplace_back(blob != nullptr ? blob->bytes : std::get<std::string_view>(parameter));
      }
      values.push_back(encoded.back().c_str());
      lengths.push_back(static_cast<int>(encoded.back().size()));
      formats.push_back(blob != nullptr ? kBinary : 0);
    }
    const Result result(PQexecPrepared(handle_.get(), name.c_str(), static_cast<int>(values.size()),
                                       values.data(), lengths.data(), formats.data(), kBinary),
                        PQclear);
    RETURN_IF_ERROR(Check(result));
    return ReadRows(result.get());
  }

 private:
  absl::StatusOr<std::string> Prepare(const std::string& sql, const Parameters& parameters) {
    if (const auto known = prepared_.find(sql); known != prepared_.end()) return known->second;
    const std::string name = absl::StrCat("s", prepared_.size());
    std::vector<Oid> types;
    for (const auto& parameter : parameters) types.push_back(kParameterTypes[parameter.index()]);
    RETURN_IF_ERROR(Check(Result(PQprepare(handle_.get(), name.c_str(), sql.c_str(),
                                           static_cast<int>(types.size()), types.data()),
                                 PQclear)));
    return prepared_[sql] = name;
  }

  static Rows ReadRows(const PGresult* result) {
    Rows rows(PQntuples(result), std::vector<Cell>(PQnfields(result)));
    for (int row = 0; row < PQntuples(result); ++row) {
      for (int column = 0; column < PQnfields(result); ++column) {
        Cell& cell = rows[row][column];
        cell.bytes.assign(PQgetvalue(result, row, column), PQgetlength(result, row, column));
        if (PQftype(result, column) != kBigint) continue;
        uint64_t big_endian = 0;
        std::memcpy(&big_endian, cell.bytes.data(), cell.bytes.size());
        cell.number = static_cast<int64_t>(be64toh(big_endian));
      }
    }
    return rows;
  }

  absl::Status Check(const Result& result) const {
    const ExecStatusType status = PQresultStatus(result.get());
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ? absl::OkStatus() : LastError();
  }

  absl::Status LastError() const {
    return absl::UnavailableError(absl::StrCat(
        "the job store failed: ", absl::StripAsciiWhitespace(PQerrorMessage(handle_.get()))));
  }

  std::string url_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_{nullptr, PQfinish};
  std::unordered_map<std::string, std::string> prepared_;  // Names by SQL.
};

}  // namespace

absl::StatusOr<std::unique_ptr<SqlConnection>> OpenPostgres(const std::string& url) {
  // libpq's own message would quote the URL, password and all.
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (parsed == nullptr) {
    return absl::InvalidArgumentError(
        "--store: expected postgresql://USER:PASSWORD@HOST/DATABASE, percent-encoded");
  }
  auto connection = std::make_unique<PostgresConnection>(url);
  RETURN_IF_ERROR(connection->Connect());
  return connection;
}

}  // namespace splatkiln
