// The tw dialect: outlined kernels, their launches, and the attributes that
// carry packings and the model's interface.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tilewright_Dialect : Dialect {
  let name = "tw";
  let cppNamespace = "::mlir::tw";
  let summary = "Kernels, launches and schedules";
  let useDefaultAttributePrinterParser = 1;
  let discardableAttrs = (ins
    // On an argument or a result of the model's function.
    "::mlir::Attribute":$port,
    // On an argument of the model's function: its place in the arena, in bytes.
    "::mlir::IntegerAttr":$offset,
    // On an argument of the model's function: an array of index ranges.
    "::mlir::ArrayAttr":$index_ranges,
    // On a launch or a join that is part of a join: how many bytes after the
    // start of the outermost one its own memory starts.
    "::mlir::IntegerAttr":$inset,
    // On the model's function, if its shapes are fixed.
    "::mlir::IntegerAttr":$arena_bytes,
    // On the model's function, if they are not: an array of each of these. A
    // `tw.offset`, and a launch's own, is then the number of a lifetime.
    "::mlir::ArrayAttr":$dimensions,
    "::mlir::ArrayAttr":$conditions,
    "::mlir::ArrayAttr":$lifetimes,
    // On the model's function, if it has stages: a dimension for each further
    // symbol, and how many slots it uses.
    "::mlir::ArrayAttr":$computed,
    "::mlir::IntegerAttr":$slots,
    // In such a function, on an argument or an operation: the slot of each of its
    // tensors, if they have any.
    "::mlir::DenseI64ArrayAttr":$slot,
    // On a launch: the extent that each of its kernel's symbols stands for.
    "::mlir::ArrayAttr":$sizes,
    // On an argument of a gpu.func, and on a gpu.func: how many elements or
    // groups it has, if that is open. Its type or grid then states no limit.
    "::mlir::Attribute":$count,
    // On the argument of a gpu.func that holds the values of its symbols.
    "::mlir::UnitAttr":$symbols,
    // On an argument of a gpu.func.
    "::mlir::Attribute":$packing,
    // On an argument of a gpu.func that is one of several: its number among the
    // kernel's operands and then its scratch arrays.
    "::mlir::IntegerAttr":$array,
    // On a gpu.func that depends on the size of its subgroups.
    "::mlir::IntegerAttr":$subgroup_size,
    // On an scf.for whose bounds vary: the most times that it goes round.
    "::mlir::Attribute":$trips,
    // On a division or a square root of f32 that must be rounded correctly; and on
    // a stored tensor that must keep its type.
    "::mlir::UnitAttr":$exact,
    // On a tensor operation that must be computed once, and then read.
    "::mlir::UnitAttr":$stored,
    // On one that is never stored: each kernel computes the elements that it reads.
    "::mlir::UnitAttr":$inlined,
    // On a port that its caller means to lend to the kernels, and not have copied.
    "::mlir::UnitAttr":$lent,
    // On the model's function: an array of states, and the name of the dimension
    // by which a run lengthens its caches.
    "::mlir::ArrayAttr":$states,
    "::mlir::StringAttr":$step,
    // On a launch: the message of each of its kernel's checks, by number.
    "::mlir::ArrayAttr":$faults,
    // On the argument of a gpu.func that holds its fault words.
    "::mlir::UnitAttr":$fault_words
  );
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

class Tilewright_Attr<string name, string attrMnemonic>
    : AttrDef<Tilewright_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

// A bracketed list, which may be empty.
def IntegerList : ArrayRefParameter<"int64_t"> {
  let parser = "parseIntegerList($_parser)";
  let printer = "printIntegerList($_printer, $_self)";
}

def ExtentParameter : AttrParameter<"::mlir::tw::Extent", "an extent"> {
  let parser = "parseExtent($_parser)";
  let printer = "$_printer.printString($_self.text())";
}

def ExtentAttr : Tilewright_Attr<"Extent", "extent"> {
  let summary = "An integer that may follow from open dimensions";
  let description = [{
    A tensor with any open dimension has an array of these as its encoding, one
    for each of its dimensions:

    ```mlir
    tensor<?x4xf32, [#tw.extent<"2*s0~8">, #tw.extent<"4">]>
    ```
  }];
  let parameters = (ins ExtentParameter:$value);
  let assemblyFormat = "`<` $value `>`";
}

