// Visits the elements that each of a port's index ranges covers.

#include "runtime/Execution/IndexCheck.h"

#include "runtime/Base/Error.h"

#include <cstring>
#include <utility>

namespace tilewright {
namespace {

template <typename Integer>
class Checker {
public:
  Checker(const format::PortT &port, const format::IndexRangeT &range,
          const std::byte *elements)
      : port(&port), range(&range), elements(elements) {}

  /// Checks the dimensions from `dim` onwards, which start at `position`.
  void check(std::size_t dim, std::int64_t position) const {
    if (dim == range->extents.size())
      checkRow(position, 1, 0);
    else if (dim + 1 == range->extents.size())
      checkRow(position, range->extents[dim], range->strides[dim]);
    else
      for (std::int64_t i = 0; i < range->extents[dim]; ++i)
        check(dim + 1, position + (i * range->strides[dim]));
  }

  void checkRow(std::int64_t position, std::int64_t count,
                std::int64_t stride) const {
    const std::int64_t lowest = range->lowest;
    const std::int64_t highest = range->highest;
    for (; count > 0; --count, position += stride) {
      Integer index = 0;
      std::memcpy(&index,
                  elements +
                      (static_cast<std::size_t>(position) * sizeof index),
                  sizeof index);
      if (std::cmp_less(index, lowest) || std::cmp_greater(index, highest))
        refuse(std::to_string(index), position);
    }
  }

private:
  [[noreturn]] void refuse(const std::string &index,
                           std::int64_t position) const {
    throw Error(Fault::Input,
                "input '" + port->name + "': expected indices from " +
                    std::to_string(range->lowest) + " to " +
                    std::to_string(range->highest) + " for node '" +
                    range->node + "', but found " + index + " at element " +
                    std::to_string(position));
  }

  const format::PortT *port;
  const format::IndexRangeT *range;
  const std::byte *elements;
};

template <typename Integer>
void checkAs(format::ElementType type, const format::PortT &port,
             std::span<const std::byte> bytes) {
  if (port.type != type)
    return;
  for (const auto &range : port.index_ranges) {
    const Checker<Integer> checker(port, *range, bytes.data());
    if (port.extents.empty())
      checker.check(0, range->origin);
    else
      checker.checkRow(
          0, static_cast<std::int64_t>(bytes.size() / sizeof(Integer)), 1);
  }
}

} // namespace

void checkIndices(const format::PortT &port, std::span<const std::byte> bytes) {
  using enum format::ElementType;
  checkAs<std::int8_t>(I8, port, bytes);
  checkAs<std::int16_t>(I16, port, bytes);
  checkAs<std::int32_t>(I32, port, bytes);
  checkAs<std::int64_t>(I64, port, bytes);
  checkAs<std::uint8_t>(U8, port, bytes);
  checkAs<std::uint16_t>(U16, port, bytes);
  checkAs<std::uint32_t>(U32, port, bytes);
  checkAs<std::uint64_t>(U64, port, bytes);
}

} // namespace tilewright
