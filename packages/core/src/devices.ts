/** Where a model can run. The first is the default; docs/devices.md describes each. */
export const DEVICE_NAMES = ['cpu', 'tensorflow', 'cuda', 'webgpu'] as const;

export type DeviceName = (typeof DEVICE_NAMES)[number];
