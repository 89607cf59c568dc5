// Runs MLIR's readers and its verifier.

#include "compiler/Import/Mlir/Parse.h"

#include "compiler/Import/Builder/Tensor.h"
#include "compiler/Import/Mlir/SourceError.h"
#include "runtime/System/Files.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::tw {
namespace {

/// MLIR's parser recurses at each bracket.
constexpr int maxNesting = 200;

Location locate(const llvm::SourceMgr &source, SMLoc position,
                MLIRContext &context) {
  auto [line, column] = source.getLineAndColumn(position);
  return FileLineColLoc::get(
      &context, source.getMemoryBuffer(1)->getBufferIdentifier(), line, column);
}

/// `text` without its first token, where only strings, comments and the tokens
/// that end in a false bracket are longer than one character.
StringRef skipToken(StringRef text) {
  if (text.starts_with("//"))
    return text.drop_until([](char c) { return c == '\n'; });
  if (text.consume_front("->") || text.consume_front(">="))
    return text;
  if (!text.consume_front("\""))
    return text.drop_front();
  while (!text.empty() && !text.consume_front("\""))
    text = text.substr(text.front() == '\\' ? 2 : 1);
  return text;
}

/// The leading extents of a tensor type, up to an open one, if `text` starts
/// with such a type.
Integers leadingExtents(StringRef text) {
  Integers shape;
  int64_t extent = 0;
  if (text.consume_front("tensor<"))
    while (!text.consumeInteger(10, extent) && text.consume_front("x"))
      shape.push_back(extent);
  return shape;
}

/// Refuses what would exhaust the stack or the memory of MLIR's parser.
void checkLimits(const llvm::SourceMgr &source, MLIRContext &context) {
  int depth = 0;
  for (StringRef rest = source.getMemoryBuffer(1)->getBuffer(); !rest.empty();
       rest = skipToken(rest))
    try {
      if (StringRef(")]}>").contains(rest.front()))
        depth = std::max(depth - 1, 0);
      if (StringRef("([{<").contains(rest.front()))
        require(++depth <= maxNesting,
                "brackets are nested past the limit of {}", maxNesting);
      elementCount(leadingExtents(rest));
    } catch (const Error &error) {
      throw SourceError(
          locate(source, SMLoc::getFromPointer(rest.begin()), context),
          error.what());
    }
}

void parseText(StringRef text, const std::string &name, Block &block,
               const ParserConfig &config) {
  MLIRContext &context = *config.getContext();
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name),
                            SMLoc());
  checkLimits(source, context);
  AsmParserState state;
  requireSuccess(context, [&] {
    return parseAsmSourceFile(source, &block, config, &state);
  });
  for (Operation &top : block)
    top.walk([&](Operation *op) {
      if (const auto *definition = state.getOpDef(op))
        op->setLoc(locate(source, definition->loc.Start, context));
      else if (Operation *parent = op->getParentOp();
               parent && state.getOpDef(parent))
        op->setLoc(locate(source, state.getOpDef(parent)->loc.Start, context));
    });
}

} // namespace

OwningOpRef<ModuleOp> parseMlir(const std::filesystem::path &path,
                                MLIRContext &context) {
  context.loadDialect<cf::ControlFlowDialect, tosa::TosaDialect>();
  tilewright::MappedFile file(path);
  std::string name = path.string();
  llvm::MemoryBufferRef contents(
      {reinterpret_cast<const char *>(file.bytes().data()),
       file.bytes().size()},
      name);
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  Block block;
  if (isBytecode(contents))
    requireSuccess(context,
                   [&] { return readBytecodeFile(contents, &block, config); });
  else
    parseText(contents.getBuffer(), name, block, config);

  OwningOpRef<ModuleOp> module;
  if (llvm::hasSingleElement(block) && isa<ModuleOp>(block.front())) {
    module = cast<ModuleOp>(block.front());
    block.front().remove();
  } else {
    module = ModuleOp::create(UnknownLoc::get(&context));
    module->getBody()->getOperations().splice(module->begin(),
                                              block.getOperations());
  }
  requireSuccess(context, [&] { return verify(*module); });
  return module;
}

} // namespace mlir::tw
