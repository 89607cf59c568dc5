# shellcheck shell=bash
# Cross-builds for Windows, with the libraries that this needs. Source it after prepare.sh.

readonly WINDOWS_BUILD=$ROOT/build-windows
readonly WINDOWS_CMAKE=(-G Ninja --log-level=WARNING --toolchain "$ROOT/tools/cmake/Windows.cmake"
  -DCMAKE_BUILD_TYPE=Release)

# These are all headers, so Linux's serve.
readonly HEADER_PACKAGES=(
  catch2 libcli11-dev libflatbuffers-dev libvulkan-dev libvulkan-volk-dev libxxhash-dev
  nlohmann-json3-dev opencl-c-headers spirv-headers
)
# Debian has no Windows builds of these, so they are made from its sources.
readonly SOURCE_PACKAGES=(fmtlib libzip spirv-tools sqlite3)

# Unpacks the sources into the current folder. Lists of its own leave the system's as they are.
fetch_sources() {
  mkdir -p apt/lists/partial apt/none
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
    sort -u >apt/sources.list
  local apt=(apt-get -qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt"
    -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o "Dir::Etc::SourceParts=$PWD/apt/none"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source "${SOURCE_PACKAGES[@]}"
}

# Builds and installs the libraries into a prefix, working in the current folder.
make_windows_libraries() {
  local prefix=$1 name
  fetch_sources
  mkdir -p "$prefix"/{include,lib,licences}
  dpkg-query --listfiles "${HEADER_PACKAGES[@]}" |
    sed -En 's#^/usr/((include|lib/cmake|share/cmake)/.+)#\1#p' |
    tar -C /usr --no-recursion --dereference -cf - --files-from=- | tar -C "$prefix" -xf -
  for name in "${SOURCE_PACKAGES[@]}"; do
    cp "$name"-*/debian/copyright "$prefix/licences/$name.txt"
  done

  # Debian's also names a library for Linux, which the tests do not use.
  rm "$prefix"/lib/cmake/Catch2/*
  echo "add_library(Catch2::Catch2 INTERFACE IMPORTED)
target_include_directories(Catch2::Catch2 INTERFACE \"$prefix/include\")" >"$prefix/Catch2Config.cmake"

  cross_build() {
    cmake -S "$1" -B "$1/cross" "${WINDOWS_CMAKE[@]}" "-DCMAKE_INSTALL_PREFIX=$prefix" \
      -DBUILD_SHARED_LIBS=OFF "${@:3}"
    cmake --build "$1/cross" --parallel "$(parallel_jobs)" --target "$2"
  }
  cross_build fmtlib-*/ install -DFMT_{DOC,TEST}=OFF
  cross_build libzip-*/ install -DBUILD_{DOC,EXAMPLES,REGRESS,TOOLS}=OFF \
    -DENABLE_{BZIP2,COMMONCRYPTO,GNUTLS,LZMA,MBEDTLS,OPENSSL,WINDOWS_CRYPTO}=OFF \
    -DZLIB_USE_STATIC_LIBS=ON
  # Only the disassembler is used, so its speed matters less than that of this build.
  cross_build spirv-tools-*/ SPIRV-Tools-static "-DSPIRV-Headers_SOURCE_DIR=$prefix" \
    -DSPIRV_SKIP_{EXECUTABLES,TESTS}=ON -DSPIRV_WERROR=OFF -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG \
    -DPYTHON_EXECUTABLE=/usr/bin/python3
  cp -r spirv-tools-*/include/spirv-tools "$prefix/include"
  cp spirv-tools-*/cross/source/libSPIRV-Tools.a "$prefix/lib"
  # Its own installation would first build the optimiser and the linker.
  cat >"$prefix/SPIRV-ToolsConfig.cmake" <<END
add_library(SPIRV-Tools STATIC IMPORTED)
set_target_properties(SPIRV-Tools PROPERTIES IMPORTED_LOCATION "$prefix/lib/libSPIRV-Tools.a"
  INTERFACE_INCLUDE_DIRECTORIES "$prefix/include")
END

  cd sqlite3-*/ || return
  ./configure --disable-tcl
  make sqlite3.c
  x86_64-w64-mingw32-gcc-posix -c -O1 -ffunction-sections -DSQLITE_OMIT_LOAD_EXTENSION \
    -DSQLITE_WIN32_MAX_PATH_CHARS=32767 sqlite3.c
  x86_64-w64-mingw32-ar rcs "$prefix/lib/libsqlite3.a" sqlite3.o
  cp sqlite3.h "$prefix/include"
}

# Sets `windows_prefix`. Its libraries are made once for each recipe and each set of versions.
ensure_windows_libraries() {
  install_packages "${BUILD_PACKAGES[@]}" "${HEADER_PACKAGES[@]}" dpkg-dev \
    g++-mingw-w64-x86-64-posix libz-mingw-w64-dev make tcl
  local recipe work
  recipe=$({
    declare -f make_windows_libraries
    dpkg-query --show "${HEADER_PACKAGES[@]}" g++-mingw-w64-x86-64-posix \
      lib{fmt,sqlite3,zip}-dev spirv-tools
  } | sha256sum)
  windows_prefix=$CACHE/windows/${recipe:0:16}
  [[ ! -e $windows_prefix/finished ]] || return 0
  step "Building the libraries for Windows, which takes some minutes once"
  work=$windows_prefix/work
  rm -rf "$windows_prefix"
  mkdir -p "$work"
  (cd "$work" && make_windows_libraries "$windows_prefix") >"$work/log" 2>&1 &
  wait $! || fail "that did not work; see $work/log"
  rm -rf "$work"
  touch "$windows_prefix/finished"
}

# Builds the given targets, or everything, into build-windows/.
build_for_windows() {
  ensure_windows_libraries
  # CMake would keep what it found under an earlier prefix.
  grep -qsF "$windows_prefix" "$WINDOWS_BUILD/CMakeCache.txt" || rm -rf "$WINDOWS_BUILD"
  step "Building for Windows"
  cmake -S "$ROOT" -B "$WINDOWS_BUILD" "${WINDOWS_CMAKE[@]}"  \
    "-DCMAKE_PREFIX_PATH=$windows_prefix" -DTILEWRIGHT_COMPILER=OFF -DTILEWRIGHT_WERROR=ON >/dev/null
  cmake --build "$WINDOWS_BUILD" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}" \
    --target "${@:-all}" >&2
}

