// Applies a packing as a strided gather. The result is written in order, as it
// may be a device's uncached memory.

#include "runtime/Package/Packing.h"

#include "runtime/Base/NarrowFloat.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tilewright {
namespace {

using Loop = ConstantLayout::Loop;

template <std::size_t Size>
class Gather {
public:
  explicit Gather(std::span<const std::byte> stored)
      : source(stored.data()), elements(stored.size() / Size) {}

  /// Returns the end of what it wrote.
  std::byte *copy(std::span<const Loop> loops, std::int64_t first,
                  std::byte *out) const {
    const Loop loop = loops.front();
    if (loops.size() == 1)
      return copyRow(loop, first, out);
    if (loops.size() == 2 && isTransposition(loop, loops[1], first))
      return transpose(loop, loops[1], first, out);
    for (std::int64_t i = 0; i < loop.extent; ++i)
      out = copy(loops.subspan(1), first + (i * loop.stride), out);
    return out;
  }

private:
  static constexpr auto step = static_cast<std::int64_t>(Size);
  static constexpr std::int64_t maxRow = 64;
  static constexpr std::int64_t bandRows = 32;

  bool exists(std::int64_t element) const {
    return static_cast<std::uint64_t>(element) < elements;
  }

  /// Whether short rows gather from far apart, and neighbouring rows from close
  /// by. Rows a power of two apart would evict each other's cache lines.
  bool isTransposition(Loop rows, Loop row, std::int64_t first) const {
    return row.extent <= maxRow && rows.stride > 0 &&
           row.stride > rows.stride && exists(first) &&
           exists(first + ((rows.extent - 1) * rows.stride) +
                  ((row.extent - 1) * row.stride));
  }

  std::byte *transpose(Loop rows, Loop row, std::int64_t first,
                       std::byte *out) const {
    std::array<std::byte, bandRows * maxRow * Size> band;
    for (std::int64_t top = 0; top < rows.extent; top += bandRows) {
      const std::int64_t height = std::min(bandRows, rows.extent - top);
      for (std::int64_t x = 0; x < row.extent; ++x) {
        const std::byte *in =
            source + ((first + (top * rows.stride) + (x * row.stride)) * step);
        for (std::int64_t y = 0; y < height; ++y)
          std::memcpy(band.data() + (((y * row.extent) + x) * step),
                      in + (y * rows.stride * step), Size);
      }
      out = std::copy_n(band.data(), height * row.extent * step, out);
    }
    return out;
  }

  std::byte *copyRow(Loop row, std::int64_t first, std::byte *out) const {
    const std::byte *in = source;
    const bool whole =
        exists(first) && exists(first + ((row.extent - 1) * row.stride));
    if (whole && row.stride == 1)
      return std::copy_n(in + (first * step), row.extent * step, out);
    for (std::int64_t i = 0; i < row.extent; ++i, out += Size) {
      const std::int64_t element = first + (i * row.stride);
      if (whole || exists(element))
        std::memcpy(out, in + (element * step), Size);
      else
        std::memset(out, 0, Size);
    }
    return out;
  }

  const std::byte *source;
  std::uint64_t elements;
};

/// The value of each pattern of bits.
std::vector<float> valuesOf(NarrowFloat format) {
  std::vector<float> values(std::size_t{1} << 16);
  for (std::size_t bits = 0; bits < values.size(); ++bits)
    values[bits] =
        static_cast<float>(format.decode(static_cast<std::uint16_t>(bits)));
  return values;
}

} // namespace

ConstantLayout::ConstantLayout(const format::KernelT &kernel,
                               const format::VariantT &variant,
                               std::size_t operand)
    : type(kernel.operands[operand]->type), elementSize(elementBytes(type)) {
  const format::PackingT *packing = findPacking(variant, operand);
  if (packing == nullptr) {
    addLoop({static_cast<std::int64_t>(kernel.operands[operand]->elements), 1});
    return;
  }
  origin = packing->origin;
  if (!packing->taps.empty()) {
    blocks = {packing->extents[0], packing->strides[0]};
    taps = packing->taps;
    mix = packing->mix;
  }
  for (std::size_t i = taps.empty() ? 0 : 1; i < packing->extents.size(); ++i)
    addLoop({packing->extents[i], packing->strides[i]});
}

/// Merges loops where it can, which lengthens rows and makes layouts that mean
/// the same compare equal.
void ConstantLayout::addLoop(Loop inner) {
  Loop &outer = loops.back();
  if (inner.extent == 1 || outer.extent == 0)
    return;
  if (inner.extent == 0)
    loops = {{0, 1}};
  else if (outer.extent == 1 || outer.stride == inner.extent * inner.stride)
    outer = {outer.extent * inner.extent, inner.stride};
  else
    loops.push_back(inner);
}

std::uint64_t ConstantLayout::blockElements() const {
  std::uint64_t elements = 1;
  for (const Loop &loop : loops)
    elements *= static_cast<std::uint64_t>(loop.extent);
  return elements;
}

std::uint64_t ConstantLayout::packedBytes() const {
  const std::uint64_t rows = taps.empty() ? 1 : mix.size() / taps.size();
  return static_cast<std::uint64_t>(blocks.extent) * rows * blockElements() *
         elementBytes(packedType());
}

void ConstantLayout::gatherFloats(std::span<const std::byte> stored,
                                  std::int64_t first,
                                  std::span<float> out) const {
  if (type == format::ElementType::F32) {
    Gather<4>(stored).copy(loops, first, std::as_writable_bytes(out).data());
    return;
  }
  static const std::array tables{valuesOf(float16), valuesOf(bfloat16)};
  const std::vector<float> &values =
      tables[type == format::ElementType::F16 ? 0 : 1];
  std::vector<std::uint16_t> narrow(out.size());
  Gather<2>(stored).copy(loops, first,
                         reinterpret_cast<std::byte *>(narrow.data()));
  std::ranges::transform(narrow, out.begin(),
                         [&](std::uint16_t bits) { return values[bits]; });
}

void ConstantLayout::packMixed(std::span<const std::byte> stored,
                               std::byte *packed) const {
  const std::size_t size = blockElements();
  std::vector<std::vector<float>> gathered(taps.size(),
                                           std::vector<float>(size));
  std::vector<float> sums(size);
  for (std::int64_t block = 0; block < blocks.extent; ++block) {
    for (std::size_t tap = 0; tap < taps.size(); ++tap)
      gatherFloats(stored, origin + (block * blocks.stride) + taps[tap],
                   gathered[tap]);
    for (std::size_t row = 0; row < mix.size(); row += taps.size()) {
      std::ranges::fill(sums, 0.0F);
      for (std::size_t tap = 0; tap < taps.size(); ++tap)
        if (const float factor = mix[row + tap]; factor != 0)
          for (std::size_t i = 0; i < size; ++i)
            sums[i] += factor * gathered[tap][i];
      packed = std::ranges::copy(std::as_bytes(std::span(sums)), packed).out;
    }
  }
}

void ConstantLayout::pack(std::span<const std::byte> stored,
                          std::byte *packed) const {
  if (!taps.empty())
    packMixed(stored, packed);
  else if (elementSize == 1)
    Gather<1>(stored).copy(loops, origin, packed);
  else if (elementSize == 2)
    Gather<2>(stored).copy(loops, origin, packed);
  else if (elementSize == 4)
    Gather<4>(stored).copy(loops, origin, packed);
  else
    Gather<8>(stored).copy(loops, origin, packed);
}

} // namespace tilewright
