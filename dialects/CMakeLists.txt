tilewright_tablegen(TilewrightDialectIncGen Tilewright.td
  Dialect.h.inc -gen-dialect-decls
  Dialect.cpp.inc -gen-dialect-defs
  Attributes.h.inc -gen-attrdef-decls
  Attributes.cpp.inc -gen-attrdef-defs
  Ops.h.inc -gen-op-decls
  Ops.cpp.inc -gen-op-defs)

add_library(TilewrightDialect STATIC Extent.cpp ExtentText.cpp Tilewright.cpp)
add_dependencies(TilewrightDialect TilewrightDialectIncGen)
target_link_libraries(TilewrightDialect PUBLIC TilewrightMlir)
