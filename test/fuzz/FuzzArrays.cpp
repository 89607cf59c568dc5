// Reads any bytes as a .npy file and as a .npz archive, into each element type.

#include "runtime/Base/Arithmetic.h"
#include "runtime/Base/Error.h"
#include "runtime/Package/ElementType.h"
#include "test/fuzz/ScratchFile.h"
#include "tools/tilewright/Arrays/Npz.h"

using namespace tilewright;

namespace {

/// Calls `action`, which may refuse its input.
void attempt(const std::function<void()> &action) {
  try {
    action();
  } catch (const Error &) {
    return;
  }
}

/// A port of the array's own shape lets the reader go on to its elements.
void readAsEachType(
    const std::string &name, const std::vector<std::int64_t> &shape,
    const std::function<arrays::Input(const format::PortT &)> &read) {
  if (countElements(shape).value_or(UINT64_MAX) > 1 << 16)
    return;
  format::PortT port;
  port.name = name;
  port.shape = shape;
  for (const format::ElementType type : format::EnumValuesElementType()) {
    port.type = type;
    if (type != format::ElementType::Undefined)
      attempt([&] {
        if (read(port).bytes.size() != byteSize(port))
          std::abort();
      });
  }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data,
                                      std::size_t size) {
  const std::filesystem::path path = test::writeScratchFile(data, size);
  attempt([&] {
    readAsEachType("x", arrays::readNpyShape(path), [&](const auto &port) {
      return arrays::readNpyFile(path, port);
    });
  });
  attempt([&] {
    const arrays::NpzReader archive(path);
    for (const std::string &name : archive.names())
      readAsEachType(name, archive.shape(name),
                     [&](const auto &port) { return archive.read(port); });
  });
  return 0;
}
