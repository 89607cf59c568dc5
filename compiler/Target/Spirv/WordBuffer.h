// An array as Vulkan holds it: in 32-bit words, or f64, grouped into the widest
// vectors that all its accesses allow.

#pragma once

#include "compiler/Kernel/CodeBuilder.h"

namespace mlir::tw::spv {

/// The integers of `bits` bits each in a word, lowest first, as i32s.
Values splitWord(CodeBuilder &code, Value word, int64_t bits);
/// The reverse. Parts that splitWord made of one word give that word back, so
/// that data which is only moved is never waited for.
Value joinWord(CodeBuilder &code, ArrayRef<Value> parts);

class WordBuffer {
public:
  /// Looks at the uses of `buffer`, and then changes its type.
  explicit WordBuffer(Value buffer);

  /// These take `count` elements from element `first`, which is a multiple of
  /// `alignment` bytes. An integer of under 32 bits is the low part of an i32.
  Values load(CodeBuilder &code, Value first, int64_t count,
              int64_t alignment) const;
  void store(CodeBuilder &code, Value first, ArrayRef<Value> values,
             int64_t alignment) const;

  int64_t elementsInVector() const { return elementsInWord() * wordsInVector; }

private:
  int64_t elementsInWord() const {
    return std::max<int64_t>(wordBytes / elementBytes, 1);
  }
  Values loadWords(CodeBuilder &code, const Index &first, int64_t count) const;
  void storeWords(CodeBuilder &code, const Index &first,
                  ArrayRef<Value> words) const;
  void storeWithinWord(CodeBuilder &code, const Index &position,
                       Value bits) const;
  /// The number of the word that holds an element, and the element's lowest bit
  /// in it.
  Index wordOf(const Index &position) const {
    return (position * elementBytes).floorDiv(wordBytes);
  }
  Value shiftOf(CodeBuilder &code, const Index &position) const;

  Value buffer;
  Type element;
  int64_t elements;
  int64_t elementBytes;
  int64_t wordBytes;
  int64_t wordsInVector = 4;
};

} // namespace mlir::tw::spv
