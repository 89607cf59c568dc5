// The heavy headers that most code without MLIR includes. Only the build refers
// to this file; every source names its own includes.

#pragma once

#include "runtime/Package/Format_generated.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <span>
