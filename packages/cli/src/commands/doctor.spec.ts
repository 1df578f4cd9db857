import { EXTRA_DEVICES, kg, kgJson, scratchFile } from 'keplm/testing';

// Hides every card and adapter, and ends the process that tries the tensorflow device, as a faulty library would.
const CRASH = "if (process.argv[2] === 'tensorflow') process.kill(process.pid, 'SIGKILL');";
const bare = {
  ...process.env,
  CUDA_VISIBLE_DEVICES: '-1',
  VK_ICD_FILENAMES: scratchFile('none.json', ''),
  VK_DRIVER_FILES: undefined,
};

it('reports a working, a missing and a crashing device', () => {
  const env = { ...bare, NODE_OPTIONS: `--require ${JSON.stringify(scratchFile('crash.js', CRASH))}` };
  const [cpu, tensorflow, cuda, webgpu] = kgJson(['doctor'], { env }).devices;
  expect(cpu).toMatchObject({ name: 'cpu', works: true });
  expect(cpu.gflops).toBeGreaterThan(0);
  expect(tensorflow).toMatchObject({ works: false, problem: 'It crashed (SIGKILL)' });
  expect(cuda).toMatchObject({ works: false, problem: expect.stringMatching(/not installed|no CUDA card/) });
  // Only Vulkan can be hidden.
  if (process.platform === 'linux')
    expect(webgpu).toMatchObject({ works: false, remedy: expect.stringMatching(/driver/) });
});

it('takes an unknown device as a wrong call', () => {
  const { status, stderr } = kg(['train', 'transe', '--store', 'none', '--out', 'none', '--device', 'gpu']);
  expect(status).toBe(2);
  expect(stderr).toContain('cpu, tensorflow, cuda, webgpu');
});

if (EXTRA_DEVICES.length > 0) {
  it('lists the devices under test as working', () => {
    const { stdout } = kg(['doctor']);
    for (const name of EXTRA_DEVICES) expect(stdout).toMatch(new RegExp(`^${name} +yes +[\\d.]+ `, 'm'));
  });
}
