# Only the unit tests are built; tools/test also runs those in lit/ and e2e/.
add_subdirectory(unit)