def DimensionAttr : Tilewright_Attr<"Dimension", "dimension"> {
  let summary = "An open dimension of an input";
  let description = [{
    The function's symbol number n is the value of its nth one. The argument's
    own type has whatever the conditions make that equal to.
  }];
  let parameters = (ins "StringAttr":$name, "int64_t":$input, "int64_t":$axis,
                        "int64_t":$lowest, "int64_t":$highest);
}

def ConditionAttr : Tilewright_Attr<"Condition", "condition"> {
  let summary = "What a node needs of the open dimensions";
  let description = [{
    `Condition` in `runtime/Package/Format.fbs` gives each parameter's meaning.
  }];
  let parameters = (ins ExtentParameter:$left, ExtentParameter:$right,
                        "bool":$is_equality, "StringAttr":$node,
                        "StringAttr":$complaint);
}

def LifetimeAttr : Tilewright_Attr<"Lifetime", "lifetime"> {
  let summary = "Memory that is in use from one launch to another";
  let parameters = (ins ExtentParameter:$bytes, "int64_t":$first, "int64_t":$last);
}

def PackingAttr : Tilewright_Attr<"Packing", "packing"> {
  let summary = "How a constant operand is rearranged at load";
  let description = [{
    The packed operand is row-major over `extents`. Its element at index i is
    the stored operand's element number `origin + dot(i, strides)`, or zero
    where there is none.

    With `taps`, the f32 result has a further dimension after the first, with one
    index for each row of `mix`. An element is then the sum of that row's
    coefficients times the stored elements at the offsets `taps` from there.
  }];
  let parameters = (ins "int64_t":$origin, IntegerList:$extents,
                        IntegerList:$strides,
                        OptionalParameter<"DenseI64ArrayAttr">:$taps,
                        OptionalParameter<"DenseF32ArrayAttr">:$mix);
  let genVerifyDecl = 1;
}

def IndexRangeAttr : Tilewright_Attr<"IndexRange", "index_range"> {
  let summary = "The values that some elements of an input may take as indices";
  let description = [{
    `IndexRange` in `runtime/Package/Format.fbs` gives each parameter's meaning.
  }];
  let parameters = (ins
    "int64_t":$origin,
    IntegerList:$extents,
    IntegerList:$strides,
    "int64_t":$lowest,
    "int64_t":$highest,
    "::mlir::StringAttr":$node
  );
}

def StateAttr : Tilewright_Attr<"State", "state"> {
  let summary = "An output that a stream hands to its next run as an input";
  let description = [{
    `State` in `runtime/Package/Format.fbs` gives each parameter's meaning. The
    two lists hold the fields of each `Start`.
  }];
  let parameters = (ins "int64_t":$input, "int64_t":$output, "int64_t":$axis,
                        IntegerList:$start_inputs, IntegerList:$start_values);
}

def PortAttr : Tilewright_Attr<"Port", "port"> {
  let summary = "What the caller knows an input or output as";
  let parameters = (ins "StringAttr":$name,
                        DefaultValuedParameter<"bool", "false">:$is_unsigned,
                        // The number of the element type, if its bytes are codes.
                        DefaultValuedParameter<"int64_t", "0">:$code);
}

//===----------------------------------------------------------------------===//
// Operations
//===----------------------------------------------------------------------===//

class Tilewright_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tilewright_Dialect, mnemonic, traits>;

def ExtentOp : Tilewright_Op<"extent", [Pure]> {
  let summary = "The value of an extent in this run";
  let description = [{
    Every size, offset or stride that a tensor operation takes as an operand is
    one of these.
  }];
  let arguments = (ins ExtentAttr:$extent);
  let results = (outs Index:$result);
  let assemblyFormat = "$extent attr-dict";
}

