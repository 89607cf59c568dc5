"""The program behind tools/checks/resources, on kernels whose faults are known."""

import json

import pytest

from gpu_resources import measure, nvidia
from gpu_resources.__main__ import main
from gpu_resources.chips import CHIPS
from gpu_resources.llvm import CompileError

GOOD = """
__attribute__((reqd_work_group_size(64, 2, 1)))
kernel void good(global float *x) {
  local float tile[128];
  int i = get_local_id(0) + 64 * get_local_id(1);
  tile[i] = sqrt(x[get_global_id(0)]) + log(x[i]) + erf(x[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
  x[i] = tile[127 - i];
}
"""

# A group of 1024 leaves no chip more than 192 registers for each work-item.
BAD = """
__attribute__((reqd_work_group_size(1024, 1, 1)))
kernel void spilling(volatile global float16 *x) {
  x += get_global_id(0);
  float16 held[18];
  #pragma unroll
  for (int i = 0; i < 18; ++i) held[i] = x[i];
  #pragma unroll
  for (int i = 0; i < 18; ++i) x[i] = held[17 - i];
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void indexing(global int *x, int count) {
  int table[1024];
  for (int i = 0; i < count; ++i) table[i] = x[i];
  x[get_global_id(0)] = table[x[get_global_id(0)]];
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void hoarding(global int *x) {
  local int tile[10240];
  tile[x[get_local_id(0)]] = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_local_id(0)] = tile[get_local_id(0)];
}
"""

WMMA = """
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void product(global const half *a, global const half *b, global float *c) {
  __asm__ volatile(
      "{ .reg .b32 a<8>, b<8>; .reg .f32 c<8>;"
      "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {a0,a1,a2,a3,a4,a5,a6,a7}, [%0], 16;"
      "wmma.load.b.sync.aligned.row.m16n16k16.global.f16 {b0,b1,b2,b3,b4,b5,b6,b7}, [%1], 16;"
      "wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {c0,c1,c2,c3,c4,c5,c6,c7}, [%2], 16;"
      "wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {c0,c1,c2,c3,c4,c5,c6,c7},"
      " {a0,a1,a2,a3,a4,a5,a6,a7}, {b0,b1,b2,b3,b4,b5,b6,b7}, {c0,c1,c2,c3,c4,c5,c6,c7};"
      "wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%2], {c0,c1,c2,c3,c4,c5,c6,c7}, 16; }"
      :: "l"(a), "l"(b), "l"(c) : "memory");
}
"""


@pytest.fixture(params=CHIPS)
def arch(request):
    if CHIPS[request.param].vendor == "nvidia" and not nvidia.find_toolkit():
        pytest.skip("ptxas could not be installed")
    return request.param


def save(folder, source):
    path = folder / "kernels.cl"
    path.write_text(source)
    return str(path)


def test_passes_a_good_kernel(arch, tmp_path, capfd):
    main([save(tmp_path, GOOD), "--arch", arch, "--json"])
    (report,) = json.loads(capfd.readouterr().out)
    (kernel,) = report["kernels"]
    assert (kernel["group_size"], kernel["local_bytes"], kernel["occupancy"]) == (128, 512, 1)
    assert kernel["registers"] > 0


def test_finds_each_fault(arch, tmp_path, capfd):
    with pytest.raises(SystemExit, match=f"at fault: 3 of .* on {arch}"):
        main([save(tmp_path, GOOD + BAD), "--arch", arch, "--json"])
    (report,) = json.loads(capfd.readouterr().out)
    assert {kernel["kernel"]: kernel["faults"] for kernel in report["kernels"]} == {
        "good": [],
        "spilling": ["spills", "scratch"],
        "indexing": ["scratch"],
        "hoarding": ["low occupancy"],
    }


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"], indirect=True)
def test_counts_tensor_instructions(arch):
    assert [usage.tensor for usage in measure(GOOD + WMMA, arch)] == [0, 2]
    assert "HMMA.16816.F32" in nvidia.assemble(WMMA, arch).sass


def test_refuses_a_call_that_would_hide_usage():
    with pytest.raises(CompileError, match="not inlined: elsewhere"):
        measure("float elsewhere(float);" + GOOD.replace("erf", "elsewhere"), "gfx1100")


def test_says_what_it_skips(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(nvidia, "find_toolkit", lambda: None)
    main([save(tmp_path, GOOD), "--arch", "gfx90a,sm_80"])
    assert "on sm_80: skipped, as ptxas could not be installed" in capfd.readouterr().out


def test_takes_a_model_or_its_package(tw, model, capfd):
    package = tw.compile(model, "--db", "none", "--target", "generic-gpu", "--emit", "opencl-c")
    main([str(model), str(package), "--target", "generic-gpu", "--arch", "gfx1100", "--json"])
    of_model, of_package = json.loads(capfd.readouterr().out)
    assert of_model["kernels"] == of_package["kernels"] != []


@pytest.mark.parametrize(
    ("name", "group_size", "registers", "local_bytes", "waves"),
    [
        ("sm_80", 32, 16, 0, 32),
        ("sm_80", 256, 65, 0, 24),
        ("sm_80", 128, 32, 41 * 1024, 12),
        ("sm_90", 128, 32, 41 * 1024, 20),
        ("gfx1100", 32, 96, 0, 64),
        ("gfx1100", 256, 97, 0, 48),
        ("gfx90a", 256, 129, 0, 12),
        ("gfx90a", 256, 32, 33 * 1024, 4),
    ],
)
def test_occupancy(name, group_size, registers, local_bytes, waves):
    chip = CHIPS[name]
    assert chip.occupancy(group_size, registers, local_bytes) == waves / (4 * chip.waves)
