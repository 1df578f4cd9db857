// Every `usize` that names an array in these kernels is a byte address of float32 values, and every length is in bytes.

export function total(lanes: v128): f32 {
  return (
    f32x4.extract_lane(lanes, 0) +
    f32x4.extract_lane(lanes, 1) +
    (f32x4.extract_lane(lanes, 2) + f32x4.extract_lane(lanes, 3))
  );
}

/** Zero in the lanes at or past `left` bytes. Reading beyond an array is safe, as the heap keeps slack after each. */
export function liveLanes(left: usize): v128 {
  return i32x4.lt_u(i32x4(0, 4, 8, 12), i32x4.splat(<i32>left));
}

export function put(address: usize, value: v128, left: usize): void {
  v128.store(address, left >= 16 ? value : v128.bitselect(value, v128.load(address), liveLanes(left)));
}

export function addInto(target: usize, source: usize, bytes: usize): void {
  for (let at: usize = 0; at < bytes; at += 16) {
    put(target + at, f32x4.add(v128.load(target + at), v128.load(source + at)), bytes - at);
  }
}