def CheckOp : Tilewright_Op<"check", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Passes a scalar on, and fails the run if it is not fit for use";
  let description = [{
    Where `fails` holds, the kernel sets its fault word `number` and goes on, so
    what follows must still be safe to run. `tw-number-checks` gives the number,
    and moves the `complaint` to the kernel's launch.

    ```mlir
    %divisor = tw.check %y unless %isZero {complaint = "division by zero"} : i32
    ```
  }];
  let arguments = (ins AnyType:$value, I1:$fails,
                       OptionalAttr<StrAttr>:$complaint,
                       DefaultValuedAttr<I64Attr, "0">:$number);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `unless` $fails attr-dict `:` type($value)";
}

def DotOp : Tilewright_Op<"dot",
    !listconcat([Pure, SameOperandsAndResultType], ElementwiseMappable.traits)> {
  let summary = "The sum of the four products of two words' bytes";
  let description = [{
    The bytes of the first word are unsigned, and those of the second signed.
    Nothing saturates.

    ```mlir
    %products = tw.dot %pixels, %weights : i32
    ```
  }];
  let arguments = (ins AnyTypeOf<[I32, VectorOfNonZeroRankOf<[I32]>]>:$unsigned_bytes,
                       AnyType:$signed_bytes);
  let results = (outs AnyType:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

def ScatterOp : Tilewright_Op<"scatter",
    [Pure, AllTypesMatch<["base", "result"]>, AllShapesMatch<["updates", "targets"]>]> {
  let summary = "A tensor with some elements replaced, at positions that are data";
  let description = [{
    Whatever its shape, `base` is taken as three dimensions, of which the first
    and the last are those of `updates`. In row-major order, each update meets
    the element that its target names along the middle one, and that element
    becomes what the body makes of the two. An update whose target is out of
    range is dropped.

    ```mlir
    %y = tw.scatter %u at %t into %x : tensor<1x9x4xf32>, tensor<1x9x4xi32>, tensor<50x4xf32> {
    ^bb0(%old: f32, %new: f32):
      %sum = arith.addf %old, %new : f32
      tw.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins 3DTensorOf<[AnyType]>:$updates, 3DTensorOf<[I32]>:$targets,
                       AnyRankedTensor:$base);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $updates `at` $targets `into` $base attr-dict `:` type($updates) `,`
    type($targets) `,` type($base) $combiner
  }];
  let extraClassDeclaration = [{
    /// The three dimensions that `base` is taken as.
    std::array<Extent, 3> getGrid();
  }];
}

def KernelOp : Tilewright_Op<"kernel", [IsolatedFromAbove, Symbol]> {
  let summary = "Fused tensor operations that run as one kernel";
  let description = [{
    The body's arguments are dense, row-major tensors. `constants` lists those
    whose contents are known at load, and which a schedule may therefore pack.
    `schedule` is the text of `compiler/Schedule/Schedule.h`. Once a kernel has
    symbols of its own, `typical` has the typical value of each.

    A kernel that works `in_place` ends in a `tw.scatter` or a
    `tensor.insert_slice` into its last argument, which nothing else uses. Its
    output is that argument's memory, of which it writes only a part.

    ```mlir
    tw.kernel @scale constants [1] {
    ^bb0(%x: tensor<8xf32>, %w: tensor<8xf32>):
      %y = linalg.generic ...
      tw.yield %y : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, DenseI64ArrayAttr:$constants,
                       OptionalAttr<StrAttr>:$schedule, UnitAttr:$in_place,
                       OptionalAttr<DenseI64ArrayAttr>:$typical);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $sym_name `constants` $constants (`in_place` $in_place^)? (`typical` $typical^)?
    (`schedule` $schedule^)? attr-dict-with-keyword $body
  }];
  let extraClassDeclaration = [{
    Block::BlockArgListType getInputs() { return getBody().getArguments(); }
    Value getOutput() { return getBody().front().back().getOperand(0); }
    bool isConstant(unsigned input) {
      return llvm::is_contained(getConstants(), input);
    }
  }];
  let hasRegionVerifier = 1;
}

def YieldOp : Tilewright_Op<"yield",
    [Pure, Terminator, ParentOneOf<["KernelOp", "ScatterOp"]>]> {
  let summary = "Names a kernel's output, or the element that a scatter stores";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def LaunchOp : Tilewright_Op<"launch",
    [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel";
  let description = [{
    Tensors need only have as many elements as the kernel's, not their shapes.
    Once memory is planned, `offset` is the result's place in the arena, in
    bytes.

    `in_place` is as the kernel's. The result then takes over the memory of the
    last input, which no later operation may use.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<AnyRankedTensor>:$inputs,
                       OptionalAttr<I64Attr>:$offset, UnitAttr:$in_place);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` (`in_place` $in_place^)? (`at` $offset^)? attr-dict `:`
    functional-type($inputs, $result)
  }];
}

def StageOp : Tilewright_Op<"stage"> {
  let summary = "Starts a stage: launches whose sizes are all known at its start";
  let description = [{
    A function with control flow is still one block, so that each pass sees the
    whole model. It starts with a stage, and each `tw.read` or `tw.jump` ends one.
    `Stage` in `runtime/Package/Format.fbs` says how a run takes them.

    The results are what the jumps to `label` hand on. `typical` has a value for
    each symbol, at which the conditions in force hold unless `repeats` is zero.
    Once memory is planned, `claims` has pairs of a slot and its bytes.

    ```mlir
    tw.stage 0
    tw.read %flag as 0 : tensor<1xi32>
    tw.stage 1
    tw.jump to 3 unless <"s0~1">
    tw.stage 2
    tw.jump to 4(%a : tensor<8xf32>)
    tw.stage 3
    tw.jump to 4(%b : tensor<8xf32>)
    %y = tw.stage 4 : tensor<8xf32>
    ```
  }];
  let arguments = (ins I64Attr:$label, OptionalAttr<ArrayAttr>:$conditions,
                       OptionalAttr<DenseI64ArrayAttr>:$typical,
                       DefaultValuedOptionalAttr<I64Attr, "1">:$repeats,
                       OptionalAttr<ArrayAttr>:$claims);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = "$label attr-dict (`:` type($results)^)?";
}

def ReadOp : Tilewright_Op<"read"> {
  let summary = "Gives the symbols from number `first` the elements of a tensor";
  let arguments = (ins StaticShapeTensorOf<[I32]>:$values, I64Attr:$first);
  let assemblyFormat = "$values `as` $first attr-dict `:` type($values)";
}

def JumpOp : Tilewright_Op<"jump"> {
  let summary = "Goes on at another stage";
  let description = [{
    With `unless`, it does so only where that extent is zero. Each of `symbols`
    takes the extent at its position in `values`, and the operands become the
    stage's results. They give up their memory to those, so no later operation may
    use them.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$tensors, I64Attr:$label,
                       OptionalAttr<ExtentAttr>:$unless,
                       OptionalAttr<DenseI64ArrayAttr>:$symbols,
                       OptionalAttr<ArrayAttr>:$values);
  let assemblyFormat = [{
    `to` $label (`(` $tensors^ `:` type($tensors) `)`)? (`unless` $unless^)? attr-dict
  }];
}

def GivenOp : Tilewright_Op<"given", [Pure]> {
  let summary = "A value that the runtime writes at the start of the stage";
  let description = [{
    It is that of `extent`, or else a key for random numbers. A kernel reads it
    as data, so a loop's counter needs no new plan for each iteration.
  }];
  let arguments = (ins OptionalAttr<ExtentAttr>:$extent, OptionalAttr<I64Attr>:$seed);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def AliasOp : Tilewright_Op<"alias", [Pure]> {
  let summary = "The memory of a tensor, taken as another";
  let description = [{
    It runs nothing. Bytes become words in this way, and a cache that comes in as
    an input becomes the longer one that a scatter fills.
  }];
  let arguments = (ins AnyRankedTensor:$source);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `as` type($result)";
}

def JoinOp : Tilewright_Op<"join", [Pure]> {
  let summary = "The tensor that its parts have been written into";
  let description = [{
    It stands for a concatenation, and runs nothing. Each part is a launch that
    works in place, or another join, and lies at its `tw.inset` in the memory of
    the outermost join. A part's tensor spans its rows there, with the other
    parts' elements in between.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$parts);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$parts attr-dict `:` functional-type($parts, $result)";
}
