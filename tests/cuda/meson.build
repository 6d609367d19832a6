# With this folder in LD_LIBRARY_PATH, any program finds the stand-in in place of NVIDIA's driver.
stand_in_driver = shared_library('cuda', 'driver.c', 'processor.c',
  c_args: '-Wno-unused-parameter',
  include_directories: internal_includes,
  dependencies: [opencl_dep, threads_dep],
  soversion: '1',
)
stand_in_compiler = shared_library('nvidia-opencl', 'compiler.c',
  c_args: '-Wno-unused-parameter',
  dependencies: [opencl_dep.partial_dependency(compile_args: true), dl_dep],
  soversion: '1',
)
stand_in = environment()
stand_in.prepend('LD_LIBRARY_PATH', meson.current_build_dir())

test('cuda-backend',
  executable('test_backend', 'test_backend.c',
    link_with: stand_in_driver,
    dependencies: [cldeform_internal_dep, check_dep],
  ),
  env: stand_in,
  depends: stand_in_compiler,
  suite: ['driver', 'sanitize'],
  timeout: 900,
)
