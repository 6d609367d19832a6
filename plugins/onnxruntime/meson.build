# ONNX Runtime hands the library its functions, so only its header is needed. Releases keep that in
# include/, and packages in one of the two folders below it.
onnxruntime_option = get_option('onnxruntime')
onnxruntime_prefix = get_option('onnxruntime_prefix')
onnxruntime_includes = []
foreach folder : ['include', 'include/onnxruntime', 'include/onnxruntime/core/session']
  if fs.is_file(onnxruntime_prefix / folder / 'onnxruntime_c_api.h')
    onnxruntime_includes = [include_directories(onnxruntime_prefix / folder, is_system: true)]
  endif
endforeach
if not onnxruntime_option.require(onnxruntime_includes.length() > 0,
  error_message: '-Donnxruntime_prefix is "@0@", which has no onnxruntime_c_api.h'.format(
    onnxruntime_prefix)).allowed()
  subdir_done()
endif

onnxruntime_plugin = shared_library('cldeform_onnxruntime',
  files(
    'attention.c',
    'attributes.c',
    'builtin.c',
    'conv.c',
    'dcn.c',
    'device.c',
    'plans.c',
    'register.c',
    'status.c',
    'tensors.c',
  ),
  # The header has two of Microsoft's spellings that MinGW lacks.
  c_args: on_windows and cc.get_id() == 'gcc' ? ['-D_stdcall=__stdcall', '-D_Frees_ptr_opt_='] : [],
  gnu_symbol_visibility: 'hidden',
  include_directories: [public_includes, onnxruntime_includes],
  link_with: cldeform_shared,
  dependencies: [opencl_dep, dependency('threads')],
  # The runtime closes the library with its last session, but the device stays open.
  link_args: cc.get_supported_link_arguments('-Wl,-z,nodelete'),
  install: install_c_library,
  install_rpath: '$ORIGIN',
)
