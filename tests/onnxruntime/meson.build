# tests/python/test_onnxruntime.py runs this program, on the runtime that supplied the header.
if not is_variable('onnxruntime_plugin')
  subdir_done()
endif
onnxruntime_dep = cc.find_library('onnxruntime', dirs: onnxruntime_prefix / 'lib', required: false)
if onnxruntime_dep.found()
  executable('run_model', 'run_model.c',
    include_directories: onnxruntime_includes,
    dependencies: onnxruntime_dep,
    build_rpath: onnxruntime_prefix / 'lib',
  )
endif
