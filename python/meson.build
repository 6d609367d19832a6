# pip sets -Dpython=true and installs the package. Any other build makes only the extension, for the
# package in the source tree, and only if it finds Python's headers.
is_wheel = get_option('python')
if is_wheel and not get_option('tools')
  error('The Python package carries the cldeform command, so -Dpython=true needs -Dtools=true')
endif

if meson.is_cross_build() and not is_wheel
  subdir_done()
endif
python = import('python').find_installation(required: is_wheel)
if not python.found() or python.language_version().version_compare('<3.10')
  subdir_done()
endif
python_includes = include_directories(python.get_path('include'), is_system: true)
if not cc.has_header('Python.h', include_directories: python_includes)
  assert(not is_wheel, 'Python.h is missing. On Debian or Ubuntu: apt install python3-dev')
  subdir_done()
endif
package_dir = python.get_install_dir(pure: false) / 'cldeform'

# Windows binds each of a module's imports to a DLL, and the stable ABI's is python3.dll.
python_library = []
if on_windows
  python_library = cc.find_library('python3', dirs: fs.parent(python.get_path('include')) / 'libs')
endif
extension_suffix = on_windows ? 'pyd' : 'abi3.so'

extension = shared_module(is_wheel ? 'extension' : '_native',
  files(
    'native/arrays.c',
    'native/call.c',
    'native/context.c',
    'native/errors.c',
    'native/module.c',
    'native/operator.c',
    'native/scratch_sizes.c',
    'native/tensors.c',
  ),
  name_prefix: '',
  name_suffix: extension_suffix,
  c_args: '-DPy_LIMITED_API=0x030a0000',
  gnu_symbol_visibility: 'hidden',
  include_directories: [public_includes, python_includes],
  link_with: cldeform_shared,
  dependencies: [opencl_dep, python_library],
)
if not is_wheel
  subdir_done()
endif

install_subdir('cldeform',
  install_dir: python.get_install_dir(pure: false),
  exclude_directories: ['__pycache__', 'torch/__pycache__', 'torch/_seams/__pycache__'],
  install_tag: 'python-runtime',
)

# Plain copies inside the package: a wheel cannot hold the links of a versioned library, and
# installing a linked target would need patchelf. The extension imports a DLL by its file's name.
carried = {
  on_windows ? fs.name(cldeform_shared.full_path()) : 'libcldeform.so': cldeform_shared,
  '_native.' + extension_suffix: extension,
  on_windows ? 'cldeform-command.exe' : 'cldeform-command': cldeform_cli,
}
if is_variable('onnxruntime_plugin')
  carried += {'libcldeform_onnxruntime.so': onnxruntime_plugin}
endif
foreach name, target : carried
  custom_target(name,
    input: target,
    output: name,
    command: [python, '-c', 'import shutil, sys; shutil.copy(*sys.argv[1:])', '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: package_dir,
    install_tag: 'python-runtime',
  )
endforeach
