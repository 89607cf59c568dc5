// One kernel through each printer, as a user's dump shows it.

// RUN: rm -rf %t && tilewright compile %s -o %t.twp --db none --no-host --no-self-check \
// RUN:   --target generic-gpu --emit opencl-c --emit opencl-spirv --emit vulkan-spirv --dump-dir %t
// RUN: cat %t/target-0/*.cl | FileCheck %s --check-prefix=C
// RUN: spirv-dis %t/target-1/*.spv | FileCheck %s --check-prefix=OPENCL
// RUN: spirv-dis %t/target-2/*.spv | FileCheck %s --check-prefix=VULKAN
// RUN: tilewright compile %s -o %t.twp --db none --no-self-check --target host-avx2 --dump-dir %t/host
// RUN: strings -n 4 %t/host/target-0/*.bin | FileCheck %s --check-prefix=HOST

// An array is a buffer and an offset, and only the last is written.
// C: reqd_work_group_size(64, 1, 1)
// C: kernel void map_{{[0-9a-f]+}}(
// C-NEXT: global const float *restrict in0_buffer, uint in0_offset,
// C-NEXT: global const ulong *restrict in1_buffer, uint in1_offset,
// C-NEXT: global float *restrict out2_buffer, uint out2_offset) {
// C: convert_float((long)(
// C: out2[i0] =

// OPENCL: OpMemoryModel Physical64 OpenCL
// OPENCL: LocalSize 64 1 1
// OPENCL-COUNT-6: OpFunctionParameter
// OPENCL: OpLoad %ulong {{.*}} Aligned 8
// OPENCL: OpConvertSToF %float
// OPENCL: OpFMul %float

// An i64 is two words, so no feature of the device is needed.
// VULKAN: OpCapability Shader
// VULKAN-NOT: OpCapability
// VULKAN: LocalSize 64 1 1
// VULKAN-NOT: binding2 NonWritable
// VULKAN: binding1 NonWritable
// VULKAN: binding0 NonWritable
// VULKAN-NOT: OpTypeInt 64
// VULKAN-COUNT-2: OpConvertUToF %float

// The image names its entry point.
// HOST: map_{{[0-9a-f]+}}

func.func @main(%x: tensor<256xf32>, %n: tensor<256xi64>) -> tensor<256xf32> {
  %e = tensor.empty() : tensor<256xf32>
  %y = linalg.map ins(%x, %n : tensor<256xf32>, tensor<256xi64>) outs(%e : tensor<256xf32>)
      (%a: f32, %b: i64, %unused: f32) {
    %c = arith.sitofp %b : i64 to f32
    %d = arith.mulf %a, %c : f32
    linalg.yield %d : f32
  }
  return %y : tensor<256xf32>
}
