// Reads and writes archives with libzip, in memory. An entry's name is only
// ever a key, and never a path.

#include "tools/tilewright/Arrays/Npz.h"

#include "runtime/Base/Error.h"

#include <fmt/core.h>
#include <zip.h>

#include <list>
#include <set>

namespace tilewright::arrays {
namespace {

constexpr std::string_view entrySuffix = ".npy";

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Source sourceOver(std::span<const std::byte> bytes) {
  Source source(
      zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
      zip_source_free);
  if (!source)
    throw std::bad_alloc();
  return source;
}

/// Null if the source holds no archive. The source stays the caller's too.
Archive openArchive(const Source &source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr),
                  zip_discard);
  if (archive)
    zip_source_keep(source.get());
  return archive;
}

void checkWrite(bool succeeded, const Archive &archive) {
  if (!succeeded)
    throw Error(Fault::Input,
                fmt::format("cannot put the outputs in an archive ({})",
                            zip_strerror(archive.get())));
}

/// `contents` must live until the archive is closed.
void addEntry(const Archive &archive, std::string name,
              std::span<const std::byte> contents) {
  constexpr zip_uint16_t firstOfJanuary1980 = (1 << 5) | 1;
  const Source source = sourceOver(contents);
  const zip_int64_t added =
      zip_file_add(archive.get(), name.append(entrySuffix).c_str(),
                   source.get(), ZIP_FL_ENC_GUESS);
  checkWrite(added >= 0, archive);
  zip_source_keep(source.get());
  const auto index = static_cast<zip_uint64_t>(added);
  checkWrite(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) ==
                     0 &&
                 zip_file_set_dostime(archive.get(), index, 0,
                                      firstOfJanuary1980, 0) == 0,
             archive);
}

std::vector<std::byte> contentsOf(const Source &source) {
  zip_stat_t status;
  zip_stat_init(&status);
  zip_source_stat(source.get(), &status);
  std::vector<std::byte> bytes(status.size);
  if (zip_source_open(source.get()) != 0 ||
      zip_source_read(source.get(), bytes.data(), bytes.size()) !=
          std::ssize(bytes))
    throw std::bad_alloc();
  zip_source_close(source.get());
  return bytes;
}

} // namespace

NpzReader::NpzReader(const std::filesystem::path &path)
    : fileName(path.string()), file(path),
      archive(openArchive(sourceOver(file.bytes()), ZIP_RDONLY)) {
  if (!archive || file.bytes().empty())
    throw Error(Fault::Input,
                fileName +
                    ": not a whole .npz archive; save one with "
                    "numpy.savez, or give a .npy file as --input NAME=FILE");
  const auto count =
      static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  for (zip_uint64_t i = 0; i < count; ++i) {
    const char *raw = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    std::string_view name = raw != nullptr ? raw : "";
    if (name.ends_with(entrySuffix))
      name.remove_suffix(entrySuffix.size());
    entries[std::string(name)] = i;
  }
}

std::vector<std::string> NpzReader::names() const {
  std::vector<std::string> result;
  result.reserve(entries.size());
  for (const auto &[name, index] : entries)
    result.push_back(name);
  return result;
}

ReadBytes NpzReader::open(const std::string &name) const {
  const std::shared_ptr<zip_file_t> entry =
      std::unique_ptr<zip_file_t, decltype(&zip_fclose)>(
          zip_fopen_index(archive.get(), entries.at(name), 0), zip_fclose);
  return [this, entry](std::span<std::byte> bytes) {
    const zip_int64_t count =
        entry ? zip_fread(entry.get(), bytes.data(), bytes.size()) : -1;
    if (count < 0)
      throw Error(Fault::Input,
                  fmt::format("the archive is damaged ({}); save it again",
                              entry ? zip_file_strerror(entry.get())
                                    : zip_strerror(archive.get())));
    return static_cast<std::size_t>(count);
  };
}

Input NpzReader::read(const format::PortT &port) const {
  return readNpy(open(port.name), fileName, port);
}

std::vector<std::int64_t> NpzReader::shape(const std::string &name) const {
  return readNpyShape(open(name),
                      fmt::format("{}: input '{}'", fileName, name));
}

std::vector<std::byte>
encodeNpz(std::span<const std::unique_ptr<format::PortT>> ports,
          std::span<const std::span<std::byte>> arrays) {
  // libzip writes nothing for no entries. This is a bare end-of-archive record.
  if (ports.empty()) {
    std::vector bytes = {std::byte{'P'}, std::byte{'K'}, std::byte{5},
                         std::byte{6}};
    bytes.resize(22);
    return bytes;
  }
  const Source destination = sourceOver({});
  std::list<std::vector<std::byte>> contents;
  Archive archive = openArchive(destination, ZIP_TRUNCATE);
  if (!archive)
    throw std::bad_alloc();
  // A model may list one output twice.
  std::set<std::string> written;
  for (std::size_t i = 0; i < ports.size(); ++i)
    if (written.insert(ports[i]->name).second)
      addEntry(archive, ports[i]->name,
               contents.emplace_back(encodeNpy(*ports[i], arrays[i])));
  checkWrite(zip_close(archive.get()) == 0, archive);
  // Closing it has freed it.
  std::ignore = archive.release();
  return contentsOf(destination);
}

} // namespace tilewright::arrays
