version_parts = meson.project_version().split('.')
version_number = (
  version_parts[0].to_int() * 65536 + version_parts[1].to_int() * 256 + version_parts[2].to_int()
)

test('layout',
  executable('layout', 'layout.c',
    c_args: '-DPROJECT_VERSION=@0@'.format(version_number),
    dependencies: [cldeform_dep, check_dep],
  ),
  suite: 'abi',
)
test('symbols', find_program('symbols.sh'), args: [cldeform_shared, cldeform_static], suite: 'abi')
test('old-program',
  executable('old_program', 'old_program.c', link_with: cldeform_shared, dependencies: opencl_dep),
  suite: 'abi',
  timeout: 600,
)
