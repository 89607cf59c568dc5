// Converts between FlatBuffers' objects and their bytes, verifying whatever is
// read.

#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

namespace tilewright {

template <typename Object>
std::vector<std::byte> encodeTable(const Object &object) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Object::TableType::Pack(builder, &object));
  const auto bytes =
      std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

/// Whether the vectors that hold 64-bit numbers, under a verified table,
/// start at multiples of eight bytes, which FlatBuffers' verifier leaves open.
bool hasAlignedVectors(const flatbuffers::Table &table,
                       const flatbuffers::TypeTable &type);

/// Nothing if `bytes` are not a well-formed table. They need no alignment.
template <typename Object>
std::optional<Object> decodeTable(std::span<const std::byte> bytes) {
  if (bytes.empty() || bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return std::nullopt;
  std::vector<std::uint8_t> aligned(bytes.size());
  std::memcpy(aligned.data(), bytes.data(), bytes.size());

  using Table = typename Object::TableType;
  // Tables that share their parts could otherwise unpack to any size.
  constexpr flatbuffers::uoffset_t maxDepth = 16;
  flatbuffers::Verifier verifier(
      aligned.data(), aligned.size(), maxDepth,
      static_cast<flatbuffers::uoffset_t>(aligned.size() / 4));
  if (!verifier.VerifyBuffer<Table>(nullptr) ||
      !hasAlignedVectors(
          *flatbuffers::GetRoot<flatbuffers::Table>(aligned.data()),
          *Table::MiniReflectTypeTable()))
    return std::nullopt;
  Object object;
  flatbuffers::GetRoot<Table>(aligned.data())->UnPackTo(&object);
  return object;
}

} // namespace tilewright
