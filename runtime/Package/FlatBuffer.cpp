// Walks a table by its schema. Ours have no unions.

#include "runtime/Package/FlatBuffer.h"

#include <algorithm>
#include <bit>

namespace tilewright {

using namespace flatbuffers;

namespace {

/// Whether a field of `owner` is a 64-bit number, or a struct that has one.
bool holdsLongWords(TypeCode code, const TypeTable &owner) {
  if (code.base_type != ET_SEQUENCE)
    return code.base_type == ET_LONG || code.base_type == ET_ULONG ||
           code.base_type == ET_DOUBLE;
  const TypeTable &inner = *owner.type_refs[code.sequence_ref]();
  return std::ranges::any_of(
      std::span(inner.type_codes, inner.num_elems),
      [&](TypeCode field) { return holdsLongWords(field, inner); });
}

} // namespace

bool hasAlignedVectors(const Table &table, const TypeTable &type) {
  for (std::size_t i = 0; i < type.num_elems; ++i) {
    const TypeCode code = type.type_codes[i];
    const TypeTable *inner = code.base_type == ET_SEQUENCE
                                 ? type.type_refs[code.sequence_ref]()
                                 : nullptr;
    const bool holdsTables = inner != nullptr && inner->st == ST_TABLE;
    const voffset_t field = FieldIndexToOffset(static_cast<voffset_t>(i));
    if (!table.CheckField(field))
      continue;
    if (holdsTables && code.is_repeating) {
      for (const Table *element :
           *table.GetPointer<const Vector<Offset<Table>> *>(field))
        if (!hasAlignedVectors(*element, *inner))
          return false;
    } else if (holdsTables) {
      if (!hasAlignedVectors(*table.GetPointer<const Table *>(field), *inner))
        return false;
    } else if (code.is_repeating && holdsLongWords(code, type)) {
      const auto *vector =
          table.GetPointer<const Vector<std::uint8_t> *>(field);
      if (vector->size() > 0 &&
          std::bit_cast<std::uintptr_t>(vector->Data()) % 8 != 0)
        return false;
    }
  }
  return true;
}

} // namespace tilewright
