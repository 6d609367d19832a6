project('cldeform', 'c',
  version: '1.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

cc = meson.get_compiler('c')
fs = import('fs')

assert(cc.get_id() != 'msvc', 'cl.exe lacks the GNU extensions that we use: set CC to clang-cl')
on_windows = host_machine.system() == 'windows'
os_source = on_windows ? 'win32.c' : 'posix.c'

# Strict C11 hides the system's own functions.
add_project_arguments({
  'windows': ['-DWIN32_LEAN_AND_MEAN', '-D_WIN32_WINNT=0x0A00', '-D__USE_MINGW_ANSI_STDIO=1',
    '-D_CRT_SECURE_NO_WARNINGS', '-D_CRT_NONSTDC_NO_WARNINGS'],
  'darwin': ['-D_DARWIN_C_SOURCE', '-DCL_SILENCE_DEPRECATION'],
}.get(host_machine.system(), '-D_POSIX_C_SOURCE=200809L'), language: 'c')
# GCC's thread-local variables would need one of its own DLLs.
if on_windows and cc.get_id() == 'gcc'
  add_project_link_arguments('-static-libgcc', language: 'c')
endif

opencl_dep = dependency('OpenCL',
  not_found_message: 'On Debian or Ubuntu: apt install pkg-config ocl-icd-opencl-dev')
threads_dep = on_windows ? [] : dependency('threads')
dl_dep = cc.find_library('dl', required: false)
m_dep = cc.find_library('m', required: false)

public_includes = include_directories('include')
# cl/ holds the parameter structs that the host shares with the kernels.
internal_includes = include_directories('include', 'src', 'cl')

# A wheel carries the library inside the package, with no header or pkg-config file.
install_c_library = not get_option('python') and (
  get_option('install').auto() ? not meson.is_subproject() : get_option('install').enabled()
)
build_tests = not get_option('tests').disabled() and not meson.is_subproject()

subdir('src')
if install_c_library
  subdir('cmake')
endif
subdir('plugins/onnxruntime')

if get_option('tools') or build_tests
  subdir('tools/system')
  subdir('tools/verify')
endif
if get_option('tools')
  subdir('tools/cli')
endif
if get_option('python') or not meson.is_subproject()
  subdir('python')
endif
if not get_option('python') and not meson.is_subproject()
  subdir('examples')
endif
if build_tests
  check_dep = dependency('check', required: get_option('tests'))
  if check_dep.found()
    subdir('tests')
    subdir('tests/abi')
    subdir('tests/driver')
    subdir('tests/cuda')
    if get_option('tools') and host_machine.system() == 'linux'
      subdir('tests/engines')
    endif
  endif
  subdir('tests/fuzz')
  subdir('tests/onnxruntime')
  subdir('tests/offline')
endif