# Leaves the zip in build/packages, and the wheel in build/wheels/windows.
pack_for_windows() {
  build_for_windows tilewright tilewright-command tilewright-tune tilewright-worker
  local tools name package work=$WINDOWS_BUILD/packing wheels=$ROOT/build/wheels/windows
  tools=$(python_environment wheel)/bin
  step "Packing for Windows"
  name=tilewright-runtime-$(sed -n 's/^CMAKE_PROJECT_VERSION:.*=//p' "$WINDOWS_BUILD/CMakeCache.txt")
  name+=-windows-x86_64
  rm -rf "$work" "$wheels" "$ROOT"/build/packages/*.zip
  cmake --install "$WINDOWS_BUILD" --prefix "$work/$name" --strip >/dev/null
  cp -r "$windows_prefix/licences" "$work/$name"
  for package in "${HEADER_PACKAGES[@]}" gcc-mingw-w64-base libz-mingw-w64-dev mingw-w64-common; do
    cp "/usr/share/doc/$package/copyright" "$work/$name/licences/$package.txt"
  done
  cp /usr/share/common-licenses/{Apache-2.0,GPL-3} "$work/$name/licences"
  mkdir -p "$ROOT/build/packages"
  (cd "$work" && cmake -E tar cf "$ROOT/build/packages/$name.zip" --format=zip "$name")

  # Python tunes through the command, and links nothing.
  rm -r "${work:?}/$name"/{lib,bin/tilewright-tune.dll}
  "$tools/python" -m build --wheel --no-isolation --outdir "$wheels" -Cwheel.cmake=false \
    -Cwheel.platlib=true -Cwheel.tags=py3-none-win_amd64 \
    "-Cwheel.force-include.$work/$name=tilewright/_tree" "$ROOT" >"$work/log" 2>&1 ||
    fail "$(<"$work/log")"
  du --apparent-size --si "$ROOT/build/packages/$name.zip" "$wheels"/*.whl
}
